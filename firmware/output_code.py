"""The instructions of the output unit that follow from a rule."""

import math
from typing import Any

from amaranth.lib import data

from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Op

from .instructions import Code, fixed, instruction, logarithm
from .network import Rule

MOST_SOFT_WEIGHT = 4


def check(rule: Rule) -> Code:
    """From the logits to a verdict."""
    softmax = _softmax(rule.temperature, 2**formats.PROBABILITY_POINT)
    yield instruction(Op.SOFTMAX, origin="temperature", softmax=softmax)
    if rule.soft_weight:
        yield _tempered_softmax(rule)
    yield instruction(
        Op.CHECK,
        check={
            "speculation": rule.speculation,
            "threshold": fixed(rule.threshold, formats.PROBABILITY_POINT),
            "alpha": fixed(rule.alpha, formats.ALPHA_POINT),
            "skip": fixed(rule.skip, formats.SKIP_POINT),
        },
    )


def tempered_softmax(rule: Rule) -> dict[str, int]:
    """The operands of the softmax that soft targets are compared with, and so must be made with."""
    operands = _tempered_softmax(rule).operands.softmax
    return {"gain": operands.gain, "log_total": operands.log_total}


def _tempered_softmax(rule: Rule) -> data.Const:
    if rule.soft_weight > MOST_SOFT_WEIGHT:
        raise UnfadingError(
            f"distillation times temperature (the rule's soft_weight) is {rule.soft_weight:g}, and "
            f"the deltas have room for {MOST_SOFT_WEIGHT}. Lower either."
        )
    total = rule.soft_weight * 2**formats.DELTA_POINT
    softmax = _softmax(rule.soft_temperature, 1 if 0 <= total < 1 else total) | {"tempered": True}
    origin = "soft_temperature and soft_weight"
    return instruction(Op.SOFTMAX, origin=origin, distilling=True, softmax=softmax)


def _softmax(temperature: float, total: float) -> dict[str, Any]:
    gain = math.log2(math.e) / temperature if temperature else math.inf
    return {"gain": fixed(gain, formats.GAIN_POINT), "log_total": logarithm(total)}

"""Makes single instructions, and refuses any operand that its field cannot hold."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from amaranth.lib import data

from unfading.rtl import formats, isa
from unfading.rtl.isa import Op, Verdict

from .packing import Items, pack_one

type Code = Iterator[data.Const]
#: The verdicts under which an instruction runs.
type When = Iterable[Verdict]

ALWAYS = tuple(Verdict)
UPDATING = (Verdict.MISS, Verdict.HIT)
#: An instruction's, with the size that Amaranth would otherwise work out anew for each.
_LAYOUT = data.FlexibleLayout(isa.Instruction.as_shape().size, dict(isa.Instruction.as_shape()))


def instruction(
    op: Op,
    when: When = ALWAYS,
    *,
    periodic: bool = False,
    distilling: bool = False,
    origin: str = "",
    **operands: Any,
) -> data.Const:
    """``operands`` is one member of ``isa.Operands``: a number, or a dict of its fields.

    ``origin`` names the fields of the rule that the operands come from, for an error to blame.
    """
    verdicts = sum(1 << verdict for verdict in when)
    heading = {"op": op, "verdicts": verdicts, "periodic": periodic, "distilling": distilling}
    ((kind, fields),) = operands.items()
    what = f"{op.name}, made from the rule's {origin}," if origin else op.name
    value = tuple(fields.items()) if isinstance(fields, dict) else fields
    return _encode((*heading.items(), ("operands", ((kind, value),))), what)


@lru_cache(maxsize=4096)  # Each change of rate compiles anew.
def _encode(fields: Items, what: str) -> data.Const:
    return _LAYOUT.from_bits(pack_one(isa.Instruction, fields, what))


def fixed(value: float, point: int) -> float:
    """The nearest code with ``point`` fraction bits. NaN stays, for ``instruction`` to refuse."""
    return round(value * (1 << point), 0)


def logarithm(value: float) -> float:
    """The code of the base-2 logarithm, or NaN if there is none."""
    return fixed(math.log2(value) if value > 0 else math.nan, formats.LOG_POINT)

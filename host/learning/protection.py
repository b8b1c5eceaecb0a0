"""Joins the methods' gates and penalties, and puts them on the device."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Rule
from unfading.firmware.regions import Region
from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Register

from .method import Layers, Method
from .view import LearnerView

_LONGEST_PERIOD = (1 << 24) - 1


def protect(learner: LearnerView, methods: Sequence[Method]) -> None:
    """Prepare the device for the task that is about to start."""
    memory, device = learner.memory, learner.device
    gates = _write_gates(learner, memory.gates, _answers(learner, methods, "gates"))
    filters = _write_gates(learner, memory.filter_gates, _answers(learner, methods, "filter_gates"))

    if memory.penalties:
        # The last task ended on its longest period, whose rest would leave this one unprotected.
        registers = device.read(memory.registers)
        registers[Register.COUNTDOWN] = 0
        device.write(memory.registers, registers)

    asked = _answers(learner, methods, "penalty")
    if asked and not memory.penalties:
        raise UnfadingError("A method with a penalty must set needs = Needs(penalties=True).")
    if asked or learner.settings.weight_decay:
        # Gates slow the penalty's gradient as they do the task's, so its minimum stays put.
        kernels = zip(learner.network.kernels, filters, strict=True)
        slowing = [np.broadcast_to(each, layer.shape) for layer, each in kernels]
        slowing += [np.outer(rows, columns) for rows, columns in pairwise(gates)]
        for layer, factors in enumerate(slowing):
            penalty = sum(np.maximum(each[layer], 0) for each in asked)
            _write_pull(learner, layer, factors[:, : memory.weights[layer].shape[1]], penalty)


def start_decay(learner: LearnerView) -> None:
    """Weight decay is a pull towards zero, and the only one that the first task has."""
    if learner.settings.weight_decay:
        for layer, region in enumerate(learner.memory.weights):
            _write_pull(learner, layer, np.ones(region.shape), 0)


def _write_gates(
    learner: LearnerView, regions: Sequence[Region], asked: list[Layers]
) -> list[NDArray[np.float64]]:
    gates = [np.ones(region.shape) for region in regions]
    for layer, region in enumerate(regions if asked else ()):
        for answer in asked:
            gates[layer] *= np.clip(answer[layer], 0, 1)
        learner.device.write(region, np.rint(gates[layer] * (1 << formats.GATE_POINT)))
    return gates


def _write_pull(
    learner: LearnerView, layer: int, slowing: NDArray[np.floating], penalty: np.ndarray | int
) -> None:
    """Two pulls, to the weights as they are and to zero, add up to one to a point between them."""
    settings, anchors = learner.settings, learner.device.read(learner.memory.weights[layer])
    if settings.weight_decay:
        anchors = np.rint(anchors * (penalty / (penalty + settings.weight_decay))).astype(np.int16)
    rates = slowing * (learner.rates[layer] * settings.period)
    codes = stiffness(rates * (penalty + settings.weight_decay))
    learner.device.write(learner.memory.penalties[layer], np.stack([codes, anchors]))


def stiffness(descent: NDArray[np.floating]) -> NDArray[np.int16]:
    """The share of its drift that a weight gives back in one pull.

    Gradient descent would give back ``descent`` and explode once that passed 2. This is the
    implicit step, which never passes the anchor.
    """
    share = 1 - 1 / (1 + descent)
    return np.rint(share * (1 << formats.STEP_SHIFT)).clip(0, formats.WORD_MAX).astype(np.int16)


def with_pull(learner: LearnerView, rule: Rule, annealed: float) -> Rule:
    """As the rate anneals the pulls grow rarer, so the penalty keeps its weight in the loss."""
    if not (learner.settings.weight_decay or (learner.task and learner.memory.penalties)):
        return rule
    return replace(rule, period=min(round(learner.settings.period / annealed), _LONGEST_PERIOD))


def _answers(learner: LearnerView, methods: Sequence[Method], hook: str) -> list[Layers]:
    answers = (getattr(method, hook)(learner) for method in methods)
    return [answer for answer in answers if answer is not None]

"""The instructions of a network's body."""

from collections.abc import Iterable, Iterator, Mapping

from amaranth.lib import data

from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Op, Walk
from unfading.rtl.passes import Finish
from unfading.rtl.passes import Pass as Operands

from .graph import SAMPLE
from .instructions import ALWAYS, UPDATING, When, instruction
from .memory_map import MemoryMap
from .network import Rule
from .packing import codes_of
from .passes import Map, Pass
from .schedule import Schedule
from .updates import integral_gain, step_gain

#: Instructions, each after the layer that it works for.
type Owned = Iterator[tuple[int | None, data.Const]]

_SHIFTS = codes_of(Operands.as_shape()["shift"].shape)
_FAR_POINTS = "has binary points too far apart"


class BodyCode:
    """Those of one schedule, given the first vector of each map that lasts only for the job."""

    def __init__(self, memory: MemoryMap, schedule: Schedule, addresses: Mapping[Map, int]) -> None:
        self._memory, self._schedule = memory, schedule
        self._addresses = {**memory.kernel_addresses, **addresses}

    def forward(self) -> Owned:
        """First the sample is laid out: its place is cleared, and what is not zero written."""
        sample = {"source": self._memory.sample, "rows": self._schedule.inputs, "columns": 1}
        for walk in Walk.EVERY, Walk.LISTED:
            yield None, instruction(Op.SCATTER, matrix=sample | {"walk": walk})
        yield from self.of(self._schedule.forward, ALWAYS)

    def backward(self, rule: Rule) -> Owned:
        """A rate of zero leaves its passes out."""
        rated = ((node, self._with_rate(each, rule)) for node, each in self._schedule.backward)
        return self.of(((node, each) for node, each in rated if each), UPDATING)

    def of(self, passes: Iterable[tuple[int, Pass]], when: When) -> Owned:
        """Some of its passes. If one does not fit the instructions, this names its layer."""
        for node, each in passes:
            try:
                code = list(each.code(self._addresses, when))
            except UnfadingError as error:
                number, shifts = max(node, 0), each.operands["shift"] in _SHIFTS
                fault = "is more than the core can run" if shifts else _FAR_POINTS
                layer = self._memory.network.body[number]
                raise UnfadingError(
                    f"The layer {layer}, number {number}, {fault}. {error}"
                ) from None
            yield from ((None if node == SAMPLE else node, word) for word in code)

    def _with_rate(self, made: Pass, rule: Rule) -> Pass | None:
        if made.learner is None:
            return made
        layer, steps = self._memory.network.kernels[made.learner], made.operands["finish"]
        if not (rate := rule.rates[made.learner] if steps == Finish.UPDATE else rule.integral_rate):
            return None
        if steps == Finish.UPDATE:
            return made.having(rate=step_gain(rate, layer.weight_point, layer.gradient_point))
        return made.having(rate=integral_gain(rate, layer.gradient_point))


def pulls(memory: MemoryMap) -> Owned:
    """For each kernel that learns. A pull takes it as a row for each word."""
    for node, index in memory.network.graph.kernels.items():
        words, lanes = memory.weights[index].flat(memory.config).shape
        matrix = {
            "base": memory.weights[index].address,
            "pairs": memory.penalties[index].address,
            "rows": words - 1,
            "columns": lanes,
            "layer": index % 8,
            "walk": Walk.FLAT,
        }
        if index >= memory.network.frozen:
            yield node, instruction(Op.PULL, periodic=True, matrix=matrix)

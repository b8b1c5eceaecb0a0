"""The plan of a network's body on one core: its jobs' passes, and the room that they take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from unfading.rtl.config import CoreConfig

from .arena import Arena
from .graph import SAMPLE, Graph
from .layers.convolution import Convolution, Kernel
from .schedule import Schedule
from .seams import Seams


@dataclass(frozen=True)
class Plan:
    """The passes of one kind of job, and where their maps lie."""

    schedule: Schedule
    arena: Arena


class Body:
    """Plans a prediction, a training step and, if the graph has a cut, a step from there.

    The steps compute the first layers twice if that brings their maps within ``room`` words.
    """

    def __init__(self, graph: Graph, seams: Seams, config: CoreConfig, room: int) -> None:
        self._graph, self._seams, self._config, self._room = graph, seams, config, room
        self.kernels = [Kernel.of(cast(Convolution, graph.layers[node])) for node in graph.kernels]
        self._lasting = {each for kernel in self.kernels for each in vars(kernel).values()}
        self.predict = self._plan(trains=False)
        self.train = self._fitting(SAMPLE)
        self.resume = None if graph.cut is None else self._fitting(graph.cut)

    @property
    def words(self) -> int:
        """The room that the maps of any of its jobs take."""
        return max(plan.arena.words for plan in (self.predict, self.train, self.resume) if plan)

    def without_updates(self) -> Schedule:
        """A step that only finds the gradients."""
        return Schedule(self._graph, self.kernels, self._seams, trains=True, updates=False)

    def _fitting(self, start: int) -> Plan:
        """The first plan that fits or, if none does, the first of those that come nearest."""
        plans = []
        for plan in self._thriftier(start):
            if plan.arena.words <= self._room:
                return plan
            plans.append(plan)
        return min(plans, key=lambda plan: plan.arena.words)

    def _thriftier(self, start: int) -> Iterator[Plan]:
        for kept in range(start, self._graph.last + 1):
            yield self._plan(trains=True, start=start, kept=kept)

    def _plan(self, *, trains: bool, start: int = SAMPLE, kept: int = SAMPLE) -> Plan:
        schedule = Schedule(
            self._graph, self.kernels, self._seams, trains=trains, start=start, kept=kept
        )
        return Plan(schedule, Arena(schedule, self._lasting, self._config))

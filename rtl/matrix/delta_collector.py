"""Adds up each neuron's dot products, to give the deltas of the layer below."""

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.isa import Matrix
from unfading.rtl.memories import Table, entry
from unfading.rtl.pipeline import Pipeline, flow
from unfading.rtl.scalar import Requantiser

from .backward_array import dot_product


class DeltaCollector(wiring.Component):
    """Writes a neuron's delta six cycles after its last beat, and is ``done`` a cycle before
    the turn of the last.

    A neuron must not come again sooner than ``REVISIT_CYCLES``.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "matrix": In(Matrix),
                "dots": In(flow(dot_product(config))),
                "deltas": Out(flow(entry(WORD))),
                "saturated": Out(1),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        config, dots, visit = self._config, self.dots, self.dots.p.tag.visit
        m.submodules.partial = partial = Table(config.accumulator, config.neurons)
        m.submodules.requantiser = requantiser = Requantiser(config.accumulator)

        earlier = Mux(stage(visit.place.first_beat, 2), 0, stage(partial.reads[0].data))
        total, neuron = stage(earlier + stage(dots.p.sum, 2)), stage(visit.row, 3)
        counts = dots.valid & ~visit.place.closes_run  # Nothing lies behind the bias.
        finished = counts & visit.place.last_beat
        m.d.comb += [
            partial.reads[0].address.eq(visit.row),
            partial.writes.valid.eq(stage.strobe(counts, 3)),
            partial.writes.p.address.eq(neuron),
            partial.writes.p.data.eq(total),
            requantiser.sum.eq(total),
            requantiser.shift.eq(stage(self.matrix.shift)),
            self.deltas.valid.eq(stage.strobe(finished, 3 + Requantiser.LATENCY)),
            self.deltas.p.address.eq(stage(self.matrix.source + neuron, Requantiser.LATENCY)),
            self.deltas.p.data.eq(requantiser.word),
            self.saturated.eq(self.deltas.valid & requantiser.saturated),
            self.done.eq(stage.strobe(dots.valid & dots.p.tag.final, 2 + Requantiser.LATENCY)),
        ]
        return m

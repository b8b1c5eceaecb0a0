"""Max pooling."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.passes import Geometry, Product
from unfading.rtl.pipeline import Pipeline, flow

from .tiles import tagged, words


class Pooler(wiring.Component):
    """Takes a position's ``taps`` in order. Two cycles after the last, each lane gives its largest
    entry, or the number of the first tap that had it."""

    def __init__(self, config: CoreConfig) -> None:
        super().__init__(
            {
                "geometry": In(Geometry),
                "taps": In(flow(tagged(config))),
                "found": Out(flow(words(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        valid, row = stage.strobe(self.taps.valid), stage(self.taps.p.tag)
        numbers, tap = stage(self.geometry.product == Product.WINNER), Signal(WORD.width)
        with m.If(valid):
            m.d.sync += tap.eq(Mux(row.last, 0, tap + 1))
        for entry, found in zip(stage(self.taps.p.vector), self.found.payload, strict=True):
            best, winner = Signal(WORD, reset_less=True), Signal.like(tap, reset_less=True)
            with m.If(valid & (row.first | (entry > best))):
                m.d.sync += [best.eq(entry), winner.eq(tap)]
            m.d.comb += found.eq(Mux(numbers, winner, best))
        m.d.sync += self.found.valid.eq(valid & row.last)
        return m

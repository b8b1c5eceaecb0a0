"""The forward MAC array: ``sum[:] += x[i] * W[i, :]``."""

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.multiplier import multiply
from unfading.rtl.pipeline import TOKEN, Pipeline, flow, named

from .backward_array import lane_products
from .fetcher import fetched_word


class ForwardArray(wiring.Component):
    """Accumulates one column in each lane, a row a cycle.

    Three cycles after a run's last row, its ``sums`` start to drain, one a cycle from lane 0,
    while the next run accumulates. A last row must be paid for with a token of ``drain_ready``.

    In a core with one array it has no multipliers, and adds up products that are ``borrowed``.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "rows": In(flow(fetched_word(config.lanes))),
                "borrowed": In(flow(lane_products(config.lanes))),
                "drain_ready": Out(TOKEN),
                "sums": Out(flow(config.accumulator)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        lanes, shape, visit = self._config.lanes, self._config.accumulator, self.rows.p.tag.visit

        # Between rows the input is zero, so the accumulators need no enable.
        # Nor do they need a reset of their own: they stay cleared while the pipeline empties.
        if self._config.arrays == 1:
            products, running = list(self.borrowed.payload), self.borrowed.valid
        else:
            x = named(m, Mux(self.rows.valid, visit.value, 0))
            products = [multiply(m, x, weight, holds_operands=True) for weight in self.rows.p.word]
            running = stage.strobe(Const(1), 3)
        closes = stage.strobe(self.rows.valid & visit.place.closes_run)
        complete, clears = stage.strobe(closes), stage(closes | ~running)
        drain = [Signal(shape, reset_less=True, name=f"drain{lane}") for lane in range(lanes)]
        for lane, product in enumerate(products):
            accumulator = Signal(shape, reset_less=True, name=f"accumulator{lane}")
            total = named(m, accumulator + product, shape)
            m.d.sync += [
                accumulator.eq(Mux(clears, 0, total)),
                drain[lane].eq(Mux(complete, total, drain[min(lane + 1, lanes - 1)])),
            ]

        left, claimed = Signal(range(lanes + 1)), Signal()
        m.d.comb += [
            self.sums.payload.eq(drain[0]),
            self.sums.valid.eq(left != 0),
            self.drain_ready.valid.eq(~claimed),
        ]
        width = stage(visit.place.width, 2)
        with m.If(complete):
            m.d.sync += left.eq(width)
        with m.Elif(self.sums.valid):
            m.d.sync += left.eq(left - 1)
        with m.If(left == 1):
            m.d.sync += claimed.eq(0)
        with m.If(self.drain_ready.valid & self.drain_ready.ready):
            m.d.sync += claimed.eq(1)
        return m

"""Makes vectors of a sample, or of a dense layer's deltas."""

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.grid import Grid
from unfading.rtl.memories import reader
from unfading.rtl.passes import Geometry, Pass
from unfading.rtl.pipeline import Pipeline, flow, named

from .tiles import LANE_BITS, RESULT_ROWS, chunked, count, credits, offset, words


class Gatherer(wiring.Component):
    """From ``start``, reads an entry of the ``table`` a cycle, while there is room for its vector.
    ``result_taken`` makes room for another."""

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "geometry": In(Geometry),
                "run": In(Pass),
                "table": Out(reader(WORD)),
                "result_taken": In(1),
                "gathered": Out(flow(words(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, g, vector = Pipeline(m), self.geometry, self._config.vector
        m.submodules.columns = columns = Grid(len(g.columns), 0)
        m.submodules.pixels = pixels = Grid(len(g.right), len(g.bottom))
        last_columns, last_column = chunked(m, self._config, g.columns)

        walking, lane = Signal(), Signal(LANE_BITS)
        has_room = credits(m, self.start, RESULT_ROWS, pixels.step, self.result_taken)
        reads, next_line = named(m, walking & has_room), named(m, pixels.step & pixels.at_right)
        last_lane = stage(Mux(columns.at_right, last_column, vector - 1))
        closes = named(m, lane == last_lane)
        m.d.comb += [grid.clear.eq(self.start) for grid in (columns, pixels)]
        m.d.comb += [
            columns.right.eq(last_columns),
            pixels.right.eq(g.right),
            pixels.bottom.eq(g.bottom),
            pixels.step.eq(reads & closes),
            columns.step.eq(stage.strobe(next_line & pixels.at_bottom)),
        ]
        with m.If(reads):
            m.d.sync += lane.eq(Mux(closes, 0, lane + 1))
        # It rests before each chunk of columns, until that chunk's last lane is known.
        with m.If(stage.strobe(self.start | columns.step & ~columns.at_right)):
            m.d.sync += walking.eq(1)
        with m.Elif(next_line & pixels.at_bottom):
            m.d.sync += walking.eq(0)

        chunk = offset(m, self.start, count(columns.step, columns.at_right), Const(vector))
        x = offset(m, self.start, stage(count(pixels.step, pixels.at_right)), g.stride_x)
        line = offset(m, self.start, stage(count(next_line, pixels.at_bottom)), g.width)
        along = stage(stage(stage(g.left + chunk[: len(g.columns)]) + lane) + x[: len(g.width) + 1])
        m.d.comb += self.table.address.eq(stage(stage(self.run.source + line) + along))
        inside = stage((along >= 0) & (along < g.width), 3)
        entry, latency = stage(Mux(inside, stage(self.table.data), 0)), 6
        for number, kept in enumerate(self.gathered.payload):
            ours = stage(stage(lane, latency - 1) == number)
            m.d.comb += kept.eq(Pipeline(m, ours)(entry))
        m.d.comb += self.gathered.valid.eq(stage.strobe(pixels.step, latency + 1))
        return m

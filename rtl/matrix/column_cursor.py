"""Follows the columns of an instruction, in the order that the lanes take or give them."""

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.isa import Matrix


class ColumnPlace(data.Struct):
    """A column, and whether it is the last of its beat or of the instruction."""

    index: 16
    closes_run: 1
    final: 1


class ColumnCursor(wiring.Component):
    """``spot`` is the first column from the cycle after ``start``, and moves on with ``step``."""

    start: In(1)
    step: In(1)
    matrix: In(Matrix)
    spot: Out(ColumnPlace)

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spot, lane = self.spot, Signal(range(self._lanes), reset_less=True)
        left = Signal.like(self.matrix.columns, reset_less=True)
        m.d.comb += spot.closes_run.eq(spot.final | (lane == self._lanes - 1))
        with m.If(self.start):
            m.d.sync += [
                spot.index.eq(0),
                lane.eq(0),
                left.eq(self.matrix.columns),
                spot.final.eq(self.matrix.columns == 1),
            ]
        with m.Elif(self.step):
            m.d.sync += [
                spot.index.eq(spot.index + 1),
                lane.eq(lane + 1),
                left.eq(left - 1),
                spot.final.eq(left == 2),
            ]
            with m.If(spot.closes_run):
                m.d.sync += lane.eq(0)
        return m

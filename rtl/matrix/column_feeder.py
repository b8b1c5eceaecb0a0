"""Reads a layer's deltas for the backward array."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Job, LabelOffsets, Mask, Matrix, Op
from unfading.rtl.memories import reader
from unfading.rtl.pipeline import DECODED, Pipeline
from unfading.rtl.scalar import Weigher

from .backward_array import ColumnDelta
from .column_cursor import ColumnCursor


class ColumnFeeder(wiring.Component):
    """From ``start``, offers each column's delta: one a cycle, the first after seven.

    The mask is applied here, on reading, so a backward step may leave stale deltas in the rows
    that it skips. For a weight update the deltas are gated; for a path integral, squared.
    """

    start: In(1)
    op: In(DECODED)
    matrix: In(Matrix)
    job: In(Job)
    offsets: In(LabelOffsets)
    deltas: Out(reader(fmt.WORD))
    gates: Out(reader(fmt.GATE))
    biased_relu: Out(reader(fmt.BIASED_RELU))
    columns: Out(stream.Signature(ColumnDelta))

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        matrix, advance = self.matrix, self.columns.ready
        stage, settle = Pipeline(m, advance), Pipeline(m)
        m.submodules.cursor = cursor = ColumnCursor(self._lanes)
        m.submodules.weigher = weigher = Weigher()

        feeding, spot = Signal(), cursor.spot
        m.d.comb += [
            cursor.start.eq(self.start),
            cursor.matrix.eq(matrix),
            cursor.step.eq(feeding & advance),
        ]
        with m.If(self.start | cursor.step & spot.final):
            m.d.sync += feeding.eq(self.start)
        for port, base in (
            (self.deltas, matrix.target),
            (self.gates, matrix.target),
            (self.biased_relu, settle(self.offsets.biased_relu + matrix.target)),
        ):
            m.d.comb += [port.address.eq(stage(base + spot.index)), port.enable.eq(advance)]

        index = stage(spot.index)
        biased_relu, counts = stage(self.biased_relu.data), Signal(init=1)
        with m.Switch(settle(matrix.mask)):
            with m.Case(Mask.ACTIVE):
                active = (self.job.first <= index) & (index <= self.job.last)
                m.d.comb += counts.eq(stage(active, 2))
            with m.Case(Mask.LATEST):
                m.d.comb += counts.eq(biased_relu[-1])
            with m.Case(Mask.PREVIOUS):
                m.d.comb += counts.eq(biased_relu[-2])

        gated, latency = settle(self.op[Op.OUTER] & matrix.gated), 3 + Weigher.LATENCY
        m.d.comb += [
            weigher.advance.eq(advance),
            weigher.value.eq(Mux(counts, stage(self.deltas.data), 0)),
            weigher.gate.eq(Mux(gated, stage(self.gates.data), 1 << fmt.GATE_POINT)),
            weigher.square.eq(self.op[Op.INTEGRATE]),
            self.columns.valid.eq(stage.strobe(feeding, latency)),
            self.columns.p.last.eq(stage(spot.closes_run, latency)),
            self.columns.p.delta.eq(weigher.weighed),
        ]
        return m

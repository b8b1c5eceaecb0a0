"""Decides the order in which an instruction visits a matrix."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.grid import Grid
from unfading.rtl.isa import Feature, Matrix, Walk
from unfading.rtl.memories import reader
from unfading.rtl.pipeline import Pipeline, named

#: The cycles that a backward sum needs between one visit to its neuron and the next.
REVISIT_CYCLES = 4


class VisitPlace(data.Struct):
    """Where a visit comes in its instruction. The visits of a beat, which share the lanes' deltas
    and sums, are a run."""

    opens_run: 1
    closes_run: 1
    #: The next run's deltas may load from here on; no neuron can then come round again too soon.
    release: 1
    first_beat: 1
    last_beat: 1
    #: The lanes that hold columns of the matrix.
    width: 8


class Visit(data.Struct):
    """One beat of one row."""

    row: 16
    #: The row's input or, in an update, its step.
    value: fmt.WORD
    noise: fmt.STEP_SHIFT
    place: VisitPlace


class RowWalker(wiring.Component):
    """From ``start``, makes all the visits of one beat, then all those of the next.

    In that order a lane needs only one accumulator and one delta, and no memory of its own. The
    bias always comes last, so no run is empty. One visit a cycle, the first after three cycles.
    """

    start: In(1)
    matrix: In(Matrix)
    length: In(16)
    list: Out(reader(Feature))
    visits: Out(stream.Signature(Visit))

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        matrix, visits = self.matrix, self.visits
        advance = visits.ready
        stage, settle = Pipeline(m, advance), Pipeline(m)
        m.submodules.rows = rows = Grid(16, 0)

        walking, first_beat, last_beat = Signal(), Signal(), Signal()
        columns_left, into_run = Signal(16, reset_less=True), Signal(range(REVISIT_CYCLES + 1))
        listed, moves = settle(matrix.walk == Walk.LISTED), named(m, walking & advance)
        place = Signal(VisitPlace)
        m.d.comb += [
            rows.clear.eq(self.start),
            rows.right.eq(Mux(listed, self.length, matrix.rows)),
            rows.step.eq(moves),
            place.opens_run.eq(into_run == 0),
            place.closes_run.eq(rows.at_right),
            place.release.eq(
                Mux(place.closes_run, into_run < REVISIT_CYCLES, into_run == REVISIT_CYCLES - 1)
            ),
            place.first_beat.eq(first_beat),
            place.last_beat.eq(last_beat),
            place.width.eq(Mux(last_beat, columns_left, self._lanes)),
        ]
        with m.If(self.start):
            m.d.sync += [
                walking.eq(1),
                first_beat.eq(1),
                last_beat.eq(matrix.columns <= self._lanes),
                columns_left.eq(matrix.columns),
            ]
        with m.Elif(moves):
            m.d.sync += into_run.eq(
                Mux(place.closes_run, 0, into_run + (into_run < REVISIT_CYCLES))
            )
            with m.If(place.closes_run):
                m.d.sync += [
                    walking.eq(~last_beat),
                    first_beat.eq(0),
                    last_beat.eq(columns_left <= 2 * self._lanes),
                    columns_left.eq(columns_left - self._lanes),
                ]

        is_bias, feature = stage(rows.at_right, 2), stage(self.list.data)
        m.d.comb += [
            self.list.address.eq(rows.x),
            self.list.enable.eq(advance),
            visits.valid.eq(stage.strobe(walking, 2)),
            visits.p.place.eq(stage(place, 2)),
            visits.p.row.eq(Mux(listed, Mux(is_bias, matrix.rows, feature.row), stage(rows.x, 2))),
            visits.p.value.eq(Mux(is_bias, 1 << fmt.ACTIVATION_POINT, feature.value)),
        ]
        return m

"""Follows the rows of a pass's target, ahead of their sums."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.config import CoreConfig
from unfading.rtl.grid import Grid
from unfading.rtl.isa import Op
from unfading.rtl.matrix.step_scaler import StepScaler
from unfading.rtl.passes import VECTOR_ADDRESS_BITS, Finish, Geometry, Pass, Side
from unfading.rtl.pipeline import Pipeline, flow, named

from .tiles import LANE_BITS, RESULT_ROWS, OperandRequest, chunked, count, credits, offset


class Place(data.Struct):
    """Where a row of sums goes, its last lane, and for an update its step and its dither."""

    address: VECTOR_ADDRESS_BITS
    last_lane: LANE_BITS
    #: The next row has another side.
    ends_side: 1
    step: fmt.WORD
    noise: fmt.STEP_SHIFT


def reads_side(run: Pass) -> Value:
    """Whether each row of the target comes with a vector from ``run.side``."""
    return ~Value.cast(run.beside).matches(Side.NONE, Side.WINNERS)


class Placer(wiring.Component):
    """From ``start``, gives the ``places`` of a row every other cycle, and asks for its
    ``operands``. It keeps no more than ``RESULT_ROWS`` ahead of those that are ``finished``, and is
    ``done`` when all are."""

    start: In(1)
    geometry: In(Geometry)
    run: In(Pass)
    key: In(32)
    log_error: In(fmt.LOG)
    places: Out(flow(Place))
    operands: Out(flow(OperandRequest))
    finished: In(1)
    done: Out(1)
    saturated: Out(1)

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, g, run = Pipeline(m), self.geometry, self.run
        m.submodules.columns = columns = Grid(len(g.columns), 0)
        m.submodules.pixels = pixels = Grid(len(run.right), len(run.bottom))
        m.submodules.scaler = scaler = StepScaler()
        last_columns, last_column = chunked(m, self._config, g.columns)

        walking, steps, first_chunk = Signal(), Signal(), Signal(reset_less=True)
        has_room = credits(m, self.start, RESULT_ROWS, steps, self.finished)
        m.d.sync += steps.eq(walking & has_room & ~steps)
        next_line = named(m, steps & pixels.at_right)
        m.d.comb += [grid.clear.eq(self.start) for grid in (columns, pixels)]
        m.d.comb += [
            columns.right.eq(last_columns),
            pixels.right.eq(run.right),
            pixels.bottom.eq(run.bottom),
            pixels.step.eq(steps),
            columns.step.eq(next_line & pixels.at_bottom),
        ]
        with m.If(self.start | columns.step):
            m.d.sync += [walking.eq(self.start | ~columns.at_right), first_chunk.eq(self.start)]
        unfinished = Signal(range(RESULT_ROWS + 1))
        m.d.sync += [
            unfinished.eq(unfinished + steps - self.finished),
            self.done.eq(self.finished & (unfinished == 1) & ~walking),
        ]

        column = count(columns.step, columns.at_right)
        in_target = stage.sum(
            [
                offset(m, self.start, count(steps, pixels.at_right), run.step),
                offset(m, self.start, count(next_line, pixels.at_bottom), run.line),
                offset(m, self.start, column, run.plane),
            ]
        )
        of_column = offset(
            m, self.start, column, stage(Mux(run.beside == Side.BIAS, g.column_step, 1))
        )
        by_column = stage(run.beside.matches(Side.BIAS, Side.GATE))
        side = stage(run.side + Mux(by_column, stage(of_column, 2), in_target))
        placed, new_side = stage.strobe(steps, 3), Signal(reset_less=True)
        ends_side = named(m, columns.step | ~by_column)
        with m.If(self.start | steps):
            m.d.sync += new_side.eq(self.start | ends_side)
        wants_side = stage.strobe(steps & new_side & stage(reads_side(run)), 3)
        m.d.sync += [
            self.operands.valid.eq(wants_side | stage.strobe(placed) & run.adds),
            self.operands.p.addend.eq(~placed),
            self.operands.p.address.eq(Mux(placed, side, stage(run.addend + in_target, 2))),
        ]

        visit, lane = (
            scaler.inputs.payload,
            Mux(columns.at_right, last_column, self._config.vector - 1),
        )
        m.d.comb += [
            scaler.op[Op.INTEGRATE].eq(stage(run.finish == Finish.INTEGRATE)),
            scaler.matrix.rate.eq(run.rate),
            scaler.matrix.layer.eq(run.layer),
            scaler.key.eq(stage(self.key)),
            scaler.log_error.eq(stage(self.log_error)),
            scaler.inputs.valid.eq(stage.strobe(steps)),
            scaler.steps.ready.eq(1),
            visit.row.eq(stage(run.first + pixels.x)),
            visit.value.eq(1 << fmt.ACTIVATION_POINT),
            visit.place.first_beat.eq(stage(first_chunk & (run.finish != Finish.STORE))),
            visit.place.width.eq(stage(lane)),
            visit.place.closes_run.eq(stage(ends_side)),
            self.places.valid.eq(scaler.steps.valid),
            self.places.p.address.eq(stage(run.target + in_target, StepScaler.LATENCY - 1)),
            self.places.p.last_lane.eq(scaler.steps.p.place.width),
            self.places.p.ends_side.eq(scaler.steps.p.place.closes_run),
            self.places.p.step.eq(scaler.steps.p.value),
            self.places.p.noise.eq(scaler.steps.p.noise),
            self.saturated.eq(scaler.saturated),
        ]
        return m

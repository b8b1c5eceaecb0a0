"""Works out, once for a whole row, the part of an update that does not depend on the column."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Matrix, Op, Walk
from unfading.rtl.memories import reader
from unfading.rtl.pipeline import DECODED, Pipeline, named, overflows, saturate
from unfading.rtl.scalar import Dither, Mantissa, Weigher

from .row_walker import Visit


class StepScaler(wiring.Component):
    """Turns each row's input into its step, ``rate * error * gate * input``, and adds its dither.

    For a path integral, the error and the input are squared instead. The rate and the error
    multiply as logarithms, so the lanes need no shifter. ``saturated`` pulses once for each row
    whose step is clipped.
    """

    LATENCY = 9

    op: In(DECODED)
    matrix: In(Matrix)
    key: In(32)
    log_error: In(fmt.LOG)
    gates: Out(reader(fmt.GATE))
    inputs: In(stream.Signature(Visit))
    steps: Out(stream.Signature(Visit))
    saturated: Out(1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        matrix, steps = self.matrix, self.steps
        advance = steps.ready
        stage, settle = Pipeline(m, advance), Pipeline(m)
        m.submodules.weigher = weigher = Weigher()
        m.submodules.dither = dither = Dither()
        m.submodules.factor = factor = Mantissa()

        # These are the same for every row, and settle before the first one needs them.
        square = self.op[Op.INTEGRATE]
        m.d.sync += factor.log.eq(matrix.rate + Mux(square, self.log_error * 2, self.log_error))
        wanted = settle(
            fmt.MANTISSA_POINT - fmt.STEP_GUARD_BITS - factor.log.shift_right(fmt.LOG_POINT)
        )
        shift = Signal(5, reset_less=True)
        m.d.sync += shift.eq(Mux(wanted < 0, 0, Mux(wanted > 31, 31, wanted)))

        visit = stage(self.inputs.payload)
        m.d.comb += [
            self.inputs.ready.eq(advance),
            self.gates.enable.eq(advance),
            self.gates.address.eq(matrix.source + visit.row),
            weigher.advance.eq(advance),
            weigher.square.eq(square),
            weigher.gate.eq(Mux(matrix.gated, stage(self.gates.data), 1 << fmt.GATE_POINT)),
            weigher.value.eq(stage(visit.value, 2)),
            dither.advance.eq(advance),
            dither.key.eq(self.key),
            dither.op.eq(Mux(square, Op.INTEGRATE, Mux(self.op[Op.PULL], Op.PULL, Op.OUTER))),
            dither.layer.eq(matrix.layer),
            dither.row.eq(Mux(settle(matrix.walk == Walk.FLAT), 0, visit.row)),
        ]
        guarded = stage(stage(weigher.weighed * factor.mantissa) >> shift)
        noise = stage(dither.noise, self.LATENCY - 2 - Dither.LATENCY)
        guard = noise[16:][: fmt.STEP_GUARD_BITS]
        step = named(m, (guarded + guard).shift_right(fmt.STEP_GUARD_BITS))

        m.d.comb += [
            steps.valid.eq(stage.strobe(self.inputs.valid, self.LATENCY)),
            steps.payload.eq(stage(visit, self.LATENCY - 1)),
            steps.p.value.eq(stage(saturate(step))),
            steps.p.noise.eq(stage(Mux(square, noise[: fmt.INTEGRAL_SHIFT], noise))),
        ]
        counted = steps.valid & steps.ready & steps.p.place.first_beat & ~self.op[Op.PULL]
        m.d.sync += self.saturated.eq(counted & stage(overflows(step)))
        return m

"""The arithmetic that finishes one sum."""

from amaranth import Cat, Module, Mux, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.passes import SUM, Finish, Pass, Side
from unfading.rtl.pipeline import Pipeline, named, overflows, saturate
from unfading.rtl.scalar import Requantiser, Weigher


class Outlet(wiring.Component):
    """Takes a sum a cycle with all that goes with it, and answers ``LATENCY`` cycles later.

    ``clipped`` says that a word which counts saturated, and ``clipped_weight`` that a weight did.
    """

    _ROUNDED = 2 + Requantiser.LATENCY
    _WEIGHED = _ROUNDED + Weigher.LATENCY
    LATENCY = _WEIGHED + 5

    run: In(Pass)
    sum: In(SUM)
    side: In(fmt.WORD)
    addend: In(fmt.WORD)
    step: In(fmt.WORD)
    noise: In(fmt.STEP_SHIFT)
    result: Out(fmt.WORD)
    clipped: Out(1)
    clipped_weight: Out(1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, run, width = Pipeline(m), self.run, fmt.WORD.width
        m.submodules.requantiser = requantiser = Requantiser(SUM, len(run.shift))
        m.submodules.weigher = weigher = Weigher()
        stores, updates, integrates = (stage(run.finish == each) for each in Finish)
        biased, masked, high = (
            stage(run.beside == each) for each in (Side.BIAS, Side.MASK, Side.LOW)
        )

        bias = stage(Mux(biased, self.side, 0) << stage(run.bias_point))
        m.d.comb += [
            requantiser.sum.eq(stage(stage(self.sum) + bias)),
            requantiser.shift.eq(stage(run.shift)),
            weigher.value.eq(requantiser.word),
            weigher.gate.eq(Mux(updates, stage(self.side, self._ROUNDED), 1 << fmt.GATE_POINT)),
            weigher.square.eq(integrates),
        ]
        product = stage(weigher.weighed * stage(self.step, self._WEIGHED))
        dithered = stage(product + stage(self.noise, self._WEIGHED + 1))
        side, addend = (stage(each, self._WEIGHED + 2) for each in (self.side, self.addend))

        growth = dithered[fmt.INTEGRAL_SHIFT : 2 * width]
        half = Mux(high, (growth + side.as_unsigned())[width:], growth[:width])
        descent = -dithered.shift_right(fmt.STEP_SHIFT)
        change = Mux(stores, stage(weigher.weighed, 2), Mux(updates, descent, half))
        before = stage(Cat(addend, addend[-1] & ~integrates).as_signed())
        total = stage(named(m, stage(change) + before, signed(width + 3)))

        dropped = named(m, stage(masked & (side <= 0), 2) | stage(run.rectified) & total[-1])
        integral = Mux(high & total[width], -1, total[:width])
        too_large = stage(requantiser.saturated, self.LATENCY - 1 - self._ROUNDED)
        m.d.sync += [
            self.result.eq(Mux(dropped, 0, Mux(integrates, integral, saturate(total)))),
            self.clipped.eq(~dropped & ~integrates & (too_large | stores & overflows(total))),
            self.clipped_weight.eq(updates & overflows(total)),
        ]
        return m

"""Scalar arithmetic. Each unit takes an operand every cycle and answers ``LATENCY`` cycles later.

Those with an ``advance`` input hold still while it is low.
"""

from amaranth import Cat, Module, Mux, Shape, Signal, unsigned
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from . import formats as fmt
from .isa import Op
from .pipeline import Pipeline, named, overflows, saturate


class Requantiser(wiring.Component):
    """Shifts a sum down to a word: rounded to nearest, and saturated."""

    LATENCY = 3

    def __init__(self, accumulator: Shape, shift_bits: int = 4) -> None:
        super().__init__(
            {
                "sum": In(accumulator),
                "shift": In(shift_bits),
                "word": Out(fmt.WORD),
                "saturated": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        halves = stage(self.sum.shift_left(1) >> self.shift)
        rounded = stage((halves + 1).shift_right(1))
        m.d.sync += [self.word.eq(saturate(rounded)), self.saturated.eq(overflows(rounded))]
        return m


class Weigher(wiring.Component):
    """Multiplies a value by a gate, or by itself."""

    LATENCY = 3

    advance: In(1, init=1)
    value: In(fmt.WORD)
    gate: In(fmt.GATE)
    square: In(1)
    weighed: Out(fmt.WORD)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m, self.advance)
        product = stage(stage(self.value) * stage(Mux(self.square, self.value, self.gate)))
        rounded = named(m, (product + (1 << fmt.GATE_POINT - 1)).shift_right(fmt.GATE_POINT))
        m.d.comb += self.weighed.eq(stage(saturate(rounded)))
        return m


class Dither(wiring.Component):
    """Hashes the step's key and a row's identity to 32 random bits, with no multiplier."""

    LATENCY = len(fmt.DITHER_ROUNDS)

    advance: In(1, init=1)
    key: In(32)
    op: In(Op)
    layer: In(3)
    row: In(16)
    noise: Out(32)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m, self.advance)
        high, low = self.key[16:] ^ Cat(self.layer, self.op), self.key[:16] ^ self.row
        for constant in fmt.DITHER_ROUNDS:
            mixed = named(m, (high.rotate_right(7) + low) ^ constant, 16)
            high, low = stage(mixed), stage(low.rotate_left(2) ^ mixed)
        m.d.comb += self.noise.eq(Cat(low, high))
        return m


class Mantissa(wiring.Component):
    """Two to the power of a logarithm's fraction."""

    LATENCY = 2

    log: In(fmt.LOG)
    mantissa: Out(fmt.MANTISSA_POINT + 1)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.table = table = Memory(
            shape=len(self.mantissa), depth=len(fmt.EXP2_TABLE), init=fmt.EXP2_TABLE
        )
        lookup = table.read_port()
        m.d.comb += lookup.addr.eq(self.log)
        m.d.sync += self.mantissa.eq(lookup.data)
        return m


class Exp2(wiring.Component):
    """The integer with a given logarithm, up to twice a certain probability."""

    LATENCY = Mantissa.LATENCY + 1

    log: In(fmt.LOG)
    value: Out(fmt.PROBABILITY)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        m.submodules.fraction = fraction = Mantissa()
        m.d.comb += fraction.log.eq(self.log)
        whole = stage(self.log[fmt.LOG_POINT :][:5], Mantissa.LATENCY)
        vanishes = stage(self.log < 0, Mantissa.LATENCY)
        value = (fraction.mantissa << whole).shift_right(fmt.MANTISSA_POINT)
        m.d.sync += self.value.eq(Mux(vanishes, 0, value))
        return m


class Log2(wiring.Component):
    """The logarithm of an unsigned integer."""

    LATENCY = 4

    def __init__(self, width: int) -> None:
        super().__init__({"value": In(unsigned(width)), "log": Out(fmt.LOG)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        leading_one = Signal(range(len(self.value)), reset_less=True)
        m.d.sync += leading_one.eq(0)
        for position, bit in enumerate(self.value):
            with m.If(bit):
                m.d.sync += leading_one.eq(position)

        m.submodules.table = table = Memory(
            shape=fmt.LOG_POINT, depth=len(fmt.LOG2_TABLE), init=fmt.LOG2_TABLE
        )
        fraction = table.read_port()
        below = stage(self.value).shift_left(fmt.LOG2_INDEX_BITS) >> leading_one
        m.d.comb += fraction.addr.eq(stage(below[: fmt.LOG2_INDEX_BITS]))

        log = Cat(fraction.data, stage(leading_one, 2))
        m.d.sync += self.log.eq(Mux(stage(self.value == 0, 3), fmt.LOG_OF_ZERO, log))
        return m

"""The arrays' multiplier, with its registers."""

from amaranth import Cat, ClockSignal, Instance, Module, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .formats import WORD
from .pipeline import Pipeline, named

_ECP5_OPERAND_BITS = 18


class Multiplier(wiring.Component):
    """Gives the ``product`` a cycle later, or two if it ``holds_operands``, while ``enable``.

    An ECP5's multipliers have these registers inside, but Yosys does not use them. With most of
    the multipliers taken, some lie across the chip from their lane, and need the whole cycle for
    the way there.
    """

    enable: In(1, init=1)
    left: In(WORD)
    right: In(WORD)
    product: Out(signed(2 * WORD.width))

    def __init__(self, *, holds_operands: bool) -> None:
        self._holds_operands = holds_operands
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if getattr(platform, "family", None) == "ecp5":
            m.submodules.block = self._ecp5(m)
        else:
            stage = Pipeline(m, self.enable)
            left, right = (stage(each, self._holds_operands) for each in (self.left, self.right))
            m.d.comb += self.product.eq(stage(left * right))
        return m

    def _ecp5(self, m: Module) -> Instance:
        registers = ["OUTPUT", "INPUTA", "INPUTB"] if self._holds_operands else ["OUTPUT"]
        left, right = (
            named(m, each, signed(_ECP5_OPERAND_BITS)) for each in (self.left, self.right)
        )
        bits = {"i_A": left, "i_B": right, "i_C": Cat([0] * len(left)), "o_P": self.product}
        return Instance(
            "MULT18X18D",
            **{f"p_REG_{name}_CLK": "CLK0" for name in registers},
            **{f"{port}{n}": bit for port, value in bits.items() for n, bit in enumerate(value)},
            i_CLK0=ClockSignal(),
            i_CE0=self.enable,
            i_RST0=0,
            i_SIGNEDA=1,
            i_SIGNEDB=1,
            i_SOURCEA=0,
            i_SOURCEB=0,
        )


def multiply(
    m: Module, left: Value, right: Value, *, holds_operands: bool, enable: Value | int = 1
) -> Value:
    """The product from a new ``Multiplier``."""
    m.submodules += (multiplier := Multiplier(holds_operands=holds_operands))
    m.d.comb += [multiplier.left.eq(left), multiplier.right.eq(right), multiplier.enable.eq(enable)]
    return multiplier.product

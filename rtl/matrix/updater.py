"""Rounds the backward array's products stochastically, and writes the changed words back."""

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Op
from unfading.rtl.memories import WeightPort
from unfading.rtl.pipeline import DECODED, Pipeline, flow, named, overflows, saturate

from .backward_array import update_products
from .fetcher import Part


class Updater(wiring.Component):
    """Subtracts each rounded product from its weight, or adds it to its path integral.

    The write comes after two cycles, and ``done`` before the last. ``saturated`` counts a word's
    clipped weights ``ceil_log2(lanes)`` cycles after that.
    """

    def __init__(self, lanes: int) -> None:
        super().__init__(
            {
                "op": In(DECODED),
                "products": In(flow(update_products(lanes))),
                "writes": WeightPort(lanes).members["writes"],
                "saturated": Out(range(lanes + 1)),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        row, tag, width = self.products.payload, self.products.p.tag, fmt.WORD.width
        integrates = stage(self.op[Op.INTEGRATE])
        valid, high = stage.strobe(self.products.valid), stage(tag.part == Part.ODD)
        # Standing still between rows saves power, and time in simulation.
        first, second = Pipeline(m, self.products.valid), Pipeline(m, valid)

        results, clipped = [], []
        for lane, (product, word) in enumerate(zip(row.products, row.word, strict=True)):
            dithered = named(m, product + tag.visit.noise, product.shape())
            growth = dithered[fmt.INTEGRAL_SHIFT :]
            half = Mux(tag.part == Part.ODD, growth[width:], growth[:width])
            # One adder serves both: it subtracts a step by adding its complement and a carry.
            addend = first(Mux(integrates, half, ~dithered.shift_right(fmt.STEP_SHIFT)))
            operand = first(Cat(word, word[-1] & ~integrates).as_signed())
            carry = Signal(reset_less=True, name=f"carry{lane}")
            total = named(m, operand + addend + carry, signed(width + 2))

            with m.If(~integrates | ~stage(integrates)):
                m.d.sync += carry.eq(~integrates)
            with m.Elif(valid):
                m.d.sync += carry.eq(total[width] & ~high)
            integral = Mux(high & total[width], -1, total)
            results.append(second(Mux(integrates, integral, saturate(total))[:width]))
            clipped.append(stage(valid & ~integrates & overflows(total)))

        m.d.comb += [
            self.writes.valid.eq(stage.strobe(valid)),
            self.writes.p.address.eq(stage(tag.address, 2)),
            self.writes.p.word.eq(Cat(results)),
            self.saturated.eq(stage.sum(clipped)),
            self.done.eq(valid & stage(tag.final)),
        ]
        return m

"""Counts through two dimensions."""

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Grid(wiring.Component):
    """On each ``step``, goes to the next point in reading order, up to ``(right, bottom)`` and
    then round to the origin."""

    def __init__(self, x_bits: int, y_bits: int) -> None:
        super().__init__(
            {
                "clear": In(1),
                "step": In(1),
                "right": In(x_bits),
                "bottom": In(y_bits),
                "x": Out(x_bits),
                "y": Out(y_bits),
                "at_right": Out(1),
                "at_bottom": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for at, limit, at_limit, moves in (
            (self.x, self.right, self.at_right, self.step),
            (self.y, self.bottom, self.at_bottom, self.step & self.at_right),
        ):
            # The flag is worked out a step ahead, because much depends on it.
            with m.If(self.clear | moves):
                restarts = self.clear | at_limit
                m.d.sync += [
                    at.eq(Mux(restarts, 0, at + 1)),
                    at_limit.eq(Mux(restarts, limit == 0, at + 1 == limit)),
                ]
        return m

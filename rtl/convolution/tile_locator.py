"""Works out where each row of a tile lies."""

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.passes import VECTOR_ADDRESS_BITS, Geometry, Pass, Product
from unfading.rtl.pipeline import Pipeline, flow

from .tile_walker import Move
from .tiles import TileRequest, offset


class Pixel(data.Struct):
    """What lies under the window's first tap."""

    x: signed(18)
    y: signed(11)
    #: From the line ``top`` to the line ``y``, in vectors.
    line: 17
    #: The position's number, counted through the lines.
    position: 16


class TileLocator(wiring.Component):
    """Follows the walker's ``move`` with running sums in place of its counts, and gives the request
    for each row five cycles later."""

    geometry: In(Geometry)
    run: In(Pass)
    move: In(Move)
    requests: Out(flow(TileRequest))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, g, run = Pipeline(m), self.geometry, self.run
        move, correlates = stage(self.move), stage(g.product == Product.CORRELATE)
        fetch, (pixel, mark) = move.fetch, self._follow(m, move)

        def total(*terms: Value) -> Value:
            return stage.sum([*terms])[:VECTOR_ADDRESS_BITS]

        row = Mux(stage(g.depthwise & ~correlates), 0, fetch.row.index)
        within = Mux(correlates, mark.position, 0) | row
        in_the_kernel = total(
            run.kernel,
            offset(m, move.starts, move.column, g.column_step),
            offset(m, move.starts, move.chunk, g.chunk_step),
            offset(m, move.starts, move.tap, g.tap_step),
            offset(m, move.starts, move.line, g.line_step),
            Mux(fetch.of_kernel, within, Mux(stage(g.stride_x == 0), pixel.position, 0)),
        )
        in_the_map = total(
            Mux(fetch.winners, run.side, run.source),
            offset(m, move.starts, move.column, stage(Mux(g.depthwise, g.plane, 0))),
            offset(m, move.starts, move.chunk, g.plane),
            offset(m, move.starts, move.line, g.width),
            pixel.x,
            move.tap_x,
            pixel.line,
        )
        x, y = stage(pixel.x + move.tap_x), stage(pixel.y + move.tap_y)
        inside = stage((x >= 0) & (x < g.width)) & stage((y >= 0) & (y < g.height))
        filled = stage(Mux(stage(fetch.of_kernel, 2), g.constant, ~inside))

        late, request = stage(fetch, 3), Signal(TileRequest)
        m.d.comb += [
            # Answers keep their order because a filled row is asked for too, at a fast address.
            request.address.eq(Mux(filled, 0, Mux(late.of_kernel, in_the_kernel, in_the_map))),
            request.fetch.eq(late),
            request.fetch.filled.eq(filled),
            request.fetch.tap.eq(in_the_kernel),
            self.requests.payload.eq(stage(request)),
            self.requests.valid.eq(stage.strobe(self.move.asks, 5)),
        ]
        return m

    def _follow(self, m: Module, move: Move) -> tuple[Pixel, Pixel]:
        """The pixel of the present position, and that of the tile's first."""
        g, at, mark = self.geometry, Signal(Pixel, reset_less=True), Signal(Pixel, reset_less=True)
        across, down = move.across, move.down
        next_line, round_again = across.steps & across.wraps, down.steps & down.wraps
        for name, steps, wraps, origin, step in (
            ("x", across.steps, next_line, g.left, g.stride_x),
            ("y", down.steps, round_again, g.top, g.stride_y),
            ("line", down.steps, round_again, 0, g.line_stride),
            ("position", across.steps, round_again, 0, 1),
        ):
            with m.If(move.starts | wraps):
                m.d.sync += at[name].eq(origin)
            with m.Elif(move.rewinds):
                m.d.sync += at[name].eq(mark[name])
            with m.Elif(steps):
                m.d.sync += at[name].eq(at[name] + step)
            with m.If(move.starts):
                m.d.sync += mark[name].eq(origin)
            with m.Elif(move.marks):
                m.d.sync += mark[name].eq(at[name])
        return at, mark

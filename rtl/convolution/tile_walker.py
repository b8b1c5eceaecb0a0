"""Decides the order in which a pass fetches its tiles, and where each row lies."""

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.grid import Grid
from unfading.rtl.passes import VECTOR_ADDRESS_BITS, Geometry, Pass, Product, Side
from unfading.rtl.pipeline import Pipeline, named

from .tiles import LANE_BITS, Fetch, TileRequest, chunked


class Position(data.Struct):
    """A position of the window, and the pixel under its first tap."""

    across: 13
    down: 8
    at_right: 1
    at_bottom: 1
    #: Counted through the lines.
    number: 16
    x: signed(18)
    y: signed(11)
    #: From the line ``top`` to the line ``y``, in vectors.
    line: 17


class TileWalker(wiring.Component):
    """From ``start``, asks for the rows of two tiles for each product, a row a cycle.

    The *window's* tile is one tap and chunk of channels, at a vector of positions in a row. The
    *kernel's* tile goes with it. For each chunk of columns, a convolution takes every tap of some
    positions before the next positions, and a correlation every position of a tap before the next
    tap. The tile that may need turning comes first. A search has one position, and no kernel.
    Other products take a cycle more than their rows.
    """

    start: In(1)
    geometry: In(Geometry)
    run: In(Pass)
    requests: Out(stream.Signature(TileRequest))

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        g, run, config, advance = self.geometry, self.run, self._config, self.requests.ready
        stage, settle, full = Pipeline(m, advance), Pipeline(m), config.vector - 1
        correlates = settle(g.product == Product.CORRELATE)
        transposes = settle(g.product == Product.TRANSPOSE)
        searches = settle(g.product.matches(Product.MAXIMUM, Product.WINNER))
        routed = settle(run.beside == Side.WINNERS)

        m.submodules.columns = columns = Grid(len(g.columns), 0)
        m.submodules.chunks = chunks = Grid(len(g.channels), 0)
        m.submodules.taps = taps = Grid(len(g.last_tap), len(g.last_line))
        last_columns, last_column = chunked(m, config, g.columns)
        last_chunk, last_channel = chunked(m, config, g.channels)
        column_lanes = named(m, Mux(columns.at_right, last_column, full))
        lanes = named(m, Mux(g.depthwise, column_lanes, Mux(chunks.at_right, last_channel, full)))

        position, mark = Signal(Position, reset_less=True), Signal(Position, reset_less=True)
        in_kernel, in_window, in_search, between, winners = (Signal() for _ in range(5))
        row, positions = Signal(LANE_BITS), Signal(LANE_BITS, reset_less=True)
        first, exhausted = Signal(reset_less=True), Signal(reset_less=True)
        last_position = named(m, position.at_right & position.at_bottom)
        last_tap = named(m, chunks.at_right & taps.at_right & taps.at_bottom)
        kernel_ends = row == Mux(correlates, positions, Mux(transposes, column_lanes, lanes))
        window_ends = (row == full) | last_position
        closes = named(m, Mux(in_kernel, kernel_ends, window_ends | in_search))

        searching = named(m, advance & in_search)

        def open_product() -> None:
            m.d.sync += [in_window.eq(correlates), in_kernel.eq(~correlates & ~searches)]

        with m.If(self.start):
            open_product()
            m.d.sync += [first.eq(1), winners.eq(routed), in_search.eq(searches)]
            m.d.sync += [each for at in (position, mark) for each in self._origin(at)]
        with m.Elif(searching):
            m.d.sync += first.eq(last_tap)
            with m.If(last_tap):
                m.d.sync += in_search.eq(~(last_position & columns.at_right))
        with m.Elif(advance & in_kernel):
            m.d.sync += row.eq(Mux(kernel_ends, 0, row + 1))
            with m.If(kernel_ends):
                m.d.sync += [in_kernel.eq(0), in_window.eq(~correlates), between.eq(correlates)]
        with m.Elif(advance & in_window):
            m.d.sync += winners.eq(routed & ~winners)
            with m.If(~winners):
                m.d.sync += [positions.eq(row), exhausted.eq(last_position)]
                m.d.sync += row.eq(Mux(window_ends, 0, row + 1))
                with m.If(window_ends):
                    m.d.sync += [in_window.eq(0), in_kernel.eq(correlates), between.eq(~correlates)]
        with m.Elif(between):
            m.d.sync += [between.eq(0), first.eq(Mux(correlates, exhausted, last_tap))]
            with m.If(correlates | last_tap):
                m.d.sync += mark.eq(position)
            with m.Else():
                m.d.sync += position.eq(mark)
            with m.If(~(exhausted & last_tap & columns.at_right)):
                open_product()

        with m.If(advance & in_window & ~winners | searching & last_tap):
            self._slide(m, position)
        m.d.comb += [grid.clear.eq(self.start) for grid in (columns, chunks, taps)]
        m.d.comb += [
            columns.right.eq(last_columns),
            chunks.right.eq(settle(Mux(g.depthwise, 0, last_chunk))),
            taps.right.eq(g.last_tap),
            taps.bottom.eq(g.last_line),
            chunks.step.eq(searching | between & (exhausted | ~correlates)),
            taps.step.eq(chunks.step & chunks.at_right),
            columns.step.eq((searching & last_position | between & exhausted) & last_tap),
        ]

        def offset(steps: Value, wraps: Value | int, step: Value) -> Signal:
            total = Signal(VECTOR_ADDRESS_BITS, reset_less=True)
            with m.If(self.start | steps):
                m.d.sync += total.eq(Mux(self.start | wraps, 0, total + step))
            return total

        def total(*terms: Value) -> Value:
            return stage.sum([*terms])[:VECTOR_ADDRESS_BITS]

        next_line = named(m, taps.step & taps.at_right)
        within = Mux(correlates, mark.number, 0) | Mux(g.depthwise & ~correlates, 0, row)
        in_the_kernel = total(
            run.kernel,
            offset(columns.step, 0, g.column_step),
            offset(chunks.step, chunks.at_right, g.chunk_step),
            offset(taps.step, taps.at_right, g.tap_step),
            offset(next_line, taps.at_bottom, g.line_step),
            Mux(in_kernel, within, Mux(settle(g.stride_x == 0), position.number, 0)),
        )
        in_the_map = total(
            Mux(winners, run.side, run.source),
            offset(columns.step & g.depthwise, 0, g.plane),
            offset(chunks.step, chunks.at_right, g.plane),
            offset(next_line, taps.at_bottom, g.width),
            position.x,
            taps.x,
            position.line,
        )
        x, y = stage(position.x + taps.x), stage(position.y + taps.y)
        inside = stage(stage((x >= 0) & (x < g.width)) & stage((y >= 0) & (y < g.height)))

        fetch = Signal(Fetch)
        m.d.comb += [
            fetch.row.index.eq(row),
            fetch.row.closes.eq(closes),
            fetch.row.depth.eq(Mux(correlates, row, lanes)),
            fetch.row.first.eq(first),
            fetch.row.last.eq(Mux(correlates, last_position, last_tap)),
            fetch.of_kernel.eq(in_kernel),
            fetch.buffered.eq(in_kernel ^ correlates),
            fetch.given.eq(lanes),
            fetch.winners.eq(winners & in_window),
        ]
        late, request = stage(fetch, 3), Signal(TileRequest)
        filled = named(m, Mux(late.of_kernel, g.constant, ~inside))
        m.d.comb += [
            # Answers keep their order because a filled row is asked for too, at a fast address.
            request.address.eq(Mux(filled, 0, Mux(late.of_kernel, in_the_kernel, in_the_map))),
            request.fetch.eq(late),
            request.fetch.filled.eq(filled),
            request.fetch.tap.eq(in_the_kernel),
            self.requests.payload.eq(stage(request)),
            self.requests.valid.eq(stage.strobe(in_kernel | in_window | in_search, 4)),
        ]
        return m

    def _line_start(self, at: Position) -> list:
        g = self.geometry
        return [at.across.eq(0), at.at_right.eq(g.right == 0), at.x.eq(g.left)]

    def _origin(self, at: Position) -> list:
        g = self.geometry
        down = [at.down.eq(0), at.at_bottom.eq(g.bottom == 0), at.y.eq(g.top), at.line.eq(0)]
        return [*self._line_start(at), *down, at.number.eq(0)]

    def _slide(self, m: Module, at: Position) -> None:
        """To the next position, and from the last to the first."""
        g = self.geometry
        m.d.sync += at.number.eq(at.number + 1)
        with m.If(~at.at_right):
            m.d.sync += [
                at.across.eq(at.across + 1),
                at.at_right.eq(at.across + 1 == g.right),
                at.x.eq(at.x + g.stride_x),
            ]
        with m.Elif(~at.at_bottom):
            m.d.sync += [
                *self._line_start(at),
                at.down.eq(at.down + 1),
                at.at_bottom.eq(at.down + 1 == g.bottom),
                at.y.eq(at.y + g.stride_y),
                at.line.eq(at.line + g.line_stride),
            ]
        with m.Else():
            m.d.sync += self._origin(at)

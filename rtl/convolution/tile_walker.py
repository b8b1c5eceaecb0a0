"""Decides the order in which a pass fetches the rows of its tiles."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.grid import Grid
from unfading.rtl.passes import Geometry, Pass, Product, Side
from unfading.rtl.pipeline import Pipeline, named

from .tiles import LANE_BITS, Count, Fetch, chunked


class Position(data.Struct):
    """A position of the window."""

    across: 13
    down: 8
    at_right: 1
    at_bottom: 1


class Move(data.Struct):
    """What the walker does in a cycle: the row that it asks for, if any, and then its counts."""

    starts: 1
    asks: 1
    fetch: Fetch
    tap_x: 13
    tap_y: 8
    across: Count
    down: Count
    #: The tile's first position becomes the present one, or the other way round.
    marks: 1
    rewinds: 1
    chunk: Count
    tap: Count
    line: Count
    column: Count


class TileWalker(wiring.Component):
    """From ``start``, asks for the rows of two tiles for each product, one a cycle while ``ready``.

    The *window's* tile is one tap and chunk of channels, at a vector of positions in a row. The
    *kernel's* tile goes with it. For each chunk of columns, a convolution takes every tap of some
    positions before the next positions, and a correlation every position of a tap before the next
    tap. The tile that may need turning comes first, and a product takes a cycle more than its rows.
    A search takes one position at a time, and has no kernel.
    """

    start: In(1)
    geometry: In(Geometry)
    run: In(Pass)
    ready: In(1)
    move: Out(Move)

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        g, config, move, settle = self.geometry, self._config, self.move, Pipeline(m)
        correlates = settle(g.product == Product.CORRELATE)
        transposes = settle(g.product == Product.TRANSPOSE)
        searches = settle(g.product.matches(Product.MAXIMUM, Product.WINNER))
        routed, full = settle(self.run.beside == Side.WINNERS), config.vector - 1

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
        kernel_ends = named(
            m, row == Mux(correlates, positions, Mux(transposes, column_lanes, lanes))
        )
        window_ends = named(m, (row == full) | last_position)
        searching = named(m, self.ready & in_search)
        placing = named(m, self.ready & in_window & ~winners)

        def open_product() -> None:
            m.d.sync += [
                in_search.eq(searches),
                in_window.eq(correlates),
                in_kernel.eq(~correlates & ~searches),
            ]

        # What happens between two products is decided with the last row, as much depends on it.
        next_tap, next_column, marks, rewinds = (Signal() for _ in range(4))
        ends = named(
            m, Mux(correlates, self.ready & in_kernel & kernel_ends, placing & window_ends)
        )
        ends_search = named(m, searching & last_tap & last_position)
        m.d.sync += [
            between.eq(ends | ends_search),
            next_tap.eq(ends & (exhausted | ~correlates)),
            next_column.eq(
                ends & last_tap & Mux(correlates, exhausted, last_position) | ends_search
            ),
            marks.eq(ends & (correlates | last_tap)),
            rewinds.eq(ends & ~correlates & ~last_tap),
        ]
        with m.If(self.ready & in_kernel):
            m.d.sync += row.eq(Mux(kernel_ends, 0, row + 1))
            with m.If(kernel_ends):
                m.d.sync += [in_kernel.eq(0), in_window.eq(~correlates)]
        with m.If(self.ready & in_window):
            m.d.sync += winners.eq(routed & ~winners)
        with m.If(placing):
            m.d.sync += [positions.eq(row), exhausted.eq(last_position)]
            m.d.sync += row.eq(Mux(window_ends, 0, row + 1))
            with m.If(window_ends):
                m.d.sync += [in_window.eq(0), in_kernel.eq(correlates)]
        with m.If(searching | next_tap | between & correlates):
            m.d.sync += first.eq(Mux(correlates, exhausted, last_tap))
        with m.If(ends_search):
            m.d.sync += in_search.eq(0)
        with m.If(self.start | between & ~(next_column & columns.at_right)):
            open_product()
        with m.If(self.start):
            m.d.sync += [first.eq(1), winners.eq(routed)]

        slides = named(m, placing | searching & last_tap)
        self._follow(m, position, mark, slides, marks, rewinds)
        m.d.comb += [grid.clear.eq(self.start) for grid in (columns, chunks, taps)]
        m.d.comb += [
            columns.right.eq(last_columns),
            chunks.right.eq(settle(Mux(g.depthwise, 0, last_chunk))),
            taps.right.eq(g.last_tap),
            taps.bottom.eq(g.last_line),
            chunks.step.eq(searching | next_tap),
            taps.step.eq(chunks.step & chunks.at_right),
            columns.step.eq(next_column),
            move.starts.eq(self.start),
            move.asks.eq(self.ready & (in_kernel | in_window | in_search)),
            move.fetch.row.index.eq(row),
            move.fetch.row.closes.eq(Mux(in_kernel, kernel_ends, window_ends | in_search)),
            move.fetch.row.depth.eq(Mux(correlates, row, lanes)),
            move.fetch.row.first.eq(first),
            move.fetch.row.last.eq(Mux(correlates, last_position, last_tap)),
            move.fetch.of_kernel.eq(in_kernel),
            move.fetch.buffered.eq(in_kernel ^ correlates),
            move.fetch.given.eq(lanes),
            move.fetch.winners.eq(winners & in_window),
            move.tap_x.eq(taps.x),
            move.tap_y.eq(taps.y),
            move.marks.eq(marks),
            move.rewinds.eq(rewinds),
        ]
        for count, steps, wraps in (
            (move.across, slides, position.at_right),
            (move.down, slides & position.at_right, position.at_bottom),
            (move.chunk, chunks.step, chunks.at_right),
            (move.tap, taps.step, taps.at_right),
            (move.line, taps.step & taps.at_right, taps.at_bottom),
            (move.column, next_column, columns.at_right),
        ):
            m.d.comb += [count.steps.eq(steps), count.wraps.eq(wraps)]
        return m

    def _follow(
        self,
        m: Module,
        at: Position,
        mark: Position,
        slides: Signal,
        marks: Signal,
        rewinds: Signal,
    ) -> None:
        """A ``Grid`` of the positions, which can go back to a mark."""
        g, settle = self.geometry, Pipeline(m)
        for name, limit, at_limit, moves in (
            ("across", g.right, "at_right", slides),
            ("down", g.bottom, "at_bottom", slides & at.at_right),
        ):
            single, before_last = settle(limit == 0), settle((limit - 1)[: len(limit)])
            with m.If(self.start | moves & at[at_limit]):
                m.d.sync += [at[name].eq(0), at[at_limit].eq(single)]
            with m.Elif(rewinds):
                m.d.sync += [at[name].eq(mark[name]), at[at_limit].eq(mark[at_limit])]
            with m.Elif(moves):
                m.d.sync += [at[name].eq(at[name] + 1), at[at_limit].eq(at[name] == before_last)]
        with m.If(marks | settle.strobe(self.start)):
            m.d.sync += mark.eq(at)

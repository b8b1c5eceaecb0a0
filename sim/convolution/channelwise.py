"""The sums in which each column has only its own channel."""

from unfading.rtl.passes import PLAIN_SHIFT, Product, Side

from ..state import Integers, Record, State
from .maps import extent, filled, read, read_image
from .simd import WIDTH, inlined, lane_numbers, load, narrow, routine, store, where, wide
from .workspace import Workspace


@routine
def gather(s: State, g: Record, p: Record, w: Workspace) -> None:
    """From the deltas' table."""
    at = 0
    for first in range(0, g.columns, WIDTH):
        wanted = lane_numbers() < g.columns - first
        for y in range(g.bottom + 1):
            for position in range(g.right + 1):
                x = g.left + position * g.stride_x + first
                inside = wanted & (lane_numbers() >= -x) & (lane_numbers() < g.width - x)
                block = where(inside, load(s.deltas, p.source + y * g.width + x), 0)
                store(w.sums, at, wide(block) << PLAIN_SHIFT)
                at += WIDTH


@routine
def slide(s: State, g: Record, p: Record, w: Workspace) -> None:
    """Searches under the window, or multiplies what is there."""
    (height, width), correlates = extent(g), g.product == Product.CORRELATE
    read_image(s, g, p.source, g.columns, w.image)
    if p.beside == Side.WINNERS:
        read_image(s, g, p.side, g.columns, w.beside)
    positions = _grid(
        w.terms if correlates else w.rows, g.bottom, g.stride_y * width, g.right, g.stride_x
    )
    taps = _grid(w.rows if correlates else w.terms, g.last_line, width, g.last_tap, 1)
    rows, terms = (taps, positions) if correlates else (positions, taps)

    for first in range(0, g.columns, WIDTH):
        plane, sums = first * height * width, w.sums[first * rows :]
        if g.product == Product.MAXIMUM or g.product == Product.WINNER:
            _search(w, plane, rows, terms, sums, g.product == Product.WINNER)
            continue
        for term in range(terms):
            address = p.kernel + (term if correlates else _tap_offset(g, term))
            if g.constant:
                store(w.factors, term * WIDTH, filled(g.fill, g.columns - first))
            else:
                store(w.factors, term * WIDTH, read(s, address, g.column_step, first, g.columns))
        if p.beside == Side.WINNERS:
            _route(g, p, w, plane, rows, terms, sums)
        else:
            _weigh(w, plane, rows, terms, sums)


@inlined
def _grid(offsets: Integers, bottom: int, line: int, right: int, step: int) -> int:
    for y in range(bottom + 1):
        for x in range(right + 1):
            offsets[y * (right + 1) + x] = (y * line + x * step) * WIDTH
    return (bottom + 1) * (right + 1)


@inlined
def _tap_offset(g: Record, number: int) -> int:
    line, tap = divmod(number, g.last_tap + 1)
    return line * g.line_step + tap * g.tap_step


@inlined
def _search(w: Workspace, plane: int, rows: int, terms: int, sums: Integers, which: bool) -> None:
    for row in range(rows):
        start = plane + w.rows[row]
        best, winner = load(w.image, start), narrow(0)
        for term in range(1, terms):
            block = load(w.image, start + w.terms[term])
            best, winner = max(best, block), where(block > best, term, winner)
        store(sums, row * WIDTH, wide(winner if which else best) << PLAIN_SHIFT)


@inlined
def _weigh(w: Workspace, plane: int, rows: int, terms: int, sums: Integers) -> None:
    for row in range(rows):
        start, total = plane + w.rows[row], wide(0)
        for term in range(terms):
            total = total + load(w.image, start + w.terms[term]) * load(w.factors, term * WIDTH)
        store(sums, row * WIDTH, total)


@inlined
def _route(
    g: Record, p: Record, w: Workspace, plane: int, rows: int, terms: int, sums: Integers
) -> None:
    """As ``_weigh``, but an entry counts only for the tap that won."""
    for term in range(terms):
        start, tap = plane + w.terms[term], p.kernel + _tap_offset(g, term)
        factors, counts_positions = load(w.factors, term * WIDTH), g.stride_x == 0
        for row in range(rows):
            at, total = start + w.rows[row], load(sums, row * WIDTH) if term else wide(0)
            won = load(w.beside, at) == tap + row * counts_positions
            store(sums, row * WIDTH, total + where(won, load(w.image, at), 0) * factors)

"""The sums over all channels, as products of matrices.

Terms go in *pairs*, two words in each lane, because processors multiply and add those in one step.
Pairs are summed in 32 bits for as long as no sum can overflow, and only then widened.
"""

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.passes import Product

from ..state import Integers, Record, State, Words
from .maps import extent, filled, read, read_image
from .simd import (
    TILE,
    WIDTH,
    Block,
    count,
    inlined,
    load,
    narrow,
    pair_products,
    routine,
    store,
    tile,
    wide,
)
from .workspace import Workspace

Pairs = NDArray[np.int32]
_PAIRS_A_BLOCK = WIDTH // 2


@routine
def convolve(s: State, g: Record, p: Record, w: Workspace) -> None:
    """A row is a position, and a pair is two channels under a tap."""
    largest = _largest(w.image[: read_image(s, g, p.source, g.channels, w.image)])
    (height, width), rows, terms = extent(g), 0, 0
    for y in range(g.bottom + 1):
        for x in range(g.right + 1):
            w.rows[rows] = (y * g.stride_y * width + x * g.stride_x) * _PAIRS_A_BLOCK
            rows += 1
    for first in range(0, g.columns, WIDTH):
        terms = 0
        for line in range(g.last_line + 1):
            for tap in range(g.last_tap + 1):
                address = p.kernel + line * g.line_step + tap * g.tap_step
                if g.product == Product.TRANSPOSE and not g.constant:
                    _read_transposed(s, g, address, first, w.factors[terms * WIDTH :])
                else:
                    factors = w.factors[terms * WIDTH :]
                    _read_pairs(s, g, address, g.chunk_step, 0, g.channels, first, factors)
                for pair in range((g.channels + 1) // 2):
                    pixel = (pair // _PAIRS_A_BLOCK * height + line) * width + tap
                    w.terms[terms] = pixel * _PAIRS_A_BLOCK + pair % _PAIRS_A_BLOCK
                    terms += 1
        _multiply(w, w.image.view(np.int32), largest, rows, terms, w.sums[first * rows :])


@routine
def correlate(s: State, g: Record, p: Record, w: Workspace) -> None:
    """A row is a channel under a tap, and a pair is two positions along a line."""
    largest = _largest(w.image[: read_image(s, g, p.source, g.channels, w.image)])
    (height, width), across, rows = extent(g), g.right + 1, 0
    inputs, partner = w.beside.view(np.int32), g.stride_x * WIDTH
    for at in range(0, -(-g.channels // WIDTH) * height * width * WIDTH, WIDTH):
        store(inputs, at, _paired(load(w.image, at), load(w.image, at + partner)))
    for line in range(g.last_line + 1):
        for tap in range(g.last_tap + 1):
            for channel in range(g.channels):
                pixel = (channel // WIDTH * height + line) * width + tap
                w.rows[rows] = pixel * WIDTH + channel % WIDTH
                rows += 1
    for first in range(0, g.columns, WIDTH):
        terms = 0
        for y in range(g.bottom + 1):
            factors = w.factors[terms * WIDTH :]
            _read_pairs(s, g, p.kernel, s.vector, y * across, (y + 1) * across, first, factors)
            for x in range(0, across, 2):
                w.terms[terms] = (y * g.stride_y * width + x * g.stride_x) * WIDTH
                terms += 1
        _multiply(w, inputs, largest, rows, terms, w.sums[first * rows :])


@inlined
def _paired(low: Block, high: Block) -> Block:
    return low & 0xFFFF | high << 16


@inlined
def _largest(words: Words) -> int:
    """Of their magnitudes, and one."""
    least, most = np.int16(-1), np.int16(1)
    for at in range(len(words)):
        least, most = min(least, words[at]), max(most, words[at])
    return int(max(-np.int64(least), np.int64(most)))


@inlined
def _kernel_row(s: State, g: Record, address: int, step: int, row: int, first: int) -> Block:
    if g.constant:
        return filled(g.fill, g.columns - first)
    address += (row >> s.vector_bits) * step + (row & s.vector - 1)
    return read(s, address, g.column_step, first, g.columns)


@routine
def _read_pairs(
    s: State, g: Record, address: int, step: int, start: int, stop: int, first: int, pairs: Pairs
) -> None:
    """The kernel's rows from ``start`` to ``stop``. An odd last one is paired with zeros."""
    for row in range(start, stop, 2):
        low = _kernel_row(s, g, address, step, row, first)
        high = _kernel_row(s, g, address, step, row + 1, first) if row + 1 < stop else narrow(0)
        store(pairs, (row - start) * _PAIRS_A_BLOCK, _paired(low, high))


@routine
def _read_transposed(s: State, g: Record, address: int, first: int, pairs: Pairs) -> None:
    """As ``_read_pairs``, from a kernel that has a row for each column."""
    staged = s.columns[WIDTH : 2 * WIDTH].view(np.int32)
    for channel in range(0, g.channels, WIDTH):
        target = pairs[channel * _PAIRS_A_BLOCK :]
        for lane in range(WIDTH):
            column, block = first + lane, narrow(0)
            if column < g.columns:
                row = address + (column >> s.vector_bits) * g.column_step + (column & s.vector - 1)
                block = read(s, row, g.chunk_step, channel, g.channels)
            store(s.columns, WIDTH, block)
            for pair in range(_PAIRS_A_BLOCK):
                target[pair * WIDTH + lane] = staged[pair]


@routine
def _multiply(
    w: Workspace, inputs: Pairs, largest: int, rows: int, terms: int, sums: Integers
) -> None:
    """One block of columns. No input's magnitude is over ``largest``."""
    for row in range(rows, rows + TILE):
        w.rows[row] = 0
    start, totals = 0, tile()
    while start < terms:
        stop = _safe_run(w.factors, start, terms, largest)
        for top in range(0, rows, TILE):
            starts = w.rows[top:]
            # A lone pair of extreme products is 2 ** 31, so one less is summed.
            for row in range(TILE):
                totals[row] = narrow(-1)
            for term in range(start, stop):
                factors, offset = load(w.factors, term * WIDTH), w.terms[np.uint64(term)]
                for row in range(TILE):
                    pair = narrow(inputs[np.uint64(starts[row] + offset)])
                    totals[row] = totals[row] + pair_products(pair, factors)
            for row in range(TILE):
                at = (top + row) * WIDTH
                store(sums, at, (load(sums, at) if start else wide(0)) + totals[row] + 1)
        start = stop


@inlined
def _safe_run(factors: Pairs, start: int, terms: int, largest: int) -> int:
    """Where the longest run of terms ends whose sums surely fit in 32 bits. It has at least one."""
    room = narrow(((1 << 31) - 1) // largest)
    for term in range(start, terms):
        pairs = load(factors, term * WIDTH)
        low, high = pairs << 16 >> 16, pairs >> 16
        room = room - max(low, low * -1) - max(high, high * -1)
        if count(room < 0):
            return max(term, start + 1)
    return terms

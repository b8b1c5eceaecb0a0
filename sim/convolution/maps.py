"""Reads and writes maps in the weight memory, a block of channels at a time.

A block starts at the channel ``first`` of a pixel with ``channels`` of them. The pixel's first
vector is at ``address``, and each next one ``step`` further.
"""

import numpy as np

from unfading.rtl.passes import VECTOR_ADDRESS_BITS

from ..state import Record, State, Words
from .simd import WIDTH, Block, inlined, lane_numbers, load, narrow, routine, store, where


@inlined
def slot(s: State, address: int) -> int:
    """Where a vector starts among the weights."""
    address &= (1 << VECTOR_ADDRESS_BITS) - 1
    return (address << s.vector_bits) + (address >> s.word_bits) * s.spare_lanes


@inlined
def read(s: State, address: int, step: int, first: int, channels: int) -> Block:
    """Lanes after the last channel are zero."""
    if s.vector == WIDTH:
        block = load(s.weights, slot(s, address + first // WIDTH * step))
    else:
        _move_lanes(s, address, step, first, channels, np.bool_(False))
        block = load(s.columns, 0)
    return where(lane_numbers() < channels - first, block, 0)


@inlined
def write(s: State, address: int, step: int, first: int, channels: int, block: Block) -> None:
    """Lanes after the last channel stay as they are."""
    if s.vector == WIDTH:
        store_some(s.weights, slot(s, address + first // WIDTH * step), channels - first, block)
    else:
        store(s.columns, 0, block)
        _move_lanes(s, address, step, first, channels, np.bool_(True))


@inlined
def store_some(words: Words, index: int, lanes: int, block: Block) -> None:
    """Only the first so many lanes."""
    if lanes < WIDTH:
        block = where(lane_numbers() < lanes, block, load(words, index))
    store(words, index, block)


@inlined
def filled(value: int, lanes: int) -> Block:
    """The value in the first so many lanes, and zero in the rest."""
    return where(lane_numbers() < lanes, value, 0)


@routine
def _move_lanes(s: State, address: int, step: int, first: int, channels: int, out: bool) -> None:
    """Between a block in ``s.columns`` and vectors that are narrower than it."""
    for lane in range(min(WIDTH, channels - first)):
        at = slot(s, address + ((first + lane) >> s.vector_bits) * step) + (lane & s.vector - 1)
        if out:
            s.weights[at] = s.columns[lane]
        else:
            s.columns[lane] = s.weights[at]


@inlined
def extent(g: Record) -> tuple[int, int]:
    """The height and the width of all that the window covers."""
    return g.bottom * g.stride_y + g.last_line + 1, g.right * g.stride_x + g.last_tap + 1


@routine
def read_image(s: State, g: Record, address: int, channels: int, image: Words) -> Block:
    """Copies what the window covers, with its padding. Returns each lane's largest magnitude."""
    (height, width), at = extent(g), 0
    left, plane, least, most = g.left, g.plane, narrow(0), narrow(0)
    for first in range(0, channels, WIDTH):
        padding = filled(0 if g.constant else g.fill, channels - first)
        for y in range(height):
            line, inside = address + y * g.width, g.width if 0 <= g.top + y < g.height else 0
            for x in range(left, left + width):
                block = read(s, line + x, plane, first, channels) if 0 <= x < inside else padding
                least, most = min(least, block), max(most, block)
                store(image, at, block)
                at += WIDTH
    return max(most, least * -1)

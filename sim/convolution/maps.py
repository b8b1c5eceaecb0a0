"""Copies maps between the weight memory and the workspace, a block of channels at a time.

A block starts at the channel ``first`` of a pixel with ``channels`` of them. The pixel's first
vector is at ``address``, and each next one ``plane`` further. Lanes after the last channel are read
as zero, and never written.
"""

import numpy as np

from unfading.rtl.passes import VECTOR_ADDRESS_BITS

from ..state import Record, State, Words
from .simd import WIDTH, Block, inlined, lane_numbers, load, narrow, routine, store, where

_ADDRESSES = (1 << VECTOR_ADDRESS_BITS) - 1


@inlined
def read(s: State, address: int, plane: int, first: int, channels: int) -> Block:
    """One block."""
    if _in_blocks(s):
        block = load(s.weights, _start(address, plane, first))
    else:
        _move_lanes(s, address, plane, first, channels, s.columns[:WIDTH], np.bool_(False))
        block = load(s.columns, 0)
    return where(lane_numbers() < channels - first, block, 0)


@inlined
def read_line(
    s: State, address: int, step: int, plane: int, first: int, channels: int, blocks: Words
) -> None:
    """Fills ``blocks`` from pixels that lie ``step`` apart."""
    if _in_blocks(s):
        start, wanted = _start(address, plane, first), lane_numbers() < channels - first
        for at in range(0, len(blocks), WIDTH):
            store(blocks, at, where(wanted, load(s.weights, start + at * step), 0))
    else:
        for x in range(len(blocks) // WIDTH):
            store(blocks, x * WIDTH, read(s, address + x * step, plane, first, channels))


@routine
def read_grid(s: State, p: Record, address: int, first: int, channels: int, blocks: Words) -> None:
    """From a map that is laid out as the pass's target."""
    length = (p.right + 1) * WIDTH
    for y in range(p.bottom + 1):
        line = blocks[y * length : (y + 1) * length]
        read_line(s, address + y * p.line, p.step, p.plane, first, channels, line)


@routine
def write_grid(s: State, p: Record, first: int, channels: int, blocks: Words) -> None:
    """To the pass's target."""
    pixels, step, wanted = p.right + 1, p.step, lane_numbers() < channels - first
    for y in range(p.bottom + 1):
        address, line = p.target + y * p.line, blocks[y * pixels * WIDTH :]
        if p.listed:
            target, stride = s.activations[p.first + y * p.line + first :], step
        elif _in_blocks(s):
            target, stride = s.weights[_start(address, p.plane, first) :], step * WIDTH
        else:
            for x in range(pixels):
                block = line[x * WIDTH :]
                _move_lanes(s, address + x * step, p.plane, first, channels, block, np.bool_(True))
            continue
        for x in range(pixels):
            block = load(line, x * WIDTH)
            if channels - first < WIDTH:
                block = where(wanted, block, load(target, x * stride))
            store(target, x * stride, block)


@inlined
def extent(g: Record) -> tuple[int, int]:
    """The height and the width of all that the window covers."""
    return g.bottom * g.stride_y + g.last_line + 1, g.right * g.stride_x + g.last_tap + 1


@routine
def read_image(s: State, g: Record, address: int, channels: int, image: Words) -> int:
    """What the window covers, padding included. Returns how many entries that took."""
    (height, width), done = extent(g), 0
    start, stop = min(max(-g.left, 0), width), min(max(g.width - g.left, 0), width)
    for first in range(0, channels, WIDTH):
        padding = filled(0 if g.constant else g.fill, channels - first)
        for y in range(height):
            line, end = image[done:], stop if 0 <= g.top + y < g.height else start
            for x in range(start):
                store(line, x * WIDTH, padding)
            inside, source = line[start * WIDTH : end * WIDTH], address + y * g.width + g.left
            read_line(s, source + start, np.int64(1), g.plane, first, channels, inside)
            for x in range(end, width):
                store(line, x * WIDTH, padding)
            done += width * WIDTH
    return done


@inlined
def filled(value: int, lanes: int) -> Block:
    """The value in the first so many lanes, and zero in the rest."""
    return where(lane_numbers() < lanes, narrow(value), 0)


@inlined
def _in_blocks(s: State) -> bool:
    """Whether the weight memory is simply one block after another."""
    return s.vector == WIDTH and not s.spare_lanes


@inlined
def _start(address: int, plane: int, first: int) -> int:
    return (address + first // WIDTH * plane & _ADDRESSES) * WIDTH


@routine
def _move_lanes(
    s: State, address: int, plane: int, first: int, channels: int, block: Words, out: bool
) -> None:
    for lane in range(min(WIDTH, channels - first)):
        vector = address + ((first + lane) >> s.vector_bits) * plane & _ADDRESSES
        at = vector * s.vector + (vector >> s.word_bits) * s.spare_lanes + (lane & s.vector - 1)
        if out:
            s.weights[at] = block[lane]
        else:
            block[lane] = s.weights[at]

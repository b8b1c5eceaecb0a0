"""Rounds a pass's sums, and stores them, steps down them or integrates their squares."""

import numpy as np

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Counter, Op, Register
from unfading.rtl.passes import Finish, Side, Tally

from ..arithmetic import dither, row_step, saturate, weigh
from ..matrix_ops import INTEGRAL_NOISE, STEP_NOISE
from ..state import Integers, Record, State, list_nonzero
from .maps import read, store_some, write
from .simd import WIDTH, Block, count, inlined, load, narrow, routine, where, wide


@routine
def finish(s: State, g: Record, p: Record, sums: Integers, log_error: int) -> None:
    """The sums stay as they are, for the next pass to use if it has the same."""
    kind, beside, columns, plane, shift = p.finish, p.beside, g.columns, p.plane, p.shift
    adds, rectified, listed, step = p.adds, p.rectified, p.listed, p.step
    if kind != Finish.STORE:
        _draw_steps(s, p, log_error)
    at = clipped = clipped_weights = 0
    for first in range(0, columns, WIDTH):
        side, rounding = narrow(0), wide(1 << shift >> 1)
        if beside == Side.BIAS or beside == Side.GATE:
            side = read(s, p.side, g.column_step if beside == Side.BIAS else 1, first, columns)
        if beside == Side.BIAS:
            rounding = rounding + (wide(side) << p.bias_point)
        for y in range(p.bottom + 1):
            for x in range(p.right + 1):
                offset, exact = y * p.line + x * step, load(sums, at) + rounding >> shift
                at += WIDTH
                word = narrow(_saturate(exact))
                overflowed = exact != word
                if beside == Side.MASK or beside == Side.LOW:
                    side = read(s, p.side + offset, plane, first, columns)
                addend = read(s, p.addend + offset, plane, first, columns) if adds else narrow(0)

                if kind == Finish.STORE:
                    total = word + addend
                    result = _saturate(total)
                    kept = result >= (0 if rectified else fmt.WORD_MIN)
                    if beside == Side.MASK:
                        kept = kept & (side > 0)
                    clipped += count(kept & (overflowed | (result != total)))
                    result = where(kept, result, 0)
                elif kind == Finish.UPDATE:
                    change = _weigh(word, side & 0x3FF) * s.steps[x] + (s.noise[x] & STEP_NOISE)
                    total = addend - (change >> fmt.STEP_SHIFT)
                    result = _saturate(total)
                    clipped += count(overflowed)
                    clipped_weights += count(result != total)
                else:
                    growth = _weigh(word, word) * s.steps[x] + (s.noise[x] & INTEGRAL_NOISE)
                    result = _grown(addend, growth >> fmt.INTEGRAL_SHIFT, side, beside == Side.LOW)

                if listed:
                    store_some(s.activations, p.first + offset + first, columns - first, result)
                else:
                    write(s, p.target + offset, plane, first, columns, result)

    if listed:
        size = (p.bottom + 1) * (p.right + 1) * columns
        list_nonzero(s, p.layer + 1, s.activations[p.first : p.first + size])
    s.counters[Counter.SATURATED_WEIGHTS.value] += clipped_weights
    if p.tally != Tally.NONE:
        s.counters[Counter.SATURATED_WEIGHTS.value + p.tally] += clipped


@routine
def _draw_steps(s: State, p: Record, log_error: int) -> None:
    """The step and the noise of each pixel along a line."""
    squares, one = p.finish == Finish.INTEGRATE, 1 << fmt.ACTIVATION_POINT
    op, value = (Op.INTEGRATE.value, weigh(one, one)) if squares else (Op.OUTER.value, one)
    key, layer, first = s.registers[Register.KEY.value], p.layer, p.first
    log_factor, saturated = p.rate + (log_error << squares), 0
    for x in range(p.right + 1):
        s.noise[x] = noise = dither(key, op, layer, np.uint16(first + x))
        exact = row_step(value, log_factor, noise)
        s.steps[x] = saturate(exact)
        saturated += saturate(exact) != exact
    s.counters[Counter.SATURATED_STEPS.value] += saturated * (p.bottom + 1)


@inlined
def _saturate(block: Block) -> Block:
    return min(max(block, fmt.WORD_MIN), fmt.WORD_MAX)


@inlined
def _weigh(block: Block, factors: Block) -> Block:
    return _saturate(block * factors + (1 << fmt.GATE_POINT - 1) >> fmt.GATE_POINT)


@inlined
def _grown(half: Block, growth: Block, low: Block, is_high: bool) -> Block:
    """The low half of a path integral wraps. The high one takes its carry, and stops at its top."""
    if is_high:
        return min((half & 0xFFFF) + ((low & 0xFFFF) + growth >> 16), 0xFFFF)
    return half + growth

"""Rounds a pass's sums, and stores them, steps down them or integrates their squares."""

import numpy as np

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Counter, Op, Register
from unfading.rtl.passes import Finish, Side, Tally

from ..arithmetic import dither, row_step, saturate, weigh
from ..matrix_ops import INTEGRAL_NOISE, STEP_NOISE
from ..state import Integers, Record, State, Words, list_nonzero
from .maps import read, read_grid, write_grid
from .simd import WIDTH, Block, count, inlined, load, narrow, routine, store, where, wide
from .workspace import Workspace

_GATE_BITS = (1 << fmt.GATE.width) - 1


@routine
def finish(s: State, g: Record, p: Record, w: Workspace, log_error: int) -> None:
    """The sums stay as they are, for the next pass to use if it has the same."""
    pixels, columns, clipped = (p.bottom + 1) * (p.right + 1), g.columns, 0
    # The addends turn into the results.
    words, sides = w.image[: pixels * WIDTH], w.beside[: pixels * WIDTH]
    if p.finish != Finish.STORE:
        _draw_steps(s, p, log_error)
    for first in range(0, columns, WIDTH):
        sums, rounding, gates = w.sums[first * pixels :], wide(1 << p.shift >> 1), narrow(0)
        if p.beside == Side.BIAS:
            biases = read(s, p.side, g.column_step, first, columns)
            rounding = rounding + (wide(biases) << p.bias_point)
        elif p.beside == Side.GATE:
            gates = read(s, p.side, np.int64(1), first, columns) & _GATE_BITS
        elif p.beside == Side.MASK or p.beside == Side.LOW:
            read_grid(s, p, p.side, first, columns, sides)
        if p.adds:
            read_grid(s, p, p.addend, first, columns, words)
        else:
            words[:] = 0

        if p.finish == Finish.STORE:
            clipped += _store(p, sums, rounding, sides, words)
        elif p.finish == Finish.UPDATE:
            clipped += _update(s, p, sums, rounding, gates, words)
        else:
            _integrate(s, p, sums, rounding, sides, words)
        write_grid(s, p, first, columns, words)

    if p.listed:
        list_nonzero(s, p.layer + 1, s.activations[p.first : p.first + pixels * columns])
    if p.tally != Tally.NONE:
        s.counters[Counter.SATURATED_WEIGHTS.value + p.tally] += clipped


@inlined
def _store(p: Record, sums: Integers, rounding: Block, masks: Words, words: Words) -> int:
    """Returns how many saturated, of those that a ReLU or a mask then left."""
    shift, masked, clipped = p.shift, p.beside == Side.MASK, 0
    least = 0 if p.rectified else fmt.WORD_MIN
    for at in range(0, len(words), WIDTH):
        exact = load(sums, at) + rounding >> shift
        word = _saturate(exact)
        total = narrow(word) + load(words, at)
        result = _saturate(total)
        kept = result >= least
        if masked:
            kept = kept & (load(masks, at) > 0)
        clipped += count(kept & ((exact != word) | (result != total)))
        store(words, at, where(kept, result, 0))
    return clipped


@inlined
def _update(
    s: State, p: Record, sums: Integers, rounding: Block, gates: Block, weights: Words
) -> int:
    """Counts the weights that saturate. Returns how many of the gradient's words did."""
    shift, pixels, clipped, clipped_weights = p.shift, p.right + 1, 0, 0
    for y in range(p.bottom + 1):
        for x in range(pixels):
            at = (y * pixels + x) * WIDTH
            exact = load(sums, at) + rounding >> shift
            word = _saturate(exact)
            change = _weigh(narrow(word), gates) * s.steps[x] + (s.noise[x] & STEP_NOISE)
            total = load(weights, at) - (change >> fmt.STEP_SHIFT)
            store(weights, at, _saturate(total))
            clipped += count(exact != word)
            clipped_weights += count(_saturate(total) != total)
    s.counters[Counter.SATURATED_WEIGHTS.value] += clipped_weights
    return clipped


@inlined
def _integrate(
    s: State, p: Record, sums: Integers, rounding: Block, lows: Words, halves: Words
) -> None:
    """The low half of a path integral wraps. The high one takes its carry, and stops at its top."""
    shift, pixels, is_high = p.shift, p.right + 1, p.beside == Side.LOW
    for y in range(p.bottom + 1):
        for x in range(pixels):
            at = (y * pixels + x) * WIDTH
            word = narrow(_saturate(load(sums, at) + rounding >> shift))
            exact = _weigh(word, word) * s.steps[x] + (s.noise[x] & INTEGRAL_NOISE)
            half, growth = load(halves, at) & 0xFFFF, exact >> fmt.INTEGRAL_SHIFT
            if is_high:
                store(halves, at, min(half + ((load(lows, at) & 0xFFFF) + growth >> 16), 0xFFFF))
            else:
                store(halves, at, half + growth)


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

"""What a pass means, said slowly and plainly. `g` is a `Geometry`, and `p` a `Pass`."""

import numpy as np
from numba import njit

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Counter, Op, Register
from unfading.rtl.passes import PLAIN_SHIFT, VECTOR_ADDRESS_BITS, Finish, Product, Side, Tally
from unfading.sim.arithmetic import dither, round_shift, row_step, saturate, weigh
from unfading.sim.matrix_ops import INTEGRAL_NOISE, STEP_NOISE
from unfading.sim.state import Integers, Record, State, Words, internal, list_nonzero


@njit
def run(s: State, g: Record, p: Record, log_error: int) -> None:
    """Makes a sum for each column of each of the target's pixels, and finishes them."""
    sums = np.zeros(((p.right + 1) * (p.bottom + 1), g.columns), np.int64)
    if g.product == Product.GATHER:
        _gather(s, g, p, sums)
    elif g.product == Product.MAXIMUM or g.product == Product.WINNER:
        _search(s, g, p, sums)
    else:
        _multiply(s, g, p, sums)
    _finish(s, g, p, sums, log_error)


@internal
def _slot(s: State, address: int, step: int, channel: int) -> int:
    """Where a channel lies among the weights, if its chunks are ``step`` vectors apart."""
    chunk, lane = divmod(channel, s.vector)
    word, group = divmod((address + chunk * step) % (1 << VECTOR_ADDRESS_BITS), 1 << s.word_bits)
    return word * s.lanes + group * s.vector + lane


@internal
def _pixel(s: State, address: int, step: int, channels: Words) -> None:
    for start in range(0, len(channels), s.vector):
        source, target = s.weights[_slot(s, address, step, start) :], channels[start:]
        for lane in range(min(s.vector, len(target))):
            target[lane] = source[lane]


@internal
def _under(s: State, g: Record, p: Record, line: int, tap: int, pixels: Words) -> None:
    """What lies under one tap of the window, at each position."""
    winners, address = np.empty(pixels.shape[1], np.int16), p.kernel + _offset(g, line, tap)
    for position, pixel in enumerate(pixels):
        down, across = divmod(position, g.right + 1)
        x, y = g.left + across * g.stride_x + tap, g.top + down * g.stride_y + line
        offset = down * g.line_stride + line * g.width + x
        if not (0 <= x < g.width and 0 <= y < g.height):
            pixel[:] = 0 if g.constant else g.fill
            continue
        _pixel(s, p.source + offset, g.plane, pixel)
        if p.beside == Side.WINNERS:
            _pixel(s, p.side + offset, g.plane, winners)
            for c in range(len(pixel)):
                pixel[c] *= winners[c] == address + position * (g.stride_x == 0)


@internal
def _offset(g: Record, line: int, tap: int) -> int:
    return line * g.line_step + tap * g.tap_step


@internal
def _kernel(s: State, g: Record, p: Record, offset: int, kernel: Words) -> None:
    """A row for each channel, or each position in a correlation, or one if depthwise."""
    if g.constant:
        kernel[:] = g.fill
    elif g.product == Product.TRANSPOSE:
        column = np.empty(len(kernel), np.int16)
        for j in range(g.columns):
            start = p.kernel + offset + j // s.vector * g.column_step + j % s.vector
            _pixel(s, start, g.chunk_step, column)
            for row in range(len(kernel)):
                kernel[row, j] = column[row]
    else:
        step = s.vector if g.product == Product.CORRELATE else g.chunk_step
        for row in range(len(kernel)):
            start = p.kernel + offset + row // s.vector * step + row % s.vector
            _pixel(s, start, g.column_step, kernel[row])


@internal
def _multiply(s: State, g: Record, p: Record, sums: Integers) -> None:
    positions, correlates = (g.right + 1) * (g.bottom + 1), g.product == Product.CORRELATE
    rows_a_tap = 1 if g.depthwise else g.channels
    pixels = np.empty((positions, g.columns if g.depthwise else g.channels), np.int16)
    kernel = np.empty((positions if correlates else rows_a_tap, g.columns), np.int16)
    if correlates:
        _kernel(s, g, p, 0, kernel)
    for number in range((g.last_line + 1) * (g.last_tap + 1)):
        line, tap = divmod(number, g.last_tap + 1)
        _under(s, g, p, line, tap, pixels)
        if not correlates:
            _kernel(s, g, p, _offset(g, line, tap), kernel)
        for position, pixel in enumerate(pixels):
            for c in range(rows_a_tap):
                total = sums[(number * rows_a_tap + c) if correlates else position]
                factors = kernel[position if correlates else c]
                value = pixel[c]
                if g.depthwise:
                    for j in range(len(total)):
                        total[j] += pixel[j] * factors[j]
                elif value:
                    for j in range(len(total)):
                        total[j] += value * factors[j]


@internal
def _search(s: State, g: Record, p: Record, sums: Integers) -> None:
    pixels, best = np.empty(sums.shape, np.int16), np.empty(sums.shape, np.int16)
    for number in range((g.last_line + 1) * (g.last_tap + 1)):
        line, tap = divmod(number, g.last_tap + 1)
        _under(s, g, p, line, tap, pixels)
        for position, pixel in enumerate(pixels):
            for j, value in enumerate(pixel):
                if number == 0 or value > best[position, j]:
                    best[position, j] = value
                    found = value if g.product == Product.MAXIMUM else number
                    sums[position, j] = found << PLAIN_SHIFT


@internal
def _gather(s: State, g: Record, p: Record, sums: Integers) -> None:
    for position in range(len(sums)):
        y, across = divmod(position, g.right + 1)
        for j in range(g.columns):
            x = g.left + across * g.stride_x + j
            if 0 <= x < g.width:
                sums[position, j] = np.int64(s.deltas[p.source + y * g.width + x]) << PLAIN_SHIFT


@internal
def _finish(s: State, g: Record, p: Record, sums: Integers, log_error: int) -> None:
    sides, addends = np.zeros(g.columns, np.int16), np.zeros(g.columns, np.int16)
    squares, clipped = p.finish == Finish.INTEGRATE, 0
    op, one = Op.INTEGRATE.value if squares else Op.OUTER.value, 1 << fmt.ACTIVATION_POINT
    for pixel in range(len(sums)):
        y, x = divmod(pixel, p.right + 1)
        offset = y * p.line + x * p.step
        if p.beside == Side.BIAS or p.beside == Side.GATE:
            _pixel(s, p.side, g.column_step if p.beside == Side.BIAS else 1, sides)
        elif p.beside == Side.MASK or p.beside == Side.LOW:
            _pixel(s, p.side + offset, p.plane, sides)
        if p.adds:
            _pixel(s, p.addend + offset, p.plane, addends)
        step = noise = 0
        if p.finish != Finish.STORE:
            noise = dither(s.registers[Register.KEY.value], op, p.layer, (p.first + x) & 0xFFFF)
            value = weigh(one, one) if squares else one
            exact = row_step(value, p.rate + (log_error << squares), noise)
            step = saturate(exact)
            s.counters[Counter.SATURATED_STEPS.value] += step != exact

        for j in range(g.columns):
            side, addend = np.int64(sides[j]), np.int64(addends[j])
            bias = side << p.bias_point if p.beside == Side.BIAS else 0
            exact = round_shift(sums[pixel, j] + bias, p.shift)
            word = saturate(exact)
            if p.finish == Finish.STORE:
                total = word + addend
                result = saturate(total)
                if (p.rectified and result < 0) or (p.beside == Side.MASK and side <= 0):
                    result = 0
                else:
                    clipped += word != exact or result != total
            elif squares:
                growth = (weigh(word, word) * step + (noise & INTEGRAL_NOISE)) >> fmt.INTEGRAL_SHIFT
                if p.beside == Side.LOW:
                    result = min((addend & 0xFFFF) + (((side & 0xFFFF) + growth) >> 16), 0xFFFF)
                else:
                    result = addend + growth
            else:
                change = weigh(word, side & 0x3FF) * step + (noise & STEP_NOISE)
                total = addend - (change >> fmt.STEP_SHIFT)
                result = saturate(total)
                clipped += word != exact
                s.counters[Counter.SATURATED_WEIGHTS.value] += result != total
            if p.listed:
                s.activations[p.first + offset + j] = result
            else:
                s.weights[_slot(s, p.target + offset, p.plane, j)] = result

    if p.listed:
        list_nonzero(s, p.layer + 1, s.activations[p.first : p.first + sums.size])
    if p.tally != Tally.NONE:
        s.counters[Counter.SATURATED_WEIGHTS.value + p.tally] += clipped

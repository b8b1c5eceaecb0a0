"""What the MAC arrays and the update unit do to a matrix.

``rows`` lists the rows to work on and ``values`` their inputs.

Numba widens integer arithmetic to 64 bits. A cast to ``int32`` marks a value known to fit, which
doubles the width of the vector code. Before a shift that is not enough, so NumPy's functions,
which keep their operands' width, stand in for the operators.
"""

import numpy as np
from numba import njit
from numpy import int32
from numpy.typing import NDArray

from unfading.rtl import formats as fmt

from .arithmetic import Int
from .state import Integers, Rows, Words, internal

STEP_NOISE = (1 << fmt.STEP_SHIFT) - 1
INTEGRAL_NOISE = (1 << fmt.INTEGRAL_SHIFT) - 1


@njit
def forward(weights: Words, rows: Rows, values: Words, sums: Integers) -> None:
    """``sums[:] = values @ weights[rows]``"""
    columns = weights.shape[1]
    sums[:columns] = 0
    partial = np.empty(columns, int32)
    start = 0
    while start < len(rows):
        # While the inputs' magnitudes add up to less than 2**16, 32 bits hold any sum.
        stop, total = start, np.int64(0)
        while stop < len(rows) and total + abs(np.int64(values[stop])) < 1 << 16:
            total += abs(np.int64(values[stop]))
            stop += 1
        _short_sums(weights, rows[start:stop], values[start:stop], partial)
        for j in range(columns):
            sums[j] += partial[j]
        start = stop


@internal
def _short_sums(weights: Words, rows: Rows, x: Words, sums: NDArray[int32]) -> None:
    sums[:] = 0
    grouped = len(rows) // 4 * 4
    for n in range(0, grouped, 4):  # Four rows for each load and store of the sums.
        w0, w1 = weights[rows[n]], weights[rows[n + 1]]
        w2, w3 = weights[rows[n + 2]], weights[rows[n + 3]]
        x0, x1, x2, x3 = x[n], x[n + 1], x[n + 2], x[n + 3]
        for j in range(len(sums)):
            sums[j] += x0 * w0[j] + x1 * w1[j] + x2 * w2[j] + x3 * w3[j]
    for n in range(grouped, len(rows)):
        w0, x0 = weights[rows[n]], x[n]
        for j in range(len(sums)):
            sums[j] += x0 * w0[j]


@njit
def backward(weights: Words, rows: Rows, deltas: Words, sums: Integers) -> None:
    """``sums[:] = weights[rows] @ deltas``"""
    magnitude = np.int64(0)
    for delta in deltas:
        magnitude += abs(np.int64(delta))
    for n, row in enumerate(rows):
        w = weights[row]
        if magnitude < 1 << 16:
            short = int32(0)
            for j in range(len(w)):
                short = int32(short + w[j] * deltas[j])
            sums[n] = short
        else:
            total = 0
            for j in range(len(w)):
                total += w[j] * deltas[j]
            sums[n] = total


@njit(inline="always")
def _rounded(left: int, right: Int, noise: int, shift: int) -> int32:
    """``(left * right + noise) >> shift``"""
    product = np.multiply(int32(left), int32(right))
    return np.right_shift(np.add(product, int32(noise)), int32(shift))


@njit(inline="always")
def _descend(weight: int, left: int, right: Int, noise: int) -> tuple[int32, int32]:
    """The weight less a stochastically rounded product, and whether that saturated."""
    moved = np.subtract(int32(weight), _rounded(left, right, noise, fmt.STEP_SHIFT))
    kept = min(max(moved, int32(fmt.WORD_MIN)), int32(fmt.WORD_MAX))
    return kept, int32(kept != moved)


@njit
def outer(weights: Words, rows: Rows, steps: Words, deltas: Words, noise: Integers) -> int:
    """``weights[rows] -= round(steps x deltas)``. Returns how many weights saturated."""
    saturated = int32(0)
    for n, row in enumerate(rows):
        w, step, row_noise = weights[row], steps[n], noise[n] & STEP_NOISE
        if step:
            for j in range(len(w)):
                w[j], clipped = _descend(w[j], step, deltas[j], row_noise)
                saturated = int32(saturated + clipped)
    return int(saturated)


@njit
def pull(weights: Words, stiffness: Words, anchors: Words, noise: Integers) -> int:
    """``weights -= round(stiffness * (weights - anchors))``. Returns how many saturated."""
    saturated = int32(0)
    for row in range(len(weights)):
        w, k, anchor, row_noise = (
            weights[row],
            stiffness[row],
            anchors[row],
            noise[row] & STEP_NOISE,
        )
        for j in range(len(w)):
            drift = min(max(int32(w[j] - anchor[j]), int32(fmt.WORD_MIN)), int32(fmt.WORD_MAX))
            w[j], clipped = _descend(w[j], k[j], drift, row_noise)
            saturated = int32(saturated + clipped)
    return int(saturated)


@njit
def integrate(
    low: Words, high: Words, rows: Rows, steps: Words, deltas: Words, noise: Integers
) -> None:
    """``integrals[rows] += round(steps x deltas)``, unsigned. The high word stops at its top."""
    for n, row in enumerate(rows):
        lows, highs, step, row_noise = low[row], high[row], steps[n], noise[n] & INTEGRAL_NOISE
        if step:
            for j in range(len(lows)):
                growth = _rounded(step, deltas[j], row_noise, fmt.INTEGRAL_SHIFT)
                total = np.add(int32(np.uint16(lows[j])), growth)
                lows[j] = total
                carried = np.add(int32(np.uint16(highs[j])), np.right_shift(total, int32(16)))
                highs[j] = min(carried, int32(0xFFFF))

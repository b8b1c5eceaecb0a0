"""Floating-point work that gives the same bits on every machine, as BLAS and ``exp`` do not.

Each sum has a fixed order, and each step is one operation that IEEE 754 defines exactly.
"""

import numpy as np
from numpy.typing import NDArray

from unfading.sim.jit import cached_njit

type Floats = NDArray[np.float64]

_LN2, _SERIES_TERMS, _LEAST_EXPONENT = 0.6931471805599453, 9, -700


def exp(x: Floats) -> Floats:
    """To ten digits, for ``x`` up to 0."""
    x = np.maximum(x, _LEAST_EXPONENT)
    twos = np.rint(x / _LN2)
    rest, series = x - twos * _LN2, np.ones_like(x)
    for term in range(_SERIES_TERMS, 0, -1):
        series *= rest
        series *= 1 / term
        series += 1
    return np.ldexp(series, twos.astype(np.int32))


def softmax(logits: Floats) -> Floats:
    """Of each row."""
    odds = exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def whole_product(left: np.ndarray, right: np.ndarray) -> Floats:
    """``left @ right`` for whole numbers whose sums stay under 2**53, which BLAS cannot round."""
    return np.asarray(left, np.float64) @ np.asarray(right, np.float64)


def product(left: Floats, right: Floats) -> Floats:
    """``left @ right`` for any matrices."""
    return _product(np.array(left, np.float64, order="C"), np.array(right, np.float64, order="C"))


def solve(matrix: Floats, right: Floats) -> Floats:
    """``x`` in ``matrix @ x = right``, for a positive definite matrix or a stack of them."""
    both = np.concatenate([matrix, right], axis=-1, dtype=np.float64)
    both = np.ascontiguousarray(both).reshape(-1, *both.shape[-2:])
    _eliminate(both)
    return both[..., matrix.shape[-1] :].reshape(right.shape)


@cached_njit
def _product(left: Floats, right: Floats) -> Floats:
    result = np.zeros((left.shape[0], right.shape[1]))
    for row in range(left.shape[0]):
        for inner in range(left.shape[1]):
            factor = left[row, inner]
            for column in range(right.shape[1]):
                result[row, column] += factor * right[inner, column]
    return result


@cached_njit
def _eliminate(systems: Floats) -> None:
    """Gauss's elimination on each upper triangle, which leaves the solutions to the right of it."""
    size = systems.shape[1]
    for system in systems:
        for row in range(size):
            rest = system[row, row:]
            for above in range(row):
                factor, pivots = system[above, row] / system[above, above], system[above, row:]
                for column in range(len(rest)):
                    rest[column] -= factor * pivots[column]
        for row in range(size - 1, -1, -1):
            solution = system[row, size:]
            for below in range(row + 1, size):
                factor, solved = system[row, below], system[below, size:]
                for column in range(len(solution)):
                    solution[column] -= factor * solved[column]
            for column in range(len(solution)):
                solution[column] /= system[row, row]

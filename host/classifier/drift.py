"""Notices that known classes have moved, and makes their new samples count for more."""

import numpy as np
from numpy.typing import NDArray

from ..datasets.summary import some
from ..grouping import members
from ..learning.samples import Indices, Inputs
from ..portable import Floats, whole_product
from .examples import Examples, in_steps

#: A class is compared by at most this many samples of each lot.
_COMPARED = 200
#: Means have moved if that is this many deviations beyond chance, and if the square of the way is
#: at least this share of a class's variance.
_SURE, _LEAST_WAY = 4, 0.1
#: New samples then weigh this many times as much as the class's earlier ones, in so many repeats.
_WEIGHT, _MOST_REPEATS = 2, 40


def has_drifted(kept: Inputs, kept_y: Indices, codes: Inputs, y: Indices, units: Floats) -> bool:
    """Whether the means of the known classes among new samples have moved.

    One test of them all needs few samples, however many features there are (Bai and Saranadasa,
    1996).
    """
    before, now = dict(members(kept_y)), dict(members(y))
    pairs = [
        (kept[some(before[label], _COMPARED)], codes[some(now[label], _COMPARED)])
        for label in sorted(before.keys() & now.keys())
        if len(before[label]) > 2 and len(now[label]) > 1
    ]
    if not pairs:
        return False
    lots = [each for pair in pairs for each in pair]
    labels = np.arange(len(pairs)).repeat([len(old) + len(new) for old, new in pairs])
    scale = Examples(np.vstack(lots), labels, np.ones_like(labels), units).scale
    excess, chance, variance = np.sum([_compared(*pair, scale) for pair in pairs], axis=0)
    return bool(excess > max(_SURE * np.sqrt(chance), _LEAST_WAY * variance))


def repeats(kept_y: Indices, y: Indices) -> NDArray[np.int64]:
    """How many times each new sample then counts."""
    before = np.bincount(kept_y, minlength=y.max() + 1)[y]
    return (_WEIGHT * before // np.bincount(y)[y]).clip(1, _MOST_REPEATS)


def _compared(old: Inputs, new: Inputs, scale: Floats) -> tuple[float, float, float]:
    """How much farther apart the means lie than expected; the variance of that by chance; and what
    it would be if they were one deviation apart in every feature."""
    middles = old.mean(axis=0), new.mean(axis=0)
    rows = np.vstack([in_steps(old, middles[0], scale), in_steps(new, middles[1], scale)])
    gram, freedom = whole_product(rows, rows.T), len(rows) - 2
    trace, weight = np.trace(gram) / freedom, len(old) * len(new) / len(rows)
    squares = (np.square(gram).sum() - freedom * trace * trace) / (freedom + 2) / (freedom - 1)
    apart = np.square(in_steps(middles[1], middles[0], scale)).sum()
    squares = max(squares, trace * trace / len(scale))
    return weight * apart - trace, 2 * (1 + 1 / freedom) * squares, weight * trace

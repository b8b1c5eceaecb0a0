"""Tells from their values alone which windows overlap, as a method's exemplars may."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..seeding import generator
from .raw_data import SPAN

#: Fewer steps than this may be the same by chance.
_LEAST_OVERLAP = 3


def found_spans(codes: NDArray[np.integer], channels: int) -> np.ndarray:
    """A ``SPAN`` for each of these rows of whole numbers. Windows of which each goes on from the
    one before count as one recording."""
    series = codes.reshape(len(codes), -1, channels)
    count, length = series.shape[:2]
    following = _following(series)
    spans, placed = np.zeros(count, SPAN), np.zeros(count, bool)
    followers = np.isin(np.arange(count), [row for row, _ in following.values()])
    step = 0
    for first in np.argsort(followers, kind="stable").tolist():  # The rest go round in circles.
        row = first
        while not placed[row]:
            spans[row], placed[row] = (first, step, step + length), True
            row, hop = following.get(row, (row, length))
            step += length if placed[row] else hop
    return spans


def _following(series: NDArray[np.integer]) -> dict[int, tuple[int, int]]:
    """For each window that another goes on from, the nearest such, and how many steps later."""
    count, length, channels = series.shape
    if length <= _LEAST_OVERLAP:
        return {}
    weights = generator(0, "overlaps").randint(1 << 62, size=channels + _LEAST_OVERLAP, dtype="i8")
    # A number for each step, and one for the few steps from each on.
    steps = series @ weights[:channels]
    runs = sliding_window_view(steps, _LEAST_OVERLAP, axis=1) @ weights[channels:]
    order = np.argsort(runs[:, 0], kind="stable")
    openings = runs[order, 0]

    found: dict[int, tuple[int, int]] = {}
    waiting = np.arange(count)
    for hop in range(1, runs.shape[1]):
        others = order[openings.searchsorted(runs[waiting, hop]).clip(max=count - 1)]
        may = np.flatnonzero((runs[others, 0] == runs[waiting, hop]) & (others != waiting))
        shared = steps[waiting[may], hop:]
        # A sensor at rest gives the same values at any time.
        varies = (shared != shared[:, :1]).any(axis=1)
        sure = may[varies & (shared == steps[others[may], :-hop]).all(axis=1)]
        found |= {int(waiting[at]): (int(others[at]), hop) for at in sure}
        waiting = np.delete(waiting, sure)
    return found

"""Holds out samples of series, so that no step is both learned from and tested on."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..grouping import members, rank_within

type Mask = NDArray[np.bool_]


def are_windows(spans: np.ndarray | None) -> bool:
    """Whether any recording gave several samples."""
    return spans is not None and len(np.unique_values(spans["recording"])) < len(spans)


def held_out_windows(
    spans: np.ndarray, y: NDArray[np.int64], fraction: float, random: np.random.RandomState
) -> Mask:
    """About this fraction of each class: whole recordings where they come near enough to it, and
    otherwise also the end of one. Neighbouring windows are too alike to be drawn one by one."""
    held = np.zeros(len(y), bool)
    turns = random.permutation(spans["recording"].max() + 1)[spans["recording"]]
    for _, rows in members(y):
        rows = rows[np.lexsort((spans["first"][rows], turns[rows]))]
        share = max(round(len(rows) * fraction), 1)
        wholes = len(rows) - 1 - np.flatnonzero(np.diff(turns[rows]))
        if len(near := wholes[(share <= 2 * wholes) & (wholes <= 2 * share)]):
            share = near[np.abs(near - share).argmin()]
        kept, last = np.split(rows, [max(len(rows) - share, 1)])
        # A class of which nothing would be left is not tested.
        held[last] = not overlapping(spans[kept], spans[last]).all()
    return held


def learnable(spans: np.ndarray | None, held: Mask) -> Mask:
    """The samples that may be learned from where those ``held`` out are tested on."""
    return ~held if spans is None else ~held & ~overlapping(spans, spans[held])


def overlapping(spans: np.ndarray, others: np.ndarray) -> Mask:
    """Which of ``spans`` share a step with any of the ``others``."""
    begun = np.sort(others["first"]).searchsorted(spans["end"])
    return begun > np.sort(others["end"]).searchsorted(spans["first"], "right")


def window_folds(
    spans: np.ndarray, y: NDArray[np.int64], folds: int, random: np.random.RandomState
) -> Iterator[tuple[Mask, Mask]]:
    """For each fold, the windows to learn from and those to test on, which are neighbours."""
    turns = random.permutation(spans["recording"].max() + 1)[spans["recording"]]
    ranks = rank_within(y, np.argsort(np.lexsort((spans["first"], turns))))
    numbers = ranks * folds // np.bincount(y)[y]
    for number in range(folds):
        held = numbers == number
        held &= np.isin(y, y[learnable(spans, held)])
        if held.any():
            yield learnable(spans, held), held

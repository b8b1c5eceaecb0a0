"""What is known of each class's features, in their own units, without keeping any sample."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..grouping import members

type Floats = NDArray[np.float64]
#: The least and the greatest value of each feature.
type Bounds = tuple[Floats, Floats]

#: Fewer samples than this show neither how a class is spread nor which of them is the odd one.
FEWEST = 5
_VALUES_AT_ONCE = 1 << 20
#: Bytes are bounded, so this many of a class tell enough about it.
_BYTE_ROWS = 256


@dataclass(frozen=True)
class Summary:
    """Each array has a row for each class, and all but ``count`` a column for each feature."""

    count: NDArray[np.int64]
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats

    @classmethod
    def blank(cls, classes: int, features: int) -> Self:
        """That of no samples."""
        starts = (np.full((classes, features), each) for each in (0.0, 0.0, np.inf, -np.inf))
        return cls(np.zeros(classes, np.int64), *starts)

    @classmethod
    def of(
        cls,
        x: np.ndarray,
        y: NDArray[np.int64],
        classes: int,
        bounds: Bounds | None = None,
        *,
        roughly: bool = False,
    ) -> Self:
        """That of the rows ``x``, held within ``bounds``. ``roughly`` looks at only some."""
        summary = cls.blank(classes, x.shape[1])
        for label, rows in members(y):
            summary.count[label] = len(rows)
            total = Summary.blank(1, x.shape[1])
            for _, part in parts(x, some(rows, _BYTE_ROWS) if roughly else rows):
                part = part.clip(*bounds) if bounds else part
                mean = part.mean(axis=0)
                variance = np.square(part - mean).mean(axis=0)
                figures = np.array([mean, variance, part.min(axis=0), part.max(axis=0)])
                total += cls(np.array([len(part)]), *figures[:, None])
            for name in "mean", "variance", "low", "high":
                getattr(summary, name)[label] = getattr(total, name)[0]
        return summary

    def __add__(self, later: Summary) -> Summary:
        """That of both sets of samples. The later may have more classes."""
        blank = Summary.blank(len(later.count) - len(self.count), self.mean.shape[1])
        pairs = zip(vars(self).values(), vars(blank).values(), vars(later).values(), strict=True)
        return _merged(*(np.stack([np.concatenate([a, more]), b]) for a, more, b in pairs))

    def without(self, labels: NDArray[np.integer]) -> Summary:
        """As if no sample of these classes had been seen."""
        kept = Summary(*(each.copy() for each in vars(self).values()))
        for name, blank in vars(Summary.blank(1, self.mean.shape[1])).items():
            getattr(kept, name)[labels] = blank[0]
        return kept

    def overall(self) -> Summary:
        """As if there were no classes, and so with no rows."""
        return _merged(*vars(self).values())

    def alike(self) -> Summary:
        """As if all the features were one."""
        count, *figures = vars(self).values()
        counts = np.broadcast_to(count, figures[0].T.shape)
        return replace(_merged(counts, *(each.T[..., None] for each in figures)), count=count)

    def repeated(self, steps: int, count: NDArray[np.int64]) -> Summary:
        """From that of the channels, that of ``count`` series of so many steps."""
        _, *figures = vars(self).values()
        return Summary(count, *(np.tile(each, steps) for each in figures))

    def of_channels(self, channels: int) -> Summary:
        """The reverse."""
        count, *figures = vars(self).values()
        return Summary(count, *(each[:, :channels] for each in figures))

    def quiet_core(self) -> Summary:
        """Like ``overall``, but each feature is of the classes that need it finest: the half that
        lie nearest to its middle, or the two that vary least if those lie closer together."""
        count, *figures = (each[self.count >= FEWEST] for each in vars(self).values())
        if not len(count):
            return self.overall()

        def first(ranking: Floats, classes: int) -> list[Floats]:
            chosen = np.argsort(ranking, axis=0, kind="stable")[:classes]
            taken = (np.take_along_axis(each, chosen, 0)[..., None] for each in figures)
            _, *merged = vars(_merged(count[chosen], *taken)).values()
            return [each[:, 0] for each in merged]

        mean, variance, *_ = figures
        half = first(variance + np.square(mean - np.median(mean, axis=0)), (len(count) + 1) // 2)
        pair = first(variance, 2)
        closer = (pair[1] < half[1]) & (pair[2] < pair[3])
        return Summary(count.sum(), *np.where(closer, pair, half))


def _merged(count: NDArray[np.int64], mean: Floats, variance: Floats, *bounds: Floats) -> Summary:
    """Over the first axis."""
    total, (low, high) = count.sum(axis=0), bounds
    shares = (count / np.maximum(total, 1))[..., None]
    middle = (shares * mean).sum(axis=0)
    scatter = (shares * (variance + np.square(mean - middle))).sum(axis=0)
    return Summary(total, middle, scatter, low.min(axis=0), high.max(axis=0))


def some(rows: NDArray[np.intp], most: int = 1000) -> NDArray[np.intp]:
    """At most so many, evenly spaced."""
    return rows[np.arange(min(len(rows), most)) * len(rows) // min(len(rows), most)]


def parts(
    x: np.ndarray, rows: NDArray[np.intp] | None = None
) -> Iterator[tuple[slice | NDArray[np.intp], Floats]]:
    """The rows as floats, few enough at a time to copy, and where each lot lies in ``x``."""
    step = max(_VALUES_AT_ONCE // x.shape[1], 1)
    for start in range(0, len(x) if rows is None else len(rows), step):
        lot = slice(start, start + step) if rows is None else rows[start : start + step]
        # Their order in memory is fixed, because it decides how sums round.
        yield lot, np.ascontiguousarray(x[lot], np.float64)

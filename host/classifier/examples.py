"""The samples that heads are made from and tested on, and how their features are compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..datasets.summary import some
from ..grouping import members
from ..learning.samples import Indices, Inputs
from ..methods.discriminant import MOST_STEPS, STEPS
from ..portable import Floats

#: Features are taken to share a unit if their median range is this share of nearly the widest.
_ALIKE = 0.4
#: A feature's variance within classes is raised by this many times the mean of all features' where
#: they share a unit, and otherwise by this share of its own overall variance.
_COMMON_FLOOR, _OWN_FLOOR = 2, 1 / 20


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of codes with their outputs, class after class."""

    codes: Inputs
    y: NDArray[np.int64]
    #: How many times each counts.
    weights: NDArray[np.int64]
    #: What a step of each feature's code is worth in the user's own units.
    units: Floats

    @classmethod
    def of(cls, codes: Inputs, y: Indices, units: Floats, *, merged: bool = False) -> Self:
        """In an order that does not depend on the one given. Equal ones may be ``merged``."""
        rows = np.ascontiguousarray(np.column_stack([y, codes]), ">i2")
        _, first, counts = np.unique(
            rows.view(f"S{rows.shape[1] * 2}")[:, 0], return_index=True, return_counts=True
        )
        chosen = first if merged else first.repeat(counts)
        weights = counts if merged else np.ones(len(chosen), np.int64)
        return cls(codes[chosen], y[chosen].astype(np.int64), weights, units)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows], y=self.y[rows], weights=self.weights[rows])

    def at_most(self, count: int) -> Self:
        """About so many, in equal shares a class."""
        if len(self) <= count:
            return self
        share = max(count // len(self.labels), 2)
        return self[np.concatenate([some(rows, share) for _, rows in members(self.y)])]

    def seen_as(self, features: Inputs) -> Self:
        """The same samples, as a layer of the network gives them."""
        return replace(self, codes=features, units=np.ones(features.shape[1]))

    @cached_property
    def labels(self) -> NDArray[np.int64]:
        """The outputs that have samples."""
        return np.unique(self.y)

    @cached_property
    def means(self) -> Floats:
        """A row for each of those."""
        weights = [(rows, self.weights[rows, None]) for _, rows in members(self.y)]
        return np.array([(self.codes[at] * w).sum(axis=0) / w.sum() for at, w in weights])

    @property
    def residuals(self) -> Floats:
        """Each sample less its class's mean."""
        return self.codes - self.means[self.labels.searchsorted(self.y)]

    @cached_property
    def variances(self) -> tuple[Floats, Floats]:
        """Each feature's, within the classes and overall."""
        within = np.square(self.residuals).mean(axis=0)
        return within, within + self.means.var(axis=0)

    @cached_property
    def scale(self) -> Floats:
        """What to divide each feature by, so that distances say how alike two samples are.

        Where features share a unit, as pixels do, one that hardly varies is not made to matter.
        """
        within, overall = self.variances
        ranges = (self.codes.max(axis=0).astype(np.float64) - self.codes.min(axis=0)) * self.units
        varied = np.sort(ranges[ranges > 0])
        if len(varied) and varied[len(varied) // 2] >= _ALIKE * varied[len(varied) * 19 // 20]:
            squares = np.square(self.units)
            common = ((within if within.any() else overall) * squares).mean()
            return np.sqrt(within + _COMMON_FLOOR * common / squares + 1)
        # One that has not varied yet gets the scaling's own guess.
        return np.where(overall > 0, np.sqrt(within + _OWN_FLOOR * overall + 1), STEPS)


def in_steps(codes: Inputs | Floats, centre: Floats, scale: Floats) -> Floats:
    """Scaled, as whole numbers whose products sum exactly."""
    return np.rint((codes - centre) * (STEPS / scale)).clip(-MOST_STEPS // 2, MOST_STEPS // 2)

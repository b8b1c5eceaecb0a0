"""How much a sample is like those of some known class.

The distance to the nearest sample misses that a class varies more in some directions than in
others, and a Mahalanobis distance misses that it may be curved or in clumps. This takes the
distance to a flat patch through a class's nearest samples (Vincent and Bengio, 2001), which sees
both. It counts for more where a second class is nearly as near.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..grouping import members
from ..learning.samples import Inputs
from ..methods.discriminant import STEPS
from ..portable import Floats, solve, whole_product
from .examples import Examples, in_steps

#: A patch goes through this many samples, in each of so many classes that have the nearest ones.
_NEIGHBOURS, _CLASSES = 10, 3
_MOST_SAMPLES, _VALUES_AT_ONCE = 4000, 1 << 22


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Samples to compare with, and what to divide each feature by."""

    codes: Inputs
    y: NDArray[np.int64]
    scale: Floats

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """With these samples."""
        examples = examples.at_most(_MOST_SAMPLES)
        # Samples lie nearer to their own mean than to the true one, the more so the fewer they are.
        freedom = max(len(examples) - len(examples.labels), 1) / len(examples)
        return cls(examples.codes, examples.y, examples.scale / np.sqrt(freedom))

    def scores(self, codes: Inputs) -> Floats:
        """0 for a sample that lies among known ones, and lower the stranger it is."""
        centre = self.codes.mean(axis=0)
        known = in_steps(self.codes, centre, self.scale)
        step = max(_VALUES_AT_ONCE // max(len(known), _NEIGHBOURS * len(centre)), 1)
        lots = (codes[start : start + step] for start in range(0, len(codes), step))
        patches = [self._patches(in_steps(lot, centre, self.scale), known) for lot in lots]
        nearest = np.sort(np.concatenate(patches), axis=1) + 1
        ratio = nearest[:, 0] / nearest[:, :2][:, -1]
        return -np.sqrt(nearest[:, 0] / len(centre) * np.sqrt(ratio)) / STEPS

    def _patches(self, rows: Floats, known: Floats) -> Floats:
        """For each row and class, the squared distance to a patch; infinite for far classes."""
        distances = np.square(known).sum(axis=1) - 2 * whole_product(rows, known.T)
        classes = [at for _, at in members(self.y)]
        closest = np.column_stack([distances[:, at].min(axis=1) for at in classes])
        near = np.argsort(closest, axis=1, kind="stable")[:, :_CLASSES]
        patches = np.full(closest.shape, np.inf)
        for place, at in enumerate(classes):
            asked = np.flatnonzero((near == place).any(axis=1))
            order = np.argsort(distances[np.ix_(asked, at)], axis=1, kind="stable")
            offsets = known[at[order[:, :_NEIGHBOURS]]] - rows[asked, None]
            patches[asked, place] = _to_patch(whole_product(offsets, offsets.mT))
        return patches


def _to_patch(gram: Floats) -> Floats:
    """The least squared length of a mix of vectors, plus a cost for mixing them unevenly."""
    count = gram.shape[1]
    spread = np.trace(gram, axis1=1, axis2=2) / count - gram.sum(axis=(1, 2)) / count**2
    ridge = spread + 1 + 1e-9 * gram[:, 0, 0]
    mix = solve(gram + ridge[:, None, None] * np.eye(count), np.ones((len(gram), count, 1)))
    return (1 / mix.sum(axis=(1, 2)) - ridge / count).clip(min=0)

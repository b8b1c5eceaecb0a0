"""Samples that are never learned from, so that a learner with plenty can be tested on them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..datasets.overlaps import found_spans
from ..datasets.raw_data import is_series
from ..datasets.splits import are_windows
from ..datasets.summary import Summary, some
from ..grouping import members
from ..learning.learner import Learner
from ..learning.samples import Indices, Inputs

#: A class with the first number of samples spares one in twenty, up to the third. The second is
#: enough once the method keeps under half of all that it is given.
_PLENTY, _MANY, _MOST = 2000, 200, 100
#: They can stand for the learner if every class has this many.
_ENOUGH = 10
#: So many series show whether they overlap.
_LOOKED_AT = 4000


@dataclass
class HeldOut:
    """Their codes and their outputs."""

    codes: Inputs
    y: NDArray[np.int64]

    @classmethod
    def none(cls, learner: Learner) -> Self:
        """As at first."""
        return cls(np.zeros((0, learner.network.inputs), np.uint8), np.zeros(0, np.int64))

    def take(self, learner: Learner, seen: Summary, inputs: np.ndarray, y: Indices) -> Indices:
        """Keep what a lesson can spare, and return those rows."""
        extra: dict[str, Any] = learner.settings.model_extra or {}
        least = _MANY if seen.count.sum() > 2 * extra["exemplars"] else _PLENTY
        wanted = np.where(seen.count >= least, np.minimum(seen.count // 20, _MOST), 0)
        wanted -= np.bincount(self.y, minlength=len(wanted))
        counts = ((rows, min(wanted[label], len(rows) // 8)) for label, rows in members(y))
        taken = np.concatenate([y[:0], *(some(rows, n) for rows, n in counts if n > 0)])
        if len(taken) and is_series(learner.shape):  # Windows that overlap are cross-validated.
            spans = found_spans(learner.encode(inputs[:_LOOKED_AT]), learner.shape[1])
            taken = taken[:0] if are_windows(spans) else taken
        if len(taken):
            self.codes = np.concatenate([self.codes, learner.encode(inputs[taken])])
            self.y = np.concatenate([self.y, y[taken]])
        return taken

    def forget(self, labels: Indices) -> None:
        """Drop the samples of these classes."""
        kept = ~np.isin(self.y, labels)
        self.codes, self.y = self.codes[kept], self.y[kept]

    def cover(self, classes: int) -> bool:
        """Whether there are enough to test the learner on."""
        return bool(np.bincount(self.y, minlength=classes).min() >= _ENOUGH)

"""Notices a task that has ruined what a learner knew, before that is saved.

Skill is the share of the way from guessing to always being right.
"""

import warnings

import numpy as np
from numpy.typing import NDArray

from ..datasets.labels import numbered
from ..datasets.raw_data import RawData
from ..datasets.summary import Floats, some
from ..errors import LearningWarning
from ..grouping import members
from ..learning.samples import Indices, Inputs
from .adaptive import AdaptiveLearner
from .heads import own_head

#: At most this many samples are asked about, and fewer than so many prove nothing.
_ASKED, _ENOUGH = 500, 20
#: A learner with the first skill is ruined if less than the second share of it is left.
_LEAST_SKILL, _LEAST_LEFT = 0.3, 0.7
#: A class is contradicted when less than this share of its new samples are recognised. A learner
#: with so much skill is then ruined if the classes that they were taken for lose the last figure.
_CONTRADICTED, _GOOD_SKILL, _MOST_LOST = 0.4, 0.5, 0.1
#: Classes have been swapped when this share of each is taken for another.
_SWAPPED = 0.7


def contradictions(adaptive: AdaptiveLearner, data: RawData) -> dict[int, Floats]:
    """For each known class that the learner fails on in ``data``, where its samples go instead."""
    description, classes = adaptive.description, len(adaptive.description.labels)
    known = np.flatnonzero(np.isin(data.labels(), description.labels))
    y = numbered(data.labels()[known], description.labels)
    asked = [(label, known[some(rows, _ASKED // 5)]) for label, rows in members(y)]
    asked = [(label, rows) for label, rows in asked if len(rows) >= _ENOUGH]
    if not asked:
        return {}
    with warnings.catch_warnings(action="ignore", category=LearningWarning):
        inputs = description.scaling.apply(data.rows(np.concatenate([rows for _, rows in asked])))
    answers = _answers(adaptive, adaptive.learner.encode(inputs), classes)
    each = np.split(answers, np.cumsum([len(rows) for _, rows in asked])[:-1])
    shares = {
        label: np.bincount(lot, minlength=classes) / len(lot)
        for (label, _), lot in zip(asked, each, strict=True)
    }
    return {
        label: np.where(np.arange(classes) == label, 0, row)
        for label, row in shares.items()
        if row[label] < _CONTRADICTED
    }


class Baseline:
    """How well a learner tells its classes apart, before it learns what it is ``mistaken`` on."""

    def __init__(self, adaptive: AdaptiveLearner, mistaken: dict[int, Floats]) -> None:
        learner, self._mistaken = adaptive.learner, mistaken
        self._classes, remembered = learner.network.outputs, learner.remembered()
        self._was_sound = self._classes > 1 and not learner.diagnoses
        self._remembers, self._skill = remembered is not None, 0.0
        if remembered is None or len(remembered[1]) < _ENOUGH or self._classes < 2:
            return
        rows = some(np.argsort(remembered[1], kind="stable"), _ASKED)
        codes, self._y = remembered[0][rows], remembered[1][rows]
        # In the user's units, as the scaling may change.
        self._x = adaptive.description.scaling.features(codes)
        self._before = self._recalls(_answers(adaptive, codes, self._classes))
        # It may only have learned them by heart, which each one's nearest neighbour has not.
        neighbours = self._recalls(self._y[_nearest(codes)])
        self._skill = min(self._skill_of(self._before), self._skill_of(neighbours))

    def harm(self, adaptive: AdaptiveLearner) -> str | None:
        """What shows that the learner has been ruined since, if anything does."""
        if not self._remembers and self._was_sound:
            # A class that was merely forgotten is taken for one that is still recognised.
            rows = self._mistaken.values()
            if len({row.argmax() for row in rows if row.max() >= _SWAPPED} & {*self._mistaken}) > 1:
                return "it takes the samples of some labels for other classes, as if swapped"
            return "its training accuracy collapsed" if adaptive.learner.watch.collapsed else None
        if self._skill < _LEAST_SKILL:
            return None
        codes = adaptive.description.scaling.codes(self._x)
        after = self._recalls(_answers(adaptive, codes, self._classes))
        taken_for = sum(self._mistaken.values(), np.zeros(self._classes))
        lost = np.nansum((self._before - after) * taken_for) / max(taken_for.sum(), 1e-9)
        if self._skill_of(after) < _LEAST_LEFT * self._skill or (
            self._skill >= _GOOD_SKILL and lost > _MOST_LOST
        ):
            then, now = np.nanmean(self._before), np.nanmean(after)
            return f"its accuracy on earlier samples fell from {then:.0%} to {now:.0%}"
        return None

    def _recalls(self, answers: Indices) -> Floats:
        recalls = np.full(self._classes, np.nan)
        for label, rows in members(self._y):
            recalls[label] = np.mean(answers[rows] == label)
        return recalls

    def _skill_of(self, recalls: Floats) -> float:
        return float((np.nanmean(recalls) * self._classes - 1) / (self._classes - 1))


def _answers(adaptive: AdaptiveLearner, codes: Inputs, classes: int) -> NDArray[np.intp]:
    """Among the earlier classes alone: that new ones take some answers is no damage."""
    return (
        own_head(adaptive.learner)
        .frozen(adaptive.learner)
        .logits(codes)[:, :classes]
        .argmax(axis=1)
    )


def _nearest(codes: Inputs) -> NDArray[np.intp]:
    """Each row's nearest other row. The sums are whole and under 2**53, so none is rounded."""
    rows = codes.astype(np.float64)
    distances = np.square(rows).sum(axis=1) - 2 * rows @ rows.T
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1)

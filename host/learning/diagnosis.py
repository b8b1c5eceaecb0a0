"""Notices training that has gone wrong, and names the setting to change."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.device import Counts
from unfading.rtl import formats
from unfading.rtl.isa import Counter

from .method import Method
from .view import LearnerView

#: Accuracy is judged over this many training steps at a time.
WINDOW = 500
#: Skill is the share of the way from always guessing the commonest label to always being right.
LEAST_SKILL, LARGEST_FALL = 0.1, 0.3


class Watch:
    """Follows one task's training, by the predictions that the device makes before each update."""

    def __init__(self) -> None:
        self.steps = 0
        self._pending = np.empty((2, 0), np.int64)
        self._saturated = self._clipped_steps = self._windows = 0
        self._accuracy = self._skill = self._best_skill = 0.0

    def see(
        self, labels: NDArray[np.integer], predictions: NDArray[np.int64], counts: Counts
    ) -> None:
        """Take in a batch."""
        self.steps += len(labels)
        self._clipped_steps += counts[Counter.SATURATED_STEPS]
        self._saturated += counts[Counter.SATURATED_WEIGHTS]
        seen = np.hstack([self._pending, [labels, predictions]])
        whole = seen.shape[1] - seen.shape[1] % WINDOW
        self._pending = seen[:, whole:].copy()
        labels, predictions = seen[:, :whole].reshape(2, -1, WINDOW)
        guessing = np.array([np.bincount(window).max() for window in labels]) / WINDOW
        telling = guessing <= 0.75  # Otherwise a good learner is hard to tell from a guess.
        if telling.any():
            accuracy, guessing = (labels == predictions).mean(axis=1)[telling], guessing[telling]
            skill = (accuracy - guessing) / (1 - guessing)
            self._accuracy, self._skill = accuracy[-1], skill[-1]
            self._best_skill = max(self._best_skill, skill.max())
            self._windows += len(skill)

    @property
    def collapsed(self) -> bool:
        """Whether training accuracy is little better than guessing, or has fallen far."""
        # The first window holds the untrained start, so it alone proves nothing.
        return self._windows > 1 and self._skill < max(LEAST_SKILL, self._best_skill - LARGEST_FALL)

    def diagnose(self, learner: LearnerView, methods: Sequence[Method]) -> str | None:
        """What has gone wrong in the task so far and what to try, if anything has."""
        collapsed = self.collapsed
        symptoms = []
        if self._saturated:
            fullest = np.argmax([np.abs(codes, dtype=int).max() for codes in learner.codes()])
            limit = (formats.WORD_MAX + 1) / 2 ** learner.network.layers[fullest].weight_point
            symptoms.append(f"weights saturated at +-{limit:g} ({self._saturated:,} times)")
        if collapsed:
            symptoms.append(f"training accuracy collapsed to {self._accuracy:.0%}")
        if not symptoms:
            return None
        remedies = ", or ".join(self._remedies(learner, methods, collapsed))
        return f"In task {learner.task + 1}, {' and '.join(symptoms)}. Try {remedies}."

    def _remedies(
        self, learner: LearnerView, methods: Sequence[Method], collapsed: bool
    ) -> list[str]:
        settings = learner.settings
        offered = (method.remedy(learner, bool(self._saturated)) for method in methods)
        remedies = list(dict.fromkeys(filter(None, offered)))
        too_fast = self._best_skill >= LEAST_SKILL or self._saturated or self._clipped_steps
        remedies.append(f"{'a lower' if too_fast else 'another'} rate (now {settings.rate:g})")
        points = {layer.weight_point for layer in learner.network.layers}
        if not collapsed and points == {settings.weight_point} and settings.weight_point > 10:
            remedies.append(f"weight_point={settings.weight_point - 1} for twice the range")
        return remedies

"""Brings a lesson's samples to the device, in the form that costs least."""

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.device import Counts, SampleSet

from .augmentation import augmented, augments
from .samples import Indices, Inputs, Jobs, Rows
from .view import LearnerView


class Feed:
    """Images that are shifted or flipped differ at every step, and are sent each time. Other
    samples are kept by the device. If they recur, they go through the frozen layers only once, on
    the host, which changes no bit.
    """

    def __init__(self, learner: LearnerView, rows: Rows, permutation: Indices | None) -> None:
        self._learner, self._rows, self._from_cut = learner, rows, False
        if augments(learner):
            self._kept = None
        elif self._is_cheaper_from_cut():
            self._kept, self._from_cut = learner.device.keep(self._at_cut(rows.source)), True
        else:
            self._kept = learner.device.keep(rows.source, permutation)

    def train(self, batch: Indices, jobs: Jobs) -> tuple[NDArray[np.int64], Counts, Rows]:
        """The predictions and the counts of these rows' steps, and the inputs that they had."""
        learner, source, chosen = self._learner, self._rows.source, self._rows.chosen[batch]
        if (samples := self._kept) is None:
            source, chosen = augmented(learner, source[chosen]), np.arange(len(chosen))
            samples = SampleSet(learner.device, source)
        outcome = learner.deployment.run(samples, chosen, jobs, from_cut=self._from_cut)
        return *outcome, Rows(source, chosen, np.int16)

    def _is_cheaper_from_cut(self) -> bool:
        settings, graph = self._learner.settings, self._learner.network.graph
        steps = max(settings.epochs * len(self._rows), settings.most_steps)
        return graph.cut is not None and steps > len(self._rows.source) > 0

    def _at_cut(self, source: Inputs) -> Inputs:
        images, soft_targets = np.hsplit(source, [self._learner.network.inputs])
        return np.hstack([self._learner.frozen().at_cut(images), soft_targets])

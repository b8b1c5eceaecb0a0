"""Streaming linear discriminant analysis (Hayes and Kanan, 2020)."""

from dataclasses import replace
from typing import override

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Rule
from unfading.rtl.errors import UnfadingError

from ..grouping import members
from ..learning.method import Holds, Method
from ..learning.samples import Inputs, Jobs
from ..learning.view import LearnerView
from ..portable import product, whole_product
from .discriminant import from_scatter, output_codes

_MOST_FEATURES, _ROWS_AT_ONCE = 4096, 8192


class StreamingDiscriminant(Method):
    """Predicts by an output layer that it works out from running sums, and keeps no samples.

    The sums are of what the last layer is given. So that this keeps its meaning, any layers below
    learn only in the first call of ``learn``.
    """

    name, order = "lda", 80
    holds = {"counts": Holds.OTHER, "means": Holds.MEANS, "scatter": Holds.SCATTER}
    defaults = {"network": "mlp", "hidden": (), "epochs": 1}

    @override
    def start(self, learner: LearnerView) -> None:
        features = learner.network.shapes[-1][0] - 1
        if features > _MOST_FEATURES:
            narrower = "Give it a hidden layer, as in --hidden 400"
            raise UnfadingError(
                f"lda takes at most {_MOST_FEATURES:,} features, not {features:,}. "
                f"{'Use another method' if learner.settings.imports else narrower}."
            )
        if len(learner.network.shapes) > 1 and learner.settings.shrink:
            raise UnfadingError("lda needs its hidden layers to stay as they are. Set shrink=0.")
        self.state["counts"], self.state["means"] = np.zeros(0, np.int64), np.zeros((0, features))
        self.state["scatter"] = np.zeros((features, features))

    @override
    def rule(self, learner: LearnerView, rule: Rule) -> Rule:
        if not np.any(self.state.get("counts", 0)):
            return rule
        return replace(rule, rates=(0.0,) * (len(rule.rates) - 1) + rule.rates[-1:])

    @override
    def learned(self, learner: LearnerView, inputs: Inputs, jobs: Jobs) -> None:
        network = learner.frozen()
        for start in range(0, len(jobs), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            self._add(network.features(inputs[rows]), jobs["label"][rows], learner.network.outputs)

    @override
    def output_layer(self, learner: LearnerView) -> NDArray[np.int16] | None:
        counts, means = self._for_outputs(learner.network.outputs)
        if not (known := counts > 0).any():
            return None
        layer = from_scatter(counts[known], means[known], self.state["scatter"])
        return output_codes(layer, means[known], known, learner.network.head[-1].weight_point)

    @override
    def forget(self, learner: LearnerView, labels: NDArray[np.integer]) -> None:
        counts = self.state["counts"]
        kept = np.where(np.isin(np.arange(len(counts)), labels), 0, counts)
        # The classes' shares of the scatter are not known apart, so none of it can be trusted.
        self.state.update(counts=kept, scatter=np.zeros_like(self.state["scatter"]))

    def _for_outputs(self, outputs: int) -> tuple[np.ndarray, np.ndarray]:
        more = outputs - len(self.state["counts"])
        means = np.pad(self.state["means"], [(0, more), (0, 0)])
        return np.pad(self.state["counts"], (0, more)), means

    def _add(self, features: Inputs, labels: NDArray[np.integer], outputs: int) -> None:
        (counts, means), residuals = self._for_outputs(outputs), features.astype(np.float64)
        changes, weighted = [], []
        for label, rows in members(labels):
            mean, before = residuals[rows].mean(axis=0), counts[label]
            # Whole numbers multiply exactly. What rounding the mean adds is taken off again.
            residuals[rows] -= np.rint(mean)
            rounding, moved = mean - np.rint(mean), mean - means[label]
            counts[label] += len(rows)
            means[label] += moved * (len(rows) / counts[label])
            changes += [rounding, moved]
            weighted += [-len(rows) * rounding, moved * (len(rows) * before / counts[label])]
        scatter = whole_product(residuals.T, residuals)
        scatter += product(np.array(changes).T, np.array(weighted))
        self.state.update(counts=counts, means=means, scatter=self.state["scatter"] + scatter)

"""Synaptic intelligence (Zenke et al. 2017)."""

from dataclasses import replace
from typing import override

import numpy as np
from pydantic import Field

from unfading.firmware.network import Needs, Rule

from ..learning.frozen import path_integrals
from ..learning.method import Holds, Layers
from ..learning.samples import Jobs, Rows
from ..learning.view import LearnerView
from .importance import ImportanceMethod


class SynapticIntelligence(ImportanceMethod):
    """Importance is the fall in the loss that a weight brought about, over the square of how far
    it moved. A step of SGD brings ``rate * gradient ** 2``, which the device adds up.

    Zenke's importance is scaled by ``damping / (rate * steps)``. That makes it a mean squared
    gradient, as the Fisher information is, so one ``strength`` suits tasks of any length.
    """

    name, aliases, order = "si", ("ssa",), 20
    needs = Needs(penalties=True, integrals=True)
    holds = ImportanceMethod.holds | {"origin": Holds.WEIGHTS, "steps": Holds.OTHER}

    class Settings(ImportanceMethod.Settings):
        """How a weight's path becomes its importance."""

        damping: float = Field(0.1, ge=1e-12)
        """Added to the square of the distance that a weight moved (xi)."""

    settings: Settings

    @override
    def start(self, learner: LearnerView) -> None:
        self.state["steps"] = np.zeros((), np.int64)
        self.keep_layers("origin", learner.codes())

    @override
    def rule(self, learner: LearnerView, rule: Rule) -> Rule:
        return replace(rule, integral_rate=min(max(rule.rates) / max(learner.rates), 1))

    @override
    def observe(self, learner: LearnerView, inputs: Rows, jobs: Jobs) -> None:
        self.state["steps"] += len(jobs)

    @override
    def importance(self, learner: LearnerView) -> Layers:
        now, importance = learner.codes(), []
        ends = learner.weights(now), learner.weights(self.kept_layers("origin"))
        for region, weights, origin in zip(learner.memory.integrals, *ends, strict=True):
            fall = path_integrals(learner.device.read(region)) / max(int(self.state["steps"]), 1)
            learner.device.write(region, 0)
            distance = weights - origin
            importance.append(fall / (1 + distance * distance / self.settings.damping))
        self.state["steps"][...] = 0
        self.keep_layers("origin", now)
        return importance

"""Activation History (Park and Suh, Algorithm 3)."""

from dataclasses import replace
from typing import Literal, override

import numpy as np
from pydantic import Field

from unfading.firmware.network import Needs, Rule
from unfading.rtl import formats

from ..learning.method import Holds, Layers, Method
from ..learning.samples import Jobs, Rows
from ..learning.view import LearnerView

#: A filter's activity is a mean over this many samples.
_SAMPLES = 200


class ActivationHistory(Method):
    """Slows the weights into and out of the hidden neurons that earlier tasks used.

    In a network with no hidden layer it slows the filters, by how strongly they answer the task's
    latest samples.
    """

    name, aliases, order = "ah", ("esa", "ssa"), 40
    needs = Needs(biased_relus=True)
    holds = {
        "labels": Holds.OUTPUTS,
        "history": Holds.OTHER,
        "use": Holds.OTHER,
        "inputs": Holds.SAMPLES,
    }

    class Settings(Method.Settings):
        """How a neuron's history becomes its gate."""

        gating: Literal["graded", "threshold"] = "graded"
        """Slow each neuron by how much it has fired, or those whose history is over a half."""
        gate: float = Field(0.3, ge=0, le=1)
        """The factor on a neuron's updates after a task in which it always fired (r)."""

    settings: Settings

    @override
    def start(self, learner: LearnerView) -> None:
        labels, neurons = learner.memory.biased_relu.shape
        self.state["labels"] = np.zeros(labels, bool)
        if filters := _filters(learner):
            neurons = sum(filters)
            self.state["inputs"] = np.zeros((0, learner.network.inputs), np.int16)
        # From 0, no history could pass a half after one task, and task 1 would go unprotected.
        self.state["history"] = np.full(neurons, 0.5)
        self.state["use"] = np.zeros(neurons)

    @override
    def observe(self, learner: LearnerView, inputs: Rows, jobs: Jobs) -> None:
        self.state["labels"][jobs["label"]] = True
        if _filters(learner):
            latest = inputs[-_SAMPLES:][:, : learner.network.inputs]
            self.state["inputs"] = np.concatenate([self.state["inputs"], latest])[-_SAMPLES:]

    @override
    def consolidate(self, learner: LearnerView) -> None:
        labels = self.state["labels"]
        if labels.any():
            activity = self._of_filters(learner) if _filters(learner) else _fired(learner, labels)
            self.state["history"] = (self.state["history"] + activity) / 2
            self.state["use"] += activity
            labels[:] = False

    @override
    def rule(self, learner: LearnerView, rule: Rule) -> Rule:
        # Below hidden layers, which tell the tasks apart, each convolution is slowed whole.
        filtering = len(learner.network.kernels) if learner.network.hidden else 0
        gate = float(self._gate(np.array(learner.task > 0), np.array(learner.task)))
        slowed = tuple(rate * gate for rate in rule.rates[:filtering])
        return replace(rule, rates=slowed + rule.rates[filtering:])

    @override
    def gates(self, learner: LearnerView) -> Layers:
        regions, hidden = learner.memory.gates, self._gate(self.state["history"], self.state["use"])
        gates = [np.ones(region.shape) for region in regions]
        for layer, width in enumerate(learner.network.hidden, start=1):
            gates[layer][:width] = hidden[regions[layer].address :][:width]
        return gates

    @override
    def filter_gates(self, learner: LearnerView) -> Layers | None:
        if not (filters := _filters(learner)):
            return None
        gates = self._gate(self.state["history"], self.state["use"])
        return np.split(gates, np.cumsum(filters[:-1]))

    def _of_filters(self, learner: LearnerView) -> np.ndarray:
        """A filter fires somewhere in nearly every image, so this is the size of its outputs, as a
        share of the largest in its layer."""
        inputs, filters = self.state["inputs"], _filters(learner)
        self.state["inputs"] = inputs[:0].copy()
        outputs = learner.frozen().activations(inputs, slice(len(filters)))
        sizes = [
            np.abs(codes.reshape(-1, count), dtype=np.int32).sum(axis=0, dtype=np.int64)
            for codes, count in zip(outputs, filters, strict=True)
        ]
        return np.concatenate([each / each.max(initial=1) for each in sizes])

    def _gate(self, history: np.ndarray, use: np.ndarray) -> np.ndarray:
        gate = self.settings.gate
        if self.settings.gating == "threshold":
            return np.where(history > 0.5, gate, 1)
        # Each task adds to a neuron's inertia, 1 / gate, in step with how often it fired.
        return 1 / (1 + use * (1 - gate) / max(gate, 1e-9))


def _filters(learner: LearnerView) -> list[int]:
    """How many each convolution has, if it is the filters that have a history."""
    return [] if learner.network.hidden else [each.filters for each in learner.network.kernels]


def _fired(learner: LearnerView, labels: np.ndarray) -> np.ndarray:
    """How often each hidden neuron has lately fired for these labels."""
    codes = learner.device.read(learner.memory.biased_relu)[labels]
    return codes.sum(axis=0, dtype=np.int64) / (len(codes) << formats.BIASED_RELU_POINT)

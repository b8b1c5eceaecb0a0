"""What predicts: the trained network, or layers that the host works out from the kept samples.

Either way it is a network of 16-bit weights that the device runs.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Network
from unfading.rtl.formats import WORD_MAX

from ..learning.frozen import FrozenNetwork
from ..learning.learner import Learner
from ..learning.samples import Inputs
from ..methods.discriminant import (
    LARGEST_OUTPUT,
    deviations,
    from_residuals,
    output_codes,
    outputs,
)
from ..portable import Floats
from .examples import Examples
from .prototypes import prototype_layers

type Kind = Literal["network", "lda", "lda-hidden", "prototypes"]

#: These take the network's inputs, and stand in for all of it. The others have its hidden layers.
ON_INPUTS = ("lda", "prototypes")
#: The fraction bits of their weights.
WEIGHT_POINT = 12
#: A discriminant solves as many equations as there are samples or features, and at most these.
_MOST_EQUATIONS = 1024
#: The scale of a network's outputs is judged on this many samples.
_TYPICAL = 256


@dataclass(frozen=True)
class Head:
    """The codes of its layers, which are the last of the network that predicts."""

    kind: Kind
    layers: list[NDArray[np.int16]]

    def frozen(self, learner: Learner) -> FrozenNetwork:
        """The whole network that predicts, for the learner that this was made for."""
        if self.kind not in ON_INPUTS:
            below = learner.codes()
            return learner.frozen([*below[: len(below) - len(self.layers)], *self.layers])
        *hidden, classes = (layer.shape[1] for layer in self.layers)
        network = Network(learner.network.inputs, tuple(hidden), classes, WEIGHT_POINT)
        return FrozenNetwork(network, self.layers)


def own_head(learner: Learner) -> Head:
    """The network as its method leaves it."""
    layer = learner.output_layer()
    return Head("network", [] if layer is None else [layer])


def make_head(kind: Kind, learner: Learner, examples: Examples) -> Head:
    """One that is fitted to these samples, unless it is the learner's own."""
    if kind == "network":
        return own_head(learner)
    known = np.isin(np.arange(learner.network.outputs), examples.labels)
    if kind == "prototypes":
        return Head(kind, _prototype_codes(examples, known))
    point = WEIGHT_POINT
    if kind == "lda-hidden":
        examples = examples.seen_as(learner.frozen().features(examples.codes))
        point = learner.network.head[-1].weight_point
    if examples.codes.shape[1] > _MOST_EQUATIONS:
        examples = examples.at_most(_MOST_EQUATIONS)
    layer = from_residuals(examples.residuals, examples.means, deviations(*examples.variances))
    return Head(kind, [output_codes(layer, examples.means, known, point)])


def typical_lead(network: FrozenNetwork, examples: Examples) -> float:
    """The mean lead of the largest logit over the next. Confidence is learned in this unit, so
    that it carries over between networks whose logits differ in scale."""
    logits = np.sort(network.logits(examples.at_most(_TYPICAL).codes).astype(np.int64), axis=1)
    return max(float((logits[:, -1] - logits[:, -2:][:, 0]).mean()), 1)


def _prototype_codes(examples: Examples, known: NDArray[np.bool_]) -> list[NDArray[np.int16]]:
    discriminant = from_residuals(examples.residuals, examples.means, examples.scale)
    hidden, top = prototype_layers(examples, discriminant)
    sums = outputs(hidden, _extremes(examples))
    # Each neuron is made as large as its weights and its activations allow.
    largest = np.abs(sums).max(axis=0) / (LARGEST_OUTPUT << WEIGHT_POINT)
    steps = np.maximum(largest, np.abs(hidden).max(axis=0) / WORD_MAX).clip(min=1e-30)
    top[:-1] *= steps[:, None]
    activations = np.maximum(sums / steps / (1 << WEIGHT_POINT), 0)
    codes = np.rint(hidden / steps).astype(np.int16)
    return [codes, output_codes(top, activations, known, WEIGHT_POINT)]


def _extremes(examples: Examples) -> Inputs | Floats:
    """The classes' means, and the few samples that lie farthest out."""
    centre = examples.means.mean(axis=0)
    lengths = np.square((examples.codes - centre) / examples.scale).sum(axis=1)
    return np.vstack([examples.means, examples.codes[np.argsort(lengths, kind="stable")[-8:]]])

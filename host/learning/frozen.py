"""A copy of a network that no longer learns, for methods to put questions to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.firmware.network import Needs, Network, Rule
from unfading.firmware.updates import INTEGRAL_POINT
from unfading.rtl.errors import UnfadingError
from unfading.rtl.formats import ACTIVATION_POINT
from unfading.sim.model import Model
from unfading.sim.probe import Probe

from .deployment import Deployment
from .samples import Inputs, Jobs


@dataclass(frozen=True)
class FrozenNetwork:
    """It runs on the reference model, whatever the device, so every machine finds the same bits.

    ``inputs`` are codes, as a method's hooks are given them, in which 256 stands for 1. So are
    features and logits.
    """

    network: Network
    #: Each layer's weights as 16-bit codes, with a row for each input and the bias last.
    codes: Sequence[NDArray[np.integer]]

    @property
    def points(self) -> list[int]:
        """The fraction bits of each layer's ``activations``."""
        inner = [self.network.body[node].point for node in self.network.graph.pooled[:-1]]
        return inner + [ACTIVATION_POINT] * (len(self.codes) - len(inner))

    def activations(self, inputs: Inputs, layers: slice = slice(None)) -> list[NDArray[np.int16]]:
        """What these layers put out, as ``[sample, neuron]``, from the input up to the logits."""
        return Probe(self.network, self.codes).activations(np.asarray(inputs), layers)

    def logits(self, inputs: Inputs) -> NDArray[np.int16]:
        """The outputs before the softmax."""
        return self.activations(inputs, slice(-1, None))[0]

    def features(self, inputs: Inputs) -> NDArray[np.int16]:
        """What the last layer is given: the last hidden layer's activations, or the inputs."""
        if len(self.codes) == 1:
            return np.asarray(inputs, np.int16)
        return self.activations(inputs, slice(-2, -1))[0]

    def at_cut(self, inputs: Inputs) -> NDArray[np.int16]:
        """What the node ``network.graph.cut`` puts out, from which a step may start."""
        network, cut = self.network, cast(int, self.network.graph.cut)
        below = Network(network.inputs, (), 1, body=network.body[: cut + 1])
        codes = [*self.codes[: len(below.kernels)], np.zeros(below.shapes[-1], np.int16)]
        return Probe(below, codes).outputs(inputs, [cut])[0]

    def gradients(self, inputs: Inputs, errors: ArrayLike) -> Iterator[list[NDArray[np.float64]]]:
        """For each sample in turn, a loss's gradient with respect to each layer's weights.

        ``errors[sample, output]`` is that loss's gradient at the logits: for their squared norm,
        ``logits(inputs) / 128``. Errors and gradients are real numbers of any size, not codes.
        """
        inputs, errors = np.asarray(inputs), np.asarray(errors, np.float64)
        if errors.shape[:1] != inputs.shape[:1]:
            raise UnfadingError(f"Give a row of errors for each of the {len(inputs):,} samples.")
        return map(Probe(self.network, self.codes).gradients, inputs, errors, strict=True)

    def fisher(
        self, inputs: Inputs, jobs: Jobs, temperature: float = 1
    ) -> list[NDArray[np.float64]]:
        """For each weight, the mean over the samples of the squared gradient of its job's loss."""
        copy = Deployment(self.network, Needs(integrals=True), model := Model())
        for region, codes in zip(copy.memory.weights, self.codes, strict=True):
            model.write(region, codes)
        copy.load(Rule(rates=(0,) * len(self.codes), integral_rate=1, temperature=temperature))
        copy.run(model.keep(inputs), np.arange(len(jobs)), jobs)
        return [path_integrals(model.read(at)) / max(len(jobs), 1) for at in copy.memory.integrals]


def path_integrals(words: NDArray[np.integer]) -> NDArray[np.float64]:
    """The sums of squared gradients that a region of ``memory.integrals`` holds as these words."""
    low, high = words.astype(np.uint16)
    return (high * 65536.0 + low) / (1 << INTEGRAL_POINT)

"""Looks inside a network, by running its layers' own instructions on the model."""

from collections.abc import Iterator, Sequence
from itertools import count
from math import frexp

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Network
from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Counter

from .model import Model
from .probe_program import Job, Program, memory_of, program_for

type Floats = NDArray[np.float64]
type Codes = NDArray[np.int16]

#: The largest delta of a layer is scaled to this many bits, unless what follows then saturates.
_DELTA_BITS = 14
_NO_SAMPLE = np.zeros((1, 1), np.int16)


class Probe:
    """A model that holds a copy of a network's weights, given as codes, and never changes them."""

    def __init__(self, network: Network, codes: Sequence[NDArray[np.integer]]) -> None:
        self._network, self._memory, self._model = network, memory_of(network), Model()
        self._loaded: Program | None = None
        # Every mask is open, because the deltas are masked here, before they are scaled.
        self._model.write(self._memory.biased_relu, (1 << formats.BIASED_RELU_POINT) - 1)
        for region, matrix in zip(self._memory.weights, codes, strict=True):
            self._model.write(region, matrix)

    def activations(self, inputs: NDArray[np.integer], layers: slice = slice(None)) -> list[Codes]:
        """The codes ``[sample, neuron]`` that these layers put out for the codes ``inputs``.

        A convolution's are those after any pooling that alone follows it, and the last one's are
        the head's inputs.
        """
        network, nodes = self._network, self._network.graph.pooled[:-1]
        chosen = range(len(network.layers))[layers]
        inner = [index for index in chosen if index < len(nodes)]
        upper = [index for index in chosen if index not in inner]
        found = self.outputs(inputs, [nodes[index] for index in inner])
        levels = [index + 1 - len(network.kernels) for index in upper]
        found += self._levels(self._load(backward=False), inputs, levels)
        return [found[(inner + upper).index(index)] for index in chosen]

    def outputs(self, inputs: NDArray[np.integer], nodes: list[int]) -> list[Codes]:
        """Likewise for these nodes of the body, each in its own binary point."""
        self._check(inputs)
        program = self._load(backward=False)
        regions = [program.outputs[node] for node in nodes]
        found = [np.empty((len(inputs), region.size), np.int16) for region in regions]
        for n, sample in enumerate(inputs if nodes else ()):
            self._model.run(program.forward, sample[None])
            for codes, region in zip(found, regions, strict=True):
                codes[n] = self._model.read(region).ravel()
        return found

    def gradients(self, sample: NDArray[np.integer], error: Floats) -> list[Floats]:
        """For each layer's weights, the gradient of a loss whose own at the logits is ``error``.

        Nothing is summed in floating point, so every machine finds the same bits.
        """
        network, program = self._network, self._load(backward=True)
        if error.shape != (network.outputs,) or not np.isfinite(error).all():
            raise UnfadingError(f"Give a row of {network.outputs} finite errors a sample.")
        self._check(sample[None])
        levels = self._levels(program, sample[None], range(len(network.widths)))
        gradients: list[Floats] = []
        deltas = error
        for depth, site in reversed(list(enumerate(self._memory.sites))):
            below = levels[depth][0] if depth or network.body else sample
            inputs = np.append(below / (1 << formats.ACTIVATION_POINT), 1)
            gradients.insert(0, np.outer(inputs, deltas))
            if site.index:
                job = program.through_head[depth]
                exponent = next(at for at in self._scaling(deltas, site.target) if self._fits(job))
                found = self._model.deltas[site.source :][: len(below)]
                deltas = np.ldexp(found.astype(np.float64), -exponent)
                if depth:
                    deltas[below == 0] = 0
        return (self._through_body(program, deltas) if network.kernels else []) + gradients

    def _through_body(self, program: Program, deltas: Floats) -> list[Floats]:
        """The gradients are the passes' own sums, before those are rounded to a word."""
        kernels, exponents = self._network.kernels, self._scaling(deltas, self._memory.neurons[0])
        while True:
            gradients, exponent = [np.empty(layer.shape) for layer in kernels], next(exponents)
            for job, number, made in program.through_body:
                if not self._fits(job):
                    break
                layer, fields = kernels[number], made.operands
                sums = self._model.sums(fields["right"] + 1, layer.filters)
                point = fields["shift"] + layer.gradient_point + exponent - formats.DELTA_POINT
                gradients[number][fields["target"].offset :][: len(sums)] = np.ldexp(sums, -point)
            else:
                return gradients

    def _scaling(self, deltas: Floats, first: int) -> Iterator[int]:
        """Sets the deltas from the neuron ``first`` on, times two to ever lower powers.

        A backward pass is linear, so that power can fill the model's words, and be undone.
        """
        for exponent in count(_DELTA_BITS - frexp(abs(deltas).max())[1], -1):
            self._model.deltas[first:][: len(deltas)] = np.rint(np.ldexp(deltas, exponent))
            yield exponent

    def _fits(self, job: Job) -> bool:
        """Runs it, and says whether all its deltas fitted their words."""
        return not self._model.run(job, _NO_SAMPLE)[1][Counter.SATURATED_DELTAS]

    def _levels(
        self, program: Program, inputs: NDArray[np.integer], levels: Sequence[int]
    ) -> list[Codes]:
        """Level 0 is what the body gives the head, and each next one a dense layer's outputs."""
        if not levels:
            return []
        spans = [(self._memory.neurons[at], self._network.widths[at]) for at in levels]
        neurons = range(min(spans)[0], sum(max(spans)))
        watched = [
            self._model.watch(program.forward.repeat(len(rows)), rows, neurons)[-1]
            for rows in np.array_split(inputs, len(inputs) // Model.batch + 1)
        ]
        return [
            np.concatenate([part[:, first - neurons.start :][:, :width] for part in watched])
            for first, width in spans
        ]

    def _load(self, *, backward: bool) -> Program:
        program = program_for(self._memory, backward=backward)
        if program is not self._loaded:
            self._model.write(program.region, program.entries)
            self._loaded = program
        return program

    def _check(self, inputs: NDArray[np.integer]) -> None:
        if inputs.shape[1:] != (wanted := self._network.inputs,):
            raise UnfadingError(
                f"Give a row of {wanted} inputs a sample, not shape {inputs.shape}."
            )

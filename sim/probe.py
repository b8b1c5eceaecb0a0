"""Looks inside a network, by running its layers' own instructions on the model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from math import frexp

import numpy as np
from amaranth.lib import data
from numpy.typing import NDArray

from unfading.firmware.compiler import entries_of, jumps_to, scatter
from unfading.firmware.instructions import ALWAYS, instruction
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network
from unfading.firmware.packing import pack
from unfading.firmware.passes import Map, Pass
from unfading.firmware.regions import Region
from unfading.rtl import formats, isa
from unfading.rtl.errors import UnfadingError
from unfading.rtl.passes import Finish, Side

from .model import Model

type Floats = NDArray[np.float64]

#: The largest delta of a layer is scaled to this many bits, unless what follows then saturates.
_DELTA_BITS = 14


class Probe:
    """A model that holds a copy of a network's weights, given as codes, and never changes them."""

    def __init__(self, network: Network, codes: Sequence[NDArray[np.integer]]) -> None:
        self._network, self._model = replace(network, frozen=0), Model()
        # A kernel's gradient is left where its path integrals would be.
        self._memory = memory = MemoryMap(
            self._network, Needs(integrals=bool(network.body)), self._model.config
        )
        self._head = head = list(zip(network.head, memory.sites, strict=True))
        self._jobs: list[list[data.Const]] = []
        self._maps: dict[Map, Region] = {}
        forward, backward = self._plan_body()
        self._forward = self._add(chain(forward, *(layer.forward(site) for layer, site in head)))
        self._backward = [
            self._add(layer.backward(site, ALWAYS, walk=isa.Walk.EVERY)) for layer, site in head
        ]
        self._through_body = self._add(backward)
        self._load()
        # Every mask is open, because the deltas are masked here, before they are scaled.
        self._model.write(memory.biased_relu, (1 << formats.BIASED_RELU_POINT) - 1)
        for region, matrix in zip(memory.weights, codes, strict=True):
            self._model.write(region, matrix)

    def activations(
        self, inputs: NDArray[np.integer], layers: slice = slice(None)
    ) -> list[NDArray[np.int16]]:
        """The codes ``[sample, neuron]`` that these layers put out for the codes ``inputs``.

        The body's last layer with weights stands for all that follow it, such as pooling.
        """
        network = self._network
        if inputs.shape[1:] != (network.inputs,):
            raise UnfadingError(
                f"Give a row of {network.inputs} inputs a sample, not shape {inputs.shape}."
            )
        chosen = range(len(network.layers))[layers]
        # The head's inputs, and what each of its layers puts out, have neuron numbers.
        levels = range(len(network.kernels) - 1, len(network.layers))
        spans = {
            index: range(first, first + width)
            for index, first, width in zip(
                levels, self._memory.neurons, network.widths, strict=True
            )
            if index in chosen
        }
        found = self._watch(inputs, spans) if spans else {}
        inner, nodes = [each for each in chosen if each not in spans], [*network.graph.kernels]
        found |= zip(inner, self.outputs(inputs, [nodes[each] for each in inner]), strict=True)
        return [found[index] for index in chosen]

    def outputs(self, inputs: NDArray[np.integer], nodes: list[int]) -> list[NDArray[np.int16]]:
        """Likewise for these nodes of the body, each in its own binary point."""
        regions = [self._maps[self._outputs[node]] for node in nodes]
        found = [np.empty((len(inputs), region.size), np.int16) for region in regions]
        for n, sample in enumerate(inputs if nodes else ()):
            self._model.run(self._forward, sample[None])
            for codes, region in zip(found, regions, strict=True):
                codes[n] = self._model.read(region).ravel()
        return found

    def gradients(self, sample: NDArray[np.integer], error: Floats) -> list[Floats]:
        """For each layer's weights, the gradient of a loss whose own at the logits is ``error``.

        Nothing is summed in floating point, so every machine finds the same bits.
        """
        network = self._network
        if error.shape != (network.outputs,) or not np.isfinite(error).all():
            raise UnfadingError(f"Give a row of {network.outputs} finite errors a sample.")
        upper = slice(max(len(network.kernels) - 1, 0), None)
        levels = [sample, *(each[0] for each in self.activations(sample[None], upper))]
        gradients: list[Floats] = []
        deltas = error
        for (_, site), job in reversed(list(zip(self._head, self._backward, strict=True))):
            below = levels[site.index - len(network.layers) - 1]
            inputs = np.append(below / (1 << formats.ACTIVATION_POINT), 1)
            gradients.append(np.outer(inputs, deltas))
            if site.index:
                exponent = self._run(job, deltas, site.target)
                found = self._model.deltas[site.source :][: len(below)]
                deltas = np.ldexp(found.astype(np.float64), -exponent)
                if site is not self._head[0][1]:
                    deltas[below == 0] = 0
        if network.kernels:
            exponent = self._run(self._through_body, deltas, self._memory.neurons[0], sample)
            for layer, region in reversed(
                list(zip(network.kernels, self._memory.integrals, strict=False))
            ):
                bits = formats.DELTA_POINT - layer.gradient_point - exponent
                gradients.append(np.ldexp(self._model.read(region)[0].astype(np.float64), bits))
        return gradients[::-1]

    def _plan_body(self) -> tuple[list[data.Const], list[data.Const]]:
        """Its forward instructions, and those that then store each kernel's gradient.

        No map shares its room with another, so all can be read afterwards.
        """
        memory, config = self._memory, self._model.config
        if not (body := memory.body):
            return [], []
        schedule, addresses, free = body.train.schedule, memory.kernel_addresses, memory.words
        for each in body.train.arena.addresses:
            shape = each.plane, each.shape[2]
            self._maps[each] = Region("map", isa.Memory.WEIGHTS, free, shape, planar=True)
            addresses[each] = free * config.vectors_a_word
            free += self._maps[each].words(config)
        self._outputs = schedule.values

        def storing(made: Pass) -> Pass:
            if made.learner is None:
                return made
            target = body.kernels[made.learner].low + made.operands["target"].offset
            return made.having(finish=Finish.STORE, beside=Side.NONE, adds=False, target=target)

        def code(passes: Iterable[Pass]) -> list[data.Const]:
            return [word for each in passes for word in each.code(addresses, ALWAYS)]

        forward = code(each for _, each in schedule.forward)
        stepping = (each for _, each in schedule.backward)
        backward = code(
            storing(e) for e in stepping if e.operands.get("finish") != Finish.INTEGRATE
        )
        # Deltas take the place of activations, so each try makes those anew.
        load = list(scatter(memory, schedule.inputs))
        return load + forward, load + forward[:-2] + backward

    def _watch(self, inputs: NDArray[np.integer], spans: dict[int, range]) -> dict[int, NDArray]:
        neurons = range(
            min(at.start for at in spans.values()), max(at.stop for at in spans.values())
        )
        watched = [
            self._model.watch(self._forward.repeat(len(rows)), rows, neurons)[-1]
            for rows in np.array_split(inputs, len(inputs) // Model.batch + 1)
        ]
        return {
            index: np.concatenate(
                [part[:, at.start - neurons.start :][:, : len(at)] for part in watched]
            )
            for index, at in spans.items()
        }

    def _run(self, job: NDArray, deltas: Floats, given: int, sample: NDArray | None = None) -> int:
        """Runs a job with ``deltas`` from the neuron ``given`` on, times two to the power returned.

        It is linear, so that power can fill the model's words, and be undone.
        """
        model, exponent = self._model, _DELTA_BITS - frexp(abs(deltas).max())[1]
        inputs = np.zeros((1, 1), np.int16) if sample is None else sample[None]
        model.deltas[given:][: len(deltas)] = 0
        anyway = 0 if sample is None else model.run(job, inputs)[1].total()
        while True:
            model.deltas[given:][: len(deltas)] = np.rint(np.ldexp(deltas, exponent))
            if model.run(job, inputs)[1].total() == anyway:
                return exponent
            exponent -= 1

    def _add(self, code: Iterable[data.Const]) -> NDArray[np.int64]:
        """Adds instructions to the program. Returns the job that runs them."""
        self._jobs.append([*code, instruction(isa.Op.STOP, stop={})])
        return pack(isa.Job, entry=[len(self._jobs) - 1], last=self._network.outputs - 1)

    def _load(self) -> None:
        program = [*jumps_to(self._jobs), *chain(*self._jobs)]
        self._model.write(self._memory.program(len(program)), entries_of(program))

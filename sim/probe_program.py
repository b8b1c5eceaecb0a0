"""The programs with which a probe looks inside a network. Each is made once for all its probes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain

import numpy as np
from amaranth.lib import data
from numpy.typing import NDArray

from unfading.firmware.body import Body
from unfading.firmware.body_code import BodyCode
from unfading.firmware.compiler import entries_of, jumps_to
from unfading.firmware.instructions import ALWAYS, instruction
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network
from unfading.firmware.packing import pack
from unfading.firmware.passes import Map, Pass
from unfading.firmware.regions import Region
from unfading.rtl import isa
from unfading.rtl.errors import UnfadingError
from unfading.rtl.passes import VECTOR_ADDRESS_BITS

from .model import LARGEST

type Job = NDArray[np.int64]


@lru_cache(maxsize=8)
def memory_of(network: Network) -> MemoryMap:
    """With no layer frozen, because a probe gives the gradients of all."""
    return MemoryMap(replace(network, frozen=0), Needs(), LARGEST)


class Program:
    """Goes forward and, if asked, backward. No two maps share room, so all can be read after."""

    def __init__(self, memory: MemoryMap, *, backward: bool) -> None:
        self._memory = memory
        self._jobs: list[list[data.Const]] = []
        #: Where each node of the body leaves its outputs.
        self.outputs: dict[int, Region] = {}
        #: Jobs that go back through the body in turn. Each ends with a part of a kernel's
        #: gradient, and comes with that kernel's number and the pass.
        self.through_body: list[tuple[Job, int, Pass]] = []

        head = list(zip(memory.network.head, memory.sites, strict=True))
        body = self._add_body(memory.body, backward) if memory.body else []
        self.forward = self._add(chain(body, *(layer.forward(site) for layer, site in head)))
        #: For each layer of the head, the job that gives the deltas of its inputs.
        self.through_head = [
            self._add(layer.backward(site, ALWAYS, walk=isa.Walk.EVERY))
            for layer, site in head * backward
        ]
        program = [*jumps_to(self._jobs), *chain(*self._jobs)]
        self.region, self.entries = memory.program(len(program)), np.array(entries_of(program))

    def _add_body(self, body: Body, backward: bool) -> list[data.Const]:
        """Returns its forward instructions."""
        schedule = body.without_updates() if backward else body.predict.schedule
        memory, lasting, free = self._memory, self._memory.kernel_addresses, self._memory.words
        regions: dict[Map, Region] = {}
        for each in chain.from_iterable(made.maps for made in schedule):
            if each not in lasting and each not in regions:
                shape = each.plane, each.shape[2]
                regions[each] = Region("map", isa.Memory.WEIGHTS, free, shape, planar=True)
                free += regions[each].words(LARGEST)
        if free * LARGEST.vectors_a_word > 1 << VECTOR_ADDRESS_BITS:
            raise UnfadingError(f"The network {memory.network} is too large to look inside.")
        self.outputs = {node: regions[each] for node, each in schedule.values.items()}
        vectors = {each: at.address * LARGEST.vectors_a_word for each, at in regions.items()}
        code, start = BodyCode(memory, schedule, vectors), 0

        for stop, (node, made) in enumerate(schedule.backward, 1):
            if made.gradient:
                job = self._add(word for _, word in code.of(schedule.backward[start:stop], ALWAYS))
                self.through_body.append((job, memory.network.graph.kernels[node], made))
                start = stop
        return [word for _, word in code.forward()]

    def _add(self, code: Iterable[data.Const]) -> Job:
        self._jobs.append([*code, instruction(isa.Op.STOP, stop={})])
        return pack(isa.Job, entry=[len(self._jobs) - 1], last=self._memory.network.outputs - 1)


program_for = lru_cache(maxsize=8)(Program)

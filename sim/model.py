"""The reference model as a device."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.firmware.device import ENTRY_TYPES, Counts, Device, as_entries, as_inputs
from unfading.firmware.memory_map import Region
from unfading.firmware.packing import pack, unpack
from unfading.rtl import isa
from unfading.rtl.config import LIMITS, CoreConfig
from unfading.rtl.isa import Memory

from .decoding import decode
from .interpreter import run_jobs
from .state import USUAL_WEIGHTS, blank_state

#: Every memory at its limit. Thirty-two lanes keep the rows aligned for vector code.
LARGEST = replace(CoreConfig(**LIMITS), lanes=32, weight_words=USUAL_WEIGHTS // 32)


class Model(Device):
    """Gives the same bits as a core of any lane count, and has no notion of time."""

    batch = 4000

    def __init__(self, config: CoreConfig = LARGEST) -> None:
        self.config = config
        self._state = state = blank_state(config)
        self._weights = state.weights[: config.weight_words * config.lanes]
        self._memories: dict[Memory, np.ndarray] = {
            Memory.PROGRAM: np.zeros(config.instructions * isa.INSTRUCTION_ENTRIES, "<u4"),
            Memory.GATES: state.gates[: config.gates],
            Memory.BIASED_RELU: state.biased_relu[: config.biased_relus],
            Memory.HISTORY: state.history[: config.histories],
            Memory.LABELS: np.zeros(config.outputs, np.int64),
            Memory.REGISTERS: state.registers,
            Memory.COUNTERS: state.counters,
        }
        self._decode()

    def read(self, region: Region) -> NDArray[np.integer]:
        """A copy, in the type that a core's answer would have."""
        if region.planar:
            return region.unflatten(self.read(region.flat(self.config)), self.config)
        return self._view(region).astype(ENTRY_TYPES[region.memory])

    def write(self, region: Region, values: ArrayLike) -> None:
        """Checks the values as any device does. A program is decoded here, once for all jobs."""
        entries = as_entries(region, values, ENTRY_TYPES[region.memory])
        if region.planar:
            region, entries = region.flat(self.config), region.flatten(entries, self.config)
        if region.memory == Memory.WEIGHTS:
            self._words(region)[:] = 0  # The padding too, as a core's is.
        self._view(region)[...] = entries
        if region.memory in (Memory.PROGRAM, Memory.LABELS):
            self._decode()

    def run(
        self, jobs: NDArray[np.int64], inputs: NDArray[np.int16]
    ) -> tuple[NDArray[np.int64], Counts]:
        """The counts have no cycles. The first call on a machine waits for Numba to compile."""
        return self.watch(jobs, inputs, range(0))[:2]

    def watch(
        self, jobs: NDArray[np.int64], inputs: NDArray[np.integer], neurons: range
    ) -> tuple[NDArray[np.int64], Counts, NDArray[np.int16]]:
        """As ``run``, and also what no core shows: these neurons' activations after each job."""
        before = self._state.counters.copy()
        outcomes = np.empty((len(jobs), 2), np.int64)
        watched = np.empty((len(jobs), len(neurons)), np.int16)
        inputs = np.require(as_inputs(inputs), None, ["C", "W"])
        records = unpack(isa.Job, jobs)
        run_jobs(
            self._state,
            self._program,
            self._passes,
            self._labels,
            records,
            inputs,
            outcomes,
            neurons.start,
            watched,
        )
        grown = self._state.counters - before
        counts = Counts({each: int(grown[each]) for each in isa.Counter if each < each.CYCLES})
        return pack(isa.Outcome, prediction=outcomes[:, 0], verdict=outcomes[:, 1]), counts, watched

    @property
    def deltas(self) -> NDArray[np.int16]:
        """The deltas by neuron number, to read or set between jobs. No core shows them either."""
        return self._state.deltas

    def sums(self, rows: int, columns: int) -> NDArray[np.int64]:
        """Nor these: the latest pass's sums for its ``rows`` pixels, before they were rounded."""
        assert self._passes, "The program has no passes."
        return self._passes.workspace.latest(rows, columns)

    def __getstate__(self) -> tuple[CoreConfig, list[np.ndarray]]:
        """Each memory up to its last entry that is not zero: most of them are never used."""
        memories = (self._weights, *self._memories.values())
        return self.config, [each[: each.nonzero()[0].max(initial=-1) + 1] for each in memories]

    def __setstate__(self, state: tuple[CoreConfig, list[np.ndarray]]) -> None:
        Model.__init__(self, state[0])
        for memory, used in zip((self._weights, *self._memories.values()), state[1], strict=True):
            memory[: len(used)] = used
        self._decode()

    def _decode(self) -> None:
        self._program, self._passes = decode(self._memories[Memory.PROGRAM])
        self._labels = unpack(isa.LabelOffsets, self._memories[Memory.LABELS])

    def _view(self, region: Region) -> np.ndarray:
        if region.memory != Memory.WEIGHTS:
            entries = self._memories[region.memory][region.address :]
            return entries[: region.size].reshape(region.shape)
        *outer, columns = region.shape
        return self._words(region).reshape(*outer, -1)[..., :columns]

    def _words(self, region: Region) -> NDArray[np.int16]:
        lanes = self.config.lanes
        return self._weights[region.address * lanes :][: region.words(self.config) * lanes]

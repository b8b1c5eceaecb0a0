"""A core at the far end of a link: a board, or the simulated SoC."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.firmware.device import ENTRY_TYPES, Counts, Device, SampleSet, as_entries, as_inputs
from unfading.firmware.memory_map import Region
from unfading.rtl import isa
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Memory
from unfading.soc.commands import ENTRY_BYTES, Command, Opcode, Stored, size_of, to_bytes
from unfading.soc.identity import Identity

from ..link import Connection
from ..link.samples import SampleFormat
from ..link.store import Store, StoredSamples

_ENTRY_TYPES: dict[int, np.dtype] = {each: np.dtype(f"<u{ENTRY_BYTES[each]}") for each in Stored}
_ENTRY_TYPES.update(ENTRY_TYPES.items())
_COUNTERS = Region("counters", Memory.COUNTERS, 0, (len(isa.Counter),))
_BATCH_SECONDS = 1.0


class RemoteDevice(Device):
    """Takes over ``connection``. ``identity`` and ``config`` are what the device says of itself."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        try:
            self.identity = Identity.from_bytes(connection.identity)
        except UnfadingError:
            connection.close()
            raise
        self.config = self.identity.core
        self._store = Store(self.identity.store) if self.identity.store else None
        # No sample takes this many cycles a weight slot, so no counter laps its last reading.
        longest_job = 16 * self.config.weight_words * self.config.lanes + (1 << 16)
        self._jobs_a_reading = max(1, (1 << isa.ENTRY_BITS) // longest_job)
        self._unsent = b""

    def read(self, region: Region) -> NDArray[np.integer]:
        """Fetch the region's entries."""
        if region.planar:
            return region.unflatten(self.read(region.flat(self.config)), self.config)
        kind, count = _ENTRY_TYPES[region.memory], self._count(region)
        if not count:
            return np.zeros(region.shape, kind)
        reply = self._exchange([self._access(Opcode.READ, region)], count * kind.itemsize)
        entries = np.frombuffer(reply, kind)
        if region.memory == Memory.WEIGHTS:
            return _from_words(entries, region.shape, self.config.lanes)
        return entries.reshape(region.shape).copy()

    def write(self, region: Region, values: ArrayLike) -> None:
        """Send the region's entries. A program waits to go with the next request."""
        entries = as_entries(region, values, _ENTRY_TYPES[region.memory])
        if region.planar:
            region, entries = region.flat(self.config), region.flatten(entries, self.config)
        if region.memory == Memory.WEIGHTS:
            entries = to_words(entries, self.config.lanes)
        if not entries.size:
            return
        if entries.min() == entries.max():
            request = self._access(Opcode.FILL, region) + entries.flat[0].tobytes()
        else:
            request = self._access(Opcode.WRITE, region) + entries.tobytes()
        if region.memory == Memory.PROGRAM:  # The rate changes often: spare it a round trip.
            self._unsent += request
        else:
            self._exchange([request], 0)
        if region.memory == Memory.WEIGHTS:  # The next jobs may be of another kind.
            self.batch = Device.batch

    def run(
        self, jobs: NDArray[np.int64], inputs: NDArray[np.int16]
    ) -> tuple[NDArray[np.int64], Counts]:
        """Stream the samples, without storing them."""
        form = SampleFormat(inputs := as_inputs(inputs))
        return self.run_commands(len(jobs), lambda part: form.run(jobs[part], inputs[part]))

    def keep(
        self, inputs: NDArray[np.integer], permutation: NDArray[np.integer] | None = None
    ) -> SampleSet:
        """Samples for the device's store, if it has one."""
        self.batch = Device.batch  # These may have to be uploaded.
        if self._store is None:
            return super().keep(inputs)
        return StoredSamples(self, self.run_commands, self._store, inputs, permutation)

    def run_commands(
        self, samples: int, commands: Callable[[slice], bytes], preamble: bytes = b""
    ) -> tuple[NDArray[np.int64], Counts]:
        """Send ``preamble``, and then the ``commands`` that run each part of the samples."""
        # Where jobs have proved quick, that is still 64 readings a second for a lap of a minute.
        step = max(self._jobs_a_reading, self.batch // 64)
        read_counters = self._access(Opcode.READ, _COUNTERS)
        parts = [slice(at, min(at + step, samples)) for at in range(0, samples, step)]

        # The reply is a reading of the counters, and then each run's outcomes and another reading.
        reading = np.ones(_COUNTERS.size * isa.ENTRY_BYTES[Memory.COUNTERS], bool)
        outcomes = [np.zeros((at.stop - at.start) * size_of(isa.Outcome), bool) for at in parts]
        is_reading = np.concatenate(
            [reading, *(part for run in outcomes for part in (run, reading))]
        )
        request = chain([preamble, read_counters], (commands(at) + read_counters for at in parts))
        started = self.connection.clock()
        reply = np.frombuffer(self._exchange(request, len(is_reading)), np.uint8)
        self._fit_batch(samples, self.connection.clock() - started)

        readings = reply[is_reading].view(ENTRY_TYPES[Memory.COUNTERS]).reshape(-1, _COUNTERS.size)
        grown = np.diff(readings, axis=0).sum(axis=0, dtype=np.int64)
        packed = reply[~is_reading].view(f"<u{size_of(isa.Outcome)}").astype(np.int64)
        return packed, Counts({each: int(grown[each]) for each in isa.Counter})

    def close(self) -> None:
        """Close the connection."""
        self.connection.close()

    def _exchange(self, request: Iterable[bytes], reply_size: int) -> bytes:
        request, self._unsent = chain([self._unsent], request), b""
        return self.connection.exchange(request, reply_size)

    def _fit_batch(self, samples: int, seconds: float) -> None:
        """The core waits for a round trip between batches, so a fast one needs long ones."""
        if samples >= Device.batch and seconds > 0:
            self.batch = max(Device.batch, min(int(samples / seconds * _BATCH_SECONDS), 1 << 16))

    def _count(self, region: Region) -> int:
        if region.memory == Memory.WEIGHTS:
            return region.words(self.config) * self.config.lanes
        return region.size

    def _access(self, opcode: Opcode, region: Region) -> bytes:
        count = self._count(region)
        return to_bytes(
            Command, opcode=opcode, memory=region.memory, address=region.address, count=count
        )


def to_words(matrix: NDArray[np.integer], lanes: int) -> NDArray[np.integer]:
    """In the memory's order: by beat, then row, then half of the pair if any, then lane."""
    rows, columns = matrix.shape[-2:]
    padded = np.pad(matrix.reshape(-1, rows, columns), [(0, 0), (0, 0), (0, -columns % lanes)])
    return padded.reshape(len(padded), rows, -1, lanes).transpose(2, 1, 0, 3)


def _from_words(words: NDArray[np.int16], shape: tuple[int, ...], lanes: int) -> NDArray[np.int16]:
    *planes, rows, columns = shape
    tiles = words.reshape(-(-columns // lanes), rows, -1, lanes).transpose(2, 1, 0, 3)
    return tiles.reshape(*planes, rows, -1)[..., :columns].copy()

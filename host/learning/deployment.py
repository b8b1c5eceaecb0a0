"""A network on a device: the one owner of that device's memory map and program."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary, ref

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.compiler import Firmware, compile_firmware
from unfading.firmware.device import Counts, Device, SampleSet
from unfading.firmware.memory_map import Region
from unfading.firmware.network import Needs, Network, Rule
from unfading.firmware.packing import pack, unpack
from unfading.rtl import formats, isa
from unfading.rtl.errors import UnfadingError

from ..devices.lockstep import Lockstep
from .fitting import place
from .samples import Indices, Jobs

#: Arrays by the names of their regions. They suit any device, whatever its lanes.
type Contents = Mapping[str, NDArray[np.integer]]

_OWNERS: WeakKeyDictionary[Device, ref[Deployment]] = WeakKeyDictionary()


class Deployment:
    """Places a network on a device, ready to run a ``rule`` once its weights are written.

    Several may share a device. Each finds it as it left it, because whichever is displaced waits
    on the host until it is used again.
    """

    def __init__(
        self, network: Network, needs: Needs, device: Device, *, imported: bool = False
    ) -> None:
        self._place = partial(place, needs=needs, config=device.config, imported=imported)
        self.memory = memory = self._place(network)
        self.rule: Rule | None = None
        self._device, self._released = device, False
        self._waiting: Contents | None = None
        self._claim()
        for region in (*memory.integrals, *memory.penalties, memory.history, memory.biased_relu):
            device.write(region, 0)
        for region in (*memory.gates, *memory.filter_gates):
            device.write(region, 1 << formats.GATE_POINT)

    @property
    def device(self) -> Device:
        """The device, with this network on it."""
        if self._owner() is not self:
            if self._waiting is None:
                raise UnfadingError("This learner is closed, and another has taken its device.")
            self._claim()
            contents, rule, self._waiting, self.rule = self._waiting, self.rule, None, None
            self.write(contents)
            if rule:
                self.load(rule)
        return self._device

    @property
    def regions(self) -> list[Region]:
        """All that the device holds of this network, other than what is compiled."""
        memory = self.memory
        protection = (*memory.penalties, *memory.gates, *memory.filter_gates)
        return [each for each in (*memory.state, *protection) if each.size]

    def read(self) -> dict[str, NDArray[np.integer]]:
        """The contents of all those regions."""
        return {region.name: self.device.read(region) for region in self.regions}

    def write(self, contents: Contents) -> None:
        """Fill those of the regions that ``contents`` names."""
        for region in self.regions:
            if region.name in contents:
                self.device.write(region, contents[region.name])

    def rearrange(self, network: Network) -> None:
        """Go on as a network that has the same weights, with other layers frozen."""
        memory, contents = self._place(network), self.read()
        self.memory, rule, self.rule = memory, self.rule, None
        self._device.abandon_regions()
        self.write(contents)
        if rule:
            self.load(rule)

    def load(self, rule: Rule) -> None:
        """Compile the program for a rule, and put it on the device."""
        device = self.device
        if rule != self.rule:
            self.firmware: Firmware = compile_firmware(self.memory, rule)
            program = self.memory.program(len(self.firmware.instructions))
            device.write(program, self.firmware.entries)
            if self.rule is None:
                device.write(self.memory.labels, self.firmware.labels)
            self.rule = rule

    def run(
        self,
        samples: SampleSet,
        chosen: Indices,
        jobs: Jobs,
        *,
        train: bool = True,
        from_cut: bool = False,
    ) -> tuple[NDArray[np.int64], Counts]:
        """Run each job on its sample, from what ``device.keep`` returned.

        A sample ``from_cut`` is what the network's ``graph.cut`` puts out.
        Returns the predictions, each made before its update, and how much the counters grew.
        """
        _ = self.device
        firmware = self.firmware
        entry = (
            cast(int, firmware.resume)
            if from_cut
            else firmware.train
            if train
            else firmware.predict
        )
        fields = {name: jobs[name] for name in jobs.dtype.names or ()}
        outcomes, counts = samples.run(pack(isa.Job, entry=entry, **fields), chosen)
        return unpack(isa.Outcome, outcomes)["prediction"], counts

    def release(self) -> None:
        """Let the next deployment on the device overwrite this one, without saving it."""
        self._released = True

    def __getstate__(self) -> dict[str, Any]:
        # Amaranth's constants cannot be unpickled, and ``device`` compiles them again.
        return vars(self) | {"_waiting": self._waiting or self.read(), "firmware": None}

    def _hardware(self) -> Device:
        return self._device.device if isinstance(self._device, Lockstep) else self._device

    def _owner(self) -> Deployment | None:
        owner = _OWNERS.get(self._hardware())
        return owner() if owner else None

    def _claim(self) -> None:
        if (displaced := self._owner()) and not displaced._released:
            displaced._waiting = displaced.read()
        _OWNERS[self._hardware()] = ref(self)
        self._device.abandon_regions()

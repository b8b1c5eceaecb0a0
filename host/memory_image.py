"""All that a core must hold to go on as a learner would, with no host at hand."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
from amaranth import Shape

from unfading.rtl.config import CoreConfig
from unfading.rtl.memories import Access, weight_word

from .devices.remote import to_words
from .learning.learner import Learner

WEIGHTS, SETUP, FACTS = "weights.hex", "setup.hex", "image.json"


@dataclass(frozen=True)
class MemoryImage:
    """It suits only a core with the lanes of ``config``, and at least its memories and units."""

    config: CoreConfig
    network: str
    #: The ``entry`` of a job that trains, and of one that only predicts.
    train: int
    predict: int
    #: The weight memory's words from address 0 on.
    weights: list[int]
    #: Each a packed ``Access``: writes that fill the other memories, through the core's ``host``.
    setup: list[int]

    @classmethod
    def of(cls, learner: Learner) -> Self:
        """As it is now, with the rule and the rate that it last used."""
        memory, device, firmware = learner.memory, learner.device, learner.deployment.firmware
        words = np.zeros((memory.words, device.config.lanes), "<i2")
        for region in (*memory.weights, *memory.filter_gates, *memory.integrals, *memory.penalties):
            flat = region.flat(device.config) if region.planar else region
            tiles = to_words(device.read(flat), device.config.lanes)
            words[region.address :][: region.words(device.config)] = tiles.reshape(
                -1, words.shape[1]
            )

        tables = [
            *memory.gates,
            memory.labels,
            memory.history,
            memory.biased_relu,
            memory.registers,
        ]
        contents = [(memory.program(len(firmware.instructions)), np.array(firmware.entries))]
        contents += [(region, device.read(region)) for region in tables]
        setup = [
            Access.const(
                {"memory": region.memory, "address": at, "write": 1, "data": entry}
            ).as_bits()
            for region, entries in contents
            for at, entry in enumerate(entries.ravel().tolist(), start=region.address)
        ]
        weights = [int.from_bytes(word.tobytes(), "little") for word in words]
        network = str(learner.network)
        return cls(device.config, network, firmware.train, firmware.predict, weights, setup)

    def save(self, folder: Path) -> None:
        """The two lists become files for Verilog's ``$readmemh``."""
        facts = asdict(self)
        shapes = {WEIGHTS: weight_word(self.config.lanes), SETUP: Access}
        for name, values in (WEIGHTS, facts.pop("weights")), (SETUP, facts.pop("setup")):
            digits = -(-Shape.cast(shapes[name]).width // 4)
            (folder / name).write_text("".join(f"{value:0{digits}x}\n" for value in values))
        (folder / FACTS).write_text(json.dumps(facts, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The image that ``save`` left in a folder."""
        facts = json.loads((folder / FACTS).read_text())
        weights, setup = (
            [int(line, 16) for line in (folder / name).read_text().split()]
            for name in (WEIGHTS, SETUP)
        )
        return cls(
            **facts | {"config": CoreConfig(**facts["config"])}, weights=weights, setup=setup
        )

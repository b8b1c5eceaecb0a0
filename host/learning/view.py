"""What a method may ask of the learner that it takes part in."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.device import Device
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Network, Rule
from unfading.firmware.output_code import tempered_softmax
from unfading.rtl import isa
from unfading.rtl.errors import UnfadingError
from unfading.sim.output_ops import softmax_rows

from ..networks.pretrained import Pretrained
from ..seeding import generator
from ..settings.training import Settings
from .deployment import Deployment
from .frozen import FrozenNetwork
from .samples import Inputs, Jobs

_MOST_TAUGHT = (1 << isa.OUTPUT_BITS) - 1


class LearnerView:
    """The part of a ``Learner`` that methods are written against."""

    settings: Settings
    #: The name of each method in use.
    parts: list[str]
    #: Of one sample.
    shape: tuple[int, ...]
    network: Network
    #: What the network started as, if it was imported.
    pretrained: Pretrained | None
    deployment: Deployment
    #: Tasks consolidated, and samples learned from, so far.
    task: int
    steps: int

    @property
    def device(self) -> Device:
        """Reads and writes the regions of ``memory``."""
        return self.deployment.device

    @property
    def memory(self) -> MemoryMap:
        """Where the weights, the gates and all else lie on the device."""
        return self.deployment.memory

    @property
    def rates(self) -> tuple[float, ...]:
        """Each layer's learning rate at the start of the current task."""
        settings = self.settings
        rate = settings.rate * (settings.later_rate if self.task else 1)
        if self.pretrained:
            return self.pretrained.rates(rate)
        return rate / settings.contrast, *(rate,) * (len(self.memory.weights) - 1)

    def random(self, *purpose: str | int) -> np.random.RandomState:
        """A stream that the seed and the purpose decide, such as ``"lots", learner.steps``."""
        return generator(self.settings.seed, *purpose)

    def codes(self) -> list[NDArray[np.integer]]:
        """A matrix of 16-bit codes for each layer, with a row for each input and the bias last."""
        return [self.device.read(region) for region in self.memory.weights]

    def weights(
        self, codes: Sequence[NDArray[np.integer]] | None = None
    ) -> list[NDArray[np.float64]]:
        """The numbers that those codes stand for, or that these ``codes`` do."""
        layers = zip(self.network.layers, self.codes() if codes is None else codes, strict=True)
        return [matrix * 2.0**-layer.weight_point for layer, matrix in layers]

    def weights_sha256(self) -> str:
        """Of the codes, little-endian, and so equal on every device."""
        return hashlib.sha256(b"".join(codes.tobytes() for codes in self.codes())).hexdigest()

    def frozen(self, codes: Sequence[NDArray[np.integer]] | None = None) -> FrozenNetwork:
        """A copy of the network as it is now, or as it was when it had these ``codes``."""
        return FrozenNetwork(self.network, self.codes() if codes is None else codes)

    def with_soft_targets(
        self, inputs: Inputs, jobs: Jobs, logits: NDArray[np.integer], known: int | NDArray
    ) -> tuple[Inputs, Jobs]:
        """Samples that also teach the softmax of these logits over the first ``known`` outputs.

        ``known`` may differ from sample to sample, and 0 teaches nothing. The weight and the
        temperature are the ``soft_weight`` and ``soft_temperature`` of the methods' rule.
        """
        if not self.memory.needs.soft_targets:
            raise UnfadingError("To teach, a method must set needs = Needs(soft_targets=True).")
        rule, known = self.rule(), np.minimum(known, _MOST_TAUGHT)
        if not rule.soft_weight:
            return inputs, jobs
        first, jobs = jobs["first"].astype(np.int64), jobs.copy()
        jobs["taught"] = taught = (np.minimum(jobs["last"] + 1, known) - first).clip(min=0)
        operands, logits = tempered_softmax(rule), np.ascontiguousarray(logits, np.int16)
        targets = softmax_rows(logits, first, taught, operands["gain"], operands["log_total"])
        # A zero would not be sent. One last bit is too little to teach anything.
        targets = np.maximum(targets, np.arange(logits.shape[1]) < taught[:, None], dtype=np.int16)
        plain = np.asarray(inputs)[:, : self.network.inputs]
        return np.hstack([plain, targets[:, : known.max(initial=0)]]), jobs

    def rule(self, annealed: float = 1) -> Rule:
        """What the device does on a step, when this share of the task's rate is left."""
        return Rule(rates=tuple(rate * annealed for rate in self.rates), skip=self.settings.skip)

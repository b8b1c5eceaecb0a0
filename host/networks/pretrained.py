"""A network that was trained elsewhere, as the core runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Network
from unfading.rtl.errors import UnfadingError

from ..datasets.scaling import LEAST, MOST, Scaling
from ..datasets.summary import parts

#: With nothing to lose, the output layer and the others learn so many times as fast.
_TOP_HASTE, _LOWER_HASTE = 8, 4


@dataclass(frozen=True, eq=False)
class Pretrained:
    """All that a learner needs of an ONNX file, as plain data."""

    #: With the file's own outputs, and calibrated binary points.
    network: Network
    codes: Sequence[NDArray[np.int16]]
    #: For each layer, its multiple of the learning rate while it only adapts.
    gentle_paces: Sequence[float]
    #: The label that each of the file's outputs stands for, where that is known.
    labels: Sequence[str | None]
    #: Makes the network's inputs of raw values.
    scaling: Scaling
    #: Its logits are this many times the file's.
    gain: float
    #: Whether it did much better than guessing on the samples that it was calibrated on.
    knows_the_task: bool
    #: The file's output that each of a learner's starts as. The others start at zero.
    columns: Sequence[int | None] = ()
    #: Whether its learner is given raw values. Otherwise they have been scaled already.
    takes_raw: bool = False

    @property
    def paces(self) -> list[float]:
        """Each layer's multiple of the learning rate. A task that is new to it needs more."""
        *lower, top = self.gentle_paces
        if self.knows_the_task and any(column is not None for column in self.columns):
            return [*lower, top]
        return [*(pace * _LOWER_HASTE for pace in lower), top * _TOP_HASTE]

    def answering(self, labels: Sequence[str]) -> Pretrained:
        """The same for a learner whose outputs have these labels."""
        places = {label: place for place, label in enumerate(self.labels)}
        return replace(self, columns=[places.get(label) for label in labels])

    def starting_codes(self, outputs: int) -> list[NDArray[np.int16]]:
        """Each layer's, for a learner with so many outputs."""
        *below, top = self.codes
        chosen = np.zeros((len(top), outputs), np.int16)
        for output, column in enumerate(self.columns[:outputs]):
            chosen[:, output] = 0 if column is None else top[:, column]
        return [*below, chosen]

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Rows of raw values as the network's inputs. Bytes stay as they are where they can."""
        scaling = self.scaling
        if scaling.of_pixels and x.dtype == np.uint8:
            return x
        inputs = np.empty(x.shape, np.float32)
        for rows, part in parts(x):
            inputs[rows] = (part - scaling.offset) / scaling.spread
        if inputs.size and not LEAST <= inputs.min() <= inputs.max() <= MOST:
            raise UnfadingError(
                f"The samples run from {x.min():g} to {x.max():g}, far outside the range of those "
                "that the network was calibrated on. Check their units."
            )
        return inputs

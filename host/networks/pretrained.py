"""A network that was trained elsewhere, as the core runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Network
from unfading.rtl.errors import UnfadingError

from ..datasets.scaling import LEAST, MOST, Scaling
from ..datasets.summary import parts

#: The output layer is so many times as fast if any class is new, and the others if all are.
_TOP_HASTE, _LOWER_HASTE = 8, 4


@dataclass(frozen=True, eq=False)
class Pretrained:
    """All that a learner needs of an ONNX file, as plain data."""

    #: With the file's own outputs, and calibrated binary points.
    network: Network
    codes: Sequence[NDArray[np.int16]]
    #: For each layer, its multiple of the learning rate while it only adapts.
    paces: Sequence[float]
    #: The label that each of the file's outputs stands for, where that is known.
    labels: Sequence[str | None]
    #: Makes the network's inputs of raw values.
    scaling: Scaling
    #: Its logits are this many times the file's.
    gain: float
    #: Whether it did much better than guessing on the samples that it was calibrated on, if it was.
    knows_the_task: bool | None = None
    #: The file's output that each of a learner's starts as. The others start at zero.
    columns: Sequence[int | None] = ()
    #: Whether its learner is given raw values. Otherwise they have been scaled already.
    takes_raw: bool = False

    @property
    def only_adapts(self) -> bool:
        """Whether it knows the task and every class already."""
        return bool(self.knows_the_task) and None not in self.columns

    def rates(self, rate: float) -> tuple[float, ...]:
        """Each layer's. What is new to it needs higher ones than adapting does."""
        *lower, top = (rate * pace for pace in self.paces)
        if self.only_adapts or self.knows_the_task is None:
            return *lower, top
        is_familiar = self.knows_the_task and any(each is not None for each in self.columns)
        return *(each * (1 if is_familiar else _LOWER_HASTE) for each in lower), top * _TOP_HASTE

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

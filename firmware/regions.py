"""Arrays in a device's memories."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.config import CoreConfig
from unfading.rtl.isa import Memory


@dataclass(frozen=True)
class Region:
    """An array in a device's memory. Its shape is logical: it never depends on the lanes.

    In the weight memory the shape is ``(rows, columns)``, or ``(2, rows, columns)`` for pairs.
    """

    name: str
    memory: Memory
    address: int
    shape: tuple[int, ...]
    #: Its entries are halves of wider numbers, so they may be written signed or unsigned.
    halves: bool = False
    #: It lies as the convolution unit's maps do: a plane of vectors for each chunk of columns.
    planar: bool = False

    @property
    def size(self) -> int:
        """Its entries, without any padding to whole lanes."""
        return prod(self.shape)

    def words(self, config: CoreConfig) -> int:
        """The words that it takes in the weight memory."""
        if not self.planar:
            return prod(self.shape[:-1]) * config.beats(self.shape[-1])
        *pair, rows, columns = self.shape
        return prod(pair) * -(-rows * config.chunks(columns) // config.vectors_a_word)

    def flat(self, config: CoreConfig) -> Region:
        """A planar region as a matrix with a row for each word.

        The two halves of a number follow each other. Other pairs lie as a dense layer's do.
        """
        pair = () if self.halves else self.shape[:-2]
        shape = (*pair, self.words(config) // prod(pair), config.lanes)
        return replace(self, shape=shape, planar=False)

    def flatten(self, entries: NDArray[np.integer], config: CoreConfig) -> NDArray[np.integer]:
        """The entries of ``flat``, from this region's."""
        words = np.zeros(self.flat(config).shape, entries.dtype)
        words.ravel()[_slots(self.shape, config)] = entries
        return words

    def unflatten(self, words: NDArray[np.integer], config: CoreConfig) -> NDArray[np.integer]:
        """This region's entries, from those of ``flat``."""
        return words.ravel()[_slots(self.shape, config)]


@lru_cache(maxsize=128)  # A probe reads its maps after every sample.
def _slots(shape: tuple[int, ...], config: CoreConfig) -> NDArray[np.int64]:
    """Where each entry of a planar region lies among its words' lanes."""
    *pair, rows, columns = shape
    chunk, lane = np.divmod(np.arange(columns), config.vector)
    word, group = np.divmod(chunk * rows + np.arange(rows)[:, None], config.vectors_a_word)
    starts = np.arange(prod(pair)).reshape(*pair, 1, 1) * (word.max() + 1)
    return (starts + word) * config.lanes + group * config.vector + lane

"""The room in which passes make their sums."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.passes import Product

from ..state import Integers, Record, Words, aligned_zeros
from .simd import TILE, WIDTH


class Workspace(NamedTuple):
    """The sum of a *row* has a product for each *term*, whose input is at ``row + term``."""

    #: The part of the source under any window, padding included: a plane for each block.
    #: Once the sums are made, this and the next hold what finishes them.
    image: Words
    #: Likewise the winners; or each entry beside the one that the next position has in its place.
    beside: Words
    #: The kernel's block for each term.
    factors: NDArray[np.int32]
    rows: Integers
    terms: Integers
    #: For each block of columns, those of each row.
    sums: Integers

    def latest(self, rows: int, columns: int) -> Integers:
        """The sums of the pass that ran last, which had so many, as a matrix."""
        blocks = self.sums[: rows * _padded(columns)].reshape(-1, rows, WIDTH)
        return blocks.swapaxes(0, 1).reshape(rows, -1)[:, :columns]


def workspace_for(g: Record) -> Workspace:
    """Large enough for each of an array of geometries."""
    taps = (g["last_line"] + 1) * (g["last_tap"] + 1)
    positions = (g["bottom"] + 1) * (g["right"] + 1)
    channels = np.where(g["depthwise"], 1, g["channels"] + 1)
    correlates = g["product"] == Product.CORRELATE
    rows = np.where(correlates, taps * channels, positions) + TILE
    terms = np.where(correlates, positions, taps * channels)
    # One more line, for the partner of a last position that has none.
    height = g["bottom"] * g["stride_y"] + g["last_line"] + 2
    width = (g["right"] + 1) * g["stride_x"] + g["last_tap"] + 1
    image = height * width * _padded(np.where(g["depthwise"], g["columns"], channels))
    image = np.maximum(image, rows * WIDTH)

    def room(sizes: Any, kind: type) -> Any:
        return aligned_zeros(int(sizes.max()) + WIDTH, kind)

    return Workspace(
        room(image, np.int16),
        room(2 * image, np.int16),
        room((terms + WIDTH) * WIDTH, np.int32),
        room(rows, np.int64),
        room(terms, np.int64),
        room(rows * _padded(g["columns"]), np.int64),
    )


def _padded(channels: Any) -> Any:
    return -(-channels // WIDTH) * WIDTH

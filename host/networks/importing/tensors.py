"""Follows a node's numbers through the file's reshapings, which then cost the core nothing."""

from dataclasses import dataclass
from math import prod
from typing import cast

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.passes import Image

from .nodes import Node, Padding, Pair, Unsupported

#: In place of a number's place: a zero that was added as padding.
ZERO = -1


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of the file that depends on the sample, in a batch of one."""

    node: Node
    #: In the file's shape: where each entry lies among the node's numbers.
    places: NDArray[np.int64]
    #: The softmax or the like that it has been through, after which no layer may follow.
    ending: str = ""

    @classmethod
    def of_image(cls, node: Node, swapped: bool = False) -> Tensor:
        """As ONNX has images, ``[1, channels, height, width]``."""
        places = np.arange(prod(node.image)).reshape(node.image)
        return cls(node, places.transpose((2, 1, 0) if swapped else (2, 0, 1))[None])

    def whole(self) -> NDArray[np.int64]:
        """Its places, if they hold each of the node's numbers once and nothing else."""
        if not np.array_equal(np.sort(self.places, axis=None), np.arange(prod(self.node.image))):
            raise Unsupported("takes values that were padded, cut or repeated")
        return self.places

    def view(self) -> View:
        """How an operator that takes images or series, with their channels first, sees it."""
        if self.places.ndim not in (3, 4) or len(self.places) != 1:
            raise Unsupported(f"takes the shape {self.places.shape}, not one image or series")
        pixels = np.moveaxis(self.places[0], 0, -1)
        pixels = pixels.reshape(-1, *pixels.shape[-2:])
        lines, columns = (np.flatnonzero((pixels != ZERO).any(axis=(n, 2))) for n in (1, 0))
        top, left, bottom, right = map(int, (lines[0], columns[0], lines[-1] + 1, columns[-1] + 1))
        inner, (height, width, _) = pixels[top:bottom, left:right], pixels.shape
        in_order, upright = np.arange(prod(self.node.image)), inner.shape[1] == 1
        for swapped in upright, not upright:  # The core's lines may be longer than its columns.
            image = inner.swapaxes(0, 1) if swapped else inner
            shape = cast(Image, image.shape)
            if np.array_equal(image.ravel(), in_order) and self.node.frame.take_as(shape):
                return View((height, width), (top, left, height - bottom, width - right), swapped)
        raise Unsupported("takes an image whose pixels and channels were mixed up, cut or padded")


@dataclass(frozen=True)
class View:
    """An image as the file has it."""

    #: Its height and width, with the zeros around it.
    size: Pair
    zeros: Padding
    #: Whether its lines are the columns of the core's image.
    swapped: bool

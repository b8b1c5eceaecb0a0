"""How much of their fixed-point formats a network's values use."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from unfading.rtl.formats import WORD, WORD_MIN

from ..learning.learner import Learner


class Range(BaseModel):
    """How some values are spread over their format."""

    min: float
    max: float
    #: The format holds multiples of ``step`` from ``-limit`` to just under ``limit``.
    step: float
    limit: float
    #: Item 0 counts zeros, and item ``b`` magnitudes from ``step * 2**(b - 1)`` up to twice that.
    histogram: list[int]

    @classmethod
    def of(cls, codes: NDArray[np.integer], point: int) -> Self:
        """That of codes with ``point`` fraction bits."""
        step = 2.0**-point
        _, bits = np.frexp(codes.astype(np.float32).ravel())
        return cls(
            min=int(codes.min()) * step,
            max=int(codes.max()) * step,
            step=step,
            limit=-WORD_MIN * step,
            histogram=np.bincount(bits.clip(max=WORD.width - 1), minlength=WORD.width).tolist(),
        )


class LayerRanges(BaseModel):
    """The ranges of one layer."""

    weights: Range
    #: What the layer puts out: ReLUs, or the last layer's logits.
    activations: Range


def value_ranges(learner: Learner, x: ArrayLike) -> list[LayerRanges]:
    """For each layer from the input up, with activations taken on the samples ``x``."""
    frozen = learner.frozen()
    outputs = frozen.activations(learner.encode(x))
    layers = zip(frozen.network.layers, frozen.codes, outputs, frozen.points, strict=True)
    return [
        LayerRanges(
            weights=Range.of(weights, layer.weight_point), activations=Range.of(codes, point)
        )
        for layer, weights, codes, point in layers
    ]

"""Makes each repeat of an exemplar differ from the last, so that none can be learned by heart."""

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray
from pydantic import Field

from unfading.rtl.errors import UnfadingError

from ..learning.augmentation import moved
from ..learning.method import Method
from ..learning.samples import Indices, Inputs, Jobs
from ..learning.view import LearnerView
from ..networks.architectures import image_shape
from .exemplars import centred

#: Height, width and channels.
Shape = tuple[int, int, int]

#: Samples with their jobs, and which of them to train on.
type Repeats = tuple[Inputs, Jobs, Indices]

_ROWS_AT_ONCE = 1024


class Variation(Method.Settings):
    """How the repeats are varied."""

    jitter: int = Field(0, ge=0, le=16)
    """Each repeat of an exemplar, an image, moves up to this many pixels."""
    patch: int = Field(0, ge=0, le=4096)
    """A square of a new image, this many pixels wide, is pasted over each repeat."""
    exchange: float = Field(0.0, ge=0, le=2)
    """Each repeat moves by this share of how a new sample differs from its class's mean, and each
    new sample by this share of how an exemplar does."""

    @property
    def varies(self) -> bool:
        """Whether the repeats differ at all."""
        return bool(self.jitter or self.patch or self.exchange)

    def check_images(self, learner: LearnerView) -> None:
        """Refuse what only works on images, if the exemplars will not be images of that size."""
        for name in "jitter", "patch":
            if not getattr(self, name):
                continue
            if learner.settings.network == "resnet18":
                raise UnfadingError(
                    f"resnet18 keeps features as exemplars, not images. Set {name}=0."
                )
            height, width, _ = image_shape(learner.shape, name)
            if self.patch >= min(height, width):
                raise UnfadingError(
                    f"A patch of {self.patch} pixels would hide an image of {height} x {width}. "
                    f"Set patch to about {min(height, width) // 3}."
                )

    def vary(self, learner: LearnerView, exemplars: Repeats, new: Repeats) -> Inputs:
        """The repeats of the exemplars, and then those of the new samples."""
        (old_inputs, old_jobs, old_rows), (inputs, jobs, rows) = exemplars, new
        rehearsed, fresh = old_inputs[old_rows], inputs[rows]
        if self.jitter:
            shape = image_shape(learner.shape, "jitter")
            random = learner.random("jitter", learner.steps)
            rehearsed = shifted(rehearsed, shape, self.jitter, random)
        if self.patch:
            shape = image_shape(learner.shape, "patch")
            random = learner.random("patch", learner.steps)
            rehearsed = patched(rehearsed, inputs, shape, self.patch, random)
        if self.exchange:
            # Both ways, or how widely a sample is scattered would tell old from new.
            random = learner.random("exchange", learner.steps)
            rehearsed = scattered(rehearsed, inputs, jobs["label"], self.exchange, random)
            fresh = scattered(fresh, old_inputs, old_jobs["label"], self.exchange, random)
        return np.concatenate([rehearsed, fresh])


def shifted(images: Inputs, shape: Shape, reach: int, random: RandomState) -> Inputs:
    """Each moved by up to ``reach`` pixels each way."""
    down, across = random.randint(2 * reach + 1, size=(2, len(images)), dtype=np.int32)
    return moved(images, shape, reach, down, across)


def patched(images: Inputs, donors: Inputs, shape: Shape, side: int, random: RandomState) -> Inputs:
    """Each with a square of a donor pasted over it, in the place that it had in the donor."""

    def stretches(length: int) -> NDArray[np.bool_]:
        starts = random.randint(length - side + 1, size=(len(images), 1), dtype=np.int32)
        return (starts <= np.arange(length)) & (np.arange(length) < starts + side)

    squares = stretches(shape[0])[:, :, None, None] & stretches(shape[1])[:, None, :, None]
    chosen = donors[random.randint(len(donors), size=len(images), dtype=np.int32)]
    pasted = np.where(squares, chosen.reshape(-1, *shape), images.reshape(-1, *shape))
    return pasted.reshape(images.shape)


def scattered(
    samples: Inputs, donors: Inputs, labels: Indices, share: float, random: RandomState
) -> Inputs:
    """Each moved by this share of how a donor differs from the mean donor with the same label."""
    moves = np.empty(donors.shape, np.int32)
    for label in np.unique(labels):
        moves[labels == label] = np.rint(share * centred(donors[labels == label]))
    chosen = random.randint(len(donors), size=len(samples), dtype=np.int32)
    result = np.empty(samples.shape, np.result_type(samples, donors))
    limits = np.iinfo(result.dtype)
    for start in range(0, len(samples), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        result[rows] = (samples[rows] + moves[chosen[rows]]).clip(limits.min, limits.max)
    return result

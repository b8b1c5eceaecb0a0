"""Shifts and mirrors the images that are trained on, anew in every epoch."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unfading.firmware.passes import Image
from unfading.rtl.errors import UnfadingError

from ..networks.architectures import image_shape
from .samples import Indices, Inputs
from .view import LearnerView

_STEPS_A_STREAM = 1024


def augments(learner: LearnerView) -> bool:
    """Whether the settings ask for it. Refuses them if the device is not given images."""
    settings = learner.settings
    for name in "shifts", "flips":
        if getattr(settings, name):
            if settings.network in ("resnet18", "cnn1d"):
                raise UnfadingError(f"{settings.network} trains on no images. Leave out {name}.")
            image_shape(learner.shape, name)
    return settings.flips or bool(settings.shifts and _reach(learner))


def augmented(learner: LearnerView, rows: Inputs) -> Inputs:
    """The rows of the learner's next steps. Soft targets after an image stay as they are."""
    shape, reach = image_shape(learner.shape, "shifts"), _reach(learner)
    down, across, side = _lots(learner, len(rows)).T
    width, choices = learner.network.inputs, 2 * reach + 1
    images = moved(rows[:, :width], shape, reach, down % choices, across % choices)
    if learner.settings.flips:
        flipped = side % 2 == 1
        images[flipped] = images.reshape(-1, *shape)[flipped, :, ::-1].reshape(-1, width)
    return np.hstack([images, rows[:, width:]])


def moved(images: Inputs, shape: Image, reach: int, down: Indices, across: Indices) -> Inputs:
    """Each moved by ``reach`` less its ``down`` and its ``across``. The edges are repeated."""
    margins = [(0, 0), (reach, reach), (reach, reach), (0, 0)]
    padded = np.pad(images.reshape(-1, *shape), margins, mode="edge")
    views = sliding_window_view(padded, shape, axis=(1, 2, 3))
    return views[np.arange(len(images)), down, across].reshape(images.shape)


def _reach(learner: LearnerView) -> int:
    return int(learner.settings.shifts * min(image_shape(learner.shape, "shifts")[:2]))


def _lots(learner: LearnerView, steps: int) -> Indices:
    """Three numbers for each step, whatever batches the steps come in."""
    first, skipped = divmod(learner.steps, _STEPS_A_STREAM)
    streams = range(first, first + (skipped + steps) // _STEPS_A_STREAM + 1)
    lots = [
        learner.random("augmentation", each).randint(1 << 30, size=(_STEPS_A_STREAM, 3), dtype="i4")
        for each in streams
    ]
    return np.concatenate(lots)[skipped:][:steps]

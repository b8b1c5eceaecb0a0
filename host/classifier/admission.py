"""Decides whether later data may be learned, and what it would change. It changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..datasets.labels import class_names, numbered
from ..datasets.raw_data import RawData, check_classes
from ..datasets.scaling import Scaling
from ..datasets.screening import describe_strange, screen, strange_features
from ..datasets.summary import Summary
from ..learning.learner import Learner
from ..learning.rescaling import can_rescale, keep_moments
from ..saved.description import Description

#: Inputs that vary less than this are too fine to learn from.
_LEAST_DEVIATION = 1 / 32


@dataclass(frozen=True)
class Admitted:
    """Data that may be learned, and the learner's labels, scaling and summary once it is."""

    labels: list[str]
    scaling: Scaling
    seen: Summary
    #: Scaled anew, with their outputs, and without the rows of glitches.
    inputs: np.ndarray
    y: NDArray[np.int64]
    #: The classes whose earlier samples can no longer stand beside these.
    outdated: NDArray[np.int64]


def admit(
    data: RawData,
    learner: Learner,
    description: Description,
    before: Summary,
    allow: Collection[str],
    *,
    keep_glitches: bool,
) -> Admitted:
    """``allow`` is the setting of that name."""
    known, old = description.labels, description.scaling
    labels = known + class_names(set(np.unique(data.labels())) - set(known))
    check_classes(data, labels)
    x, y = old.rows(data), numbered(data.labels(), labels)
    strange, shifted = strange_features(x, y, before), "shift" in allow
    if len(strange) and not shifted:
        raise UnfadingError(
            f"In {data.origin}, samples of known labels lie nowhere near those learned before: "
            f"{describe_strange(x, y, before, strange, old.names)}. Nothing was learned. "
            "Check the units or, if the data is right, set allow=shift."
        )
    moved = 2 * len(strange) > x.shape[1]
    outdated = np.unique(y[y < len(known)]) if moved and "damage" in allow else y[:0]
    screened = screen(
        x, y, len(labels), before, keep=keep_glitches, shifted=shifted, channels=old.channels
    )
    seen = before.without(outdated) + screened.summary
    scaling = following(old.including(data), seen, learner, keep_glitches=keep_glitches)
    inputs = scaling.apply(data)
    alike = moved and not len(outdated) and len(y) > 1
    if alike and np.median(inputs.std(axis=0)) < _LEAST_DEVIATION:
        raise UnfadingError(
            f"Beside the earlier samples, those of {data.origin} would all look alike. Nothing "
            "was learned. To drop the earlier samples of their classes, set allow=shift,damage."
        )
    if not screened.sound.all():
        inputs, y = inputs[screened.sound], y[screened.sound]
    return Admitted(labels, scaling, seen, inputs, y, outdated)


def following(scaling: Scaling, seen: Summary, learner: Learner, *, keep_glitches: bool) -> Scaling:
    """The scaling that suits all that has been seen, as far as the learner can follow it."""
    fixed = not can_rescale(learner, learner.methods, scaling.channels or len(scaling.offset))
    if keep_moments(learner.methods) and not fixed:  # Keeping glitches compresses no feature.
        scaling, fixed = scaling.following(seen, keep=True), True
    return scaling.following(seen, keep=keep_glitches, fixed=fixed)

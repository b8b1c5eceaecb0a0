"""Learners without the method's own state: to predict with, and to train for a trial."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from unfading.firmware.device import Device

from ..errors import LearningWarning
from ..learning.learner import Learner
from ..methods.balance import pooled
from ..methods.discriminant import ONE
from ..saved.description import Description
from ..saved.learners import restore_weights
from ..saved.snapshots import Snapshot
from ..settings.training import Settings
from .examples import Examples
from .heads import ON_INPUTS, WEIGHT_POINT, Head

_PLAIN: dict[str, Any] = {"method": "sgd", "weight_decay": 0}


def predicting(
    description: Description, head: Head, weights: Snapshot, device: str | Device
) -> Learner:
    """The network that predicts. Without its method's arrays it fits a smaller device."""
    shape, classes = description.scaling.shape, len(description.labels)
    if head.kind in ON_INPUTS:
        # A frozen backbone on the host is what gives the device its inputs.
        network = "resnet18" if description.settings.network == "resnet18" else "mlp"
        hidden = [layer.shape[1] for layer in head.layers[:-1]]
        settings: dict[str, Any] = {
            "network": network,
            "hidden": hidden,
            "weight_point": WEIGHT_POINT,
        }
    else:
        settings = _plain(description)
    learner = Learner(shape, classes, device=device, **settings)
    try:
        if head.kind not in ON_INPUTS:
            restore_weights(learner, weights)
        for region, codes in zip(learner.memory.weights[::-1], head.layers[::-1], strict=False):
            learner.device.write(region, codes)
    except BaseException:
        learner.close()
        raise
    return learner


def trained(description: Description, examples: Examples, changes: Mapping[str, Any]) -> Learner:
    """A new network on the model, which has learned these samples in equal shares a class."""
    shape, settings = description.scaling.shape, _plain(description) | dict(changes)
    if settings["network"] == "resnet18":
        shape, settings["network"] = examples.codes.shape[1:], "mlp"
    learner = Learner(shape, len(description.labels), **settings)
    rows = np.arange(len(examples)).repeat(examples.weights)
    rows = rows[pooled(rows[:0], examples.y[rows], learner.random("trial"))[1]]
    codes = examples.codes[rows]
    with warnings.catch_warnings(action="ignore", category=LearningWarning):
        learner.learn(codes if codes.dtype == np.uint8 else codes / ONE, examples.y[rows])
    return learner


def _plain(description: Description) -> dict[str, Any]:
    settings = description.settings.model_dump(include=set(Settings.model_fields))
    return settings | _PLAIN | {"pretrained": description.start}

"""Nearest-class-mean prediction (Rebuffi et al. 2017), as an output layer."""

from math import isqrt

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.formats import WORD_MAX, WORD_MIN

from ..learning.samples import Indices, Inputs
from ..learning.view import LearnerView


def class_mean_layer(learner: LearnerView, inputs: Inputs, labels: Indices) -> NDArray[np.int16]:
    """The nearest mean by angle is the one with the largest dot product, once all have length one.
    So with those as its weights, the device's own output layer finds it."""
    features = learner.frozen().features(inputs)
    layer = np.zeros(learner.memory.weights[-1].shape, np.int16)
    layer[-1] = WORD_MIN  # A class with no samples never wins.
    for label in np.unique(labels):
        total = features[labels == label].sum(axis=0, dtype=np.int64)
        length = isqrt(sum(each * each for each in total.tolist())) or 1
        codes = np.rint(total / length * (1 << learner.network.layers[-1].weight_point))
        layer[:, label] = [*codes.clip(max=WORD_MAX), 0]
    return layer

"""Changes the scale of a learner's inputs or weights, and keeps what it has learned.

A ReLU passes any positive factor through. So scaling a layer's weights, and the biases of all the
layers above it, scales the logits and changes no prediction, unless a connection bypasses it.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.network import Network
from unfading.rtl.formats import ACTIVATION_POINT, WORD_MAX, WORD_MIN

from ..datasets.summary import Floats
from .method import Holds, Method
from .view import LearnerView

#: The weights from an input grow at most this much. Beyond it, little is left of its old values.
_MOST_GROWTH = 64
#: The first layer as a whole grows at most this much, or its large outputs would upset learning.
_MOST_OVERALL = 2
#: A layer whose largest code is beyond the first is brought back to the second.
_CROWDED, _ROOMY = 0.75 * WORD_MAX, 0.6 * WORD_MAX


def can_rescale(learner: LearnerView, methods: Sequence[Method], scales: int) -> bool:
    """Whether the inputs' scale may change, where they take turns at so many different ones."""
    if _is_rigid(learner, methods) or learner.pretrained:
        return False
    network = learner.network
    sizes = {network.inputs, network.shapes[0][0]}
    unexplained = any(
        method.held(name)[0] is None and sizes & {*np.shape(values)}
        for method in methods
        for name, values in method.state.items()
    )
    if unexplained or learner.settings.network == "resnet18" or not _scalable(network)[0]:
        return False
    if not network.body:
        return True
    first = network.body[0]
    return isinstance(first, Convolution) and not first.depthwise and first.image[2] % scales == 0


def keep_moments(methods: Sequence[Method]) -> bool:
    """Whether any keeps means of the features, which can follow only a linear change of scale."""
    return any(Holds.MEANS in method.holds.values() for method in methods)


def convert_samples(methods: Sequence[Method], convert: Callable[[np.ndarray], np.ndarray]) -> None:
    """Replace the codes of all the samples that methods keep."""
    for method in methods:
        for name, codes in method.state.items():
            if method.held(name)[0] == Holds.SAMPLES:
                method.state[name] = convert(codes)


def rescale_inputs(
    learner: LearnerView, methods: Sequence[Method], gain: Floats, shift: Floats, used: NDArray
) -> None:
    """From now on each input is ``gain`` times what it was, plus ``shift``.

    The weights from an input that has not been ``used`` have learned nothing, and stay. So do those
    from one that is now so much finer that they would vanish.
    """
    for method in methods:
        for name, values in method.state.items():
            if method.held(name)[0] == Holds.MEANS:
                method.state[name] = values * gain + shift * (1 << ACTIVATION_POINT)
            elif method.held(name)[0] == Holds.SCATTER:
                method.state[name] = values * np.outer(gain, gain)
    if not used.any():
        return
    now, coarse = learner.codes()[0], gain > _MOST_GROWTH
    first = now[:-1].astype(np.float64)
    growth = np.where(used & ~coarse, np.minimum(1 / gain, _MOST_GROWTH), 1)
    growth, shift = (np.resize(each, (len(first), 1)) for each in (growth, shift * ~coarse))

    def first_layer(codes: np.ndarray) -> Floats:
        rows = codes[:-1] * growth
        return np.vstack([rows, codes[-1] - (rows * shift).sum(axis=0)])

    grown = first_layer(now)
    sizes = [np.sqrt(np.square(each).sum()) + 1 for each in (first, grown[:-1])]
    factor = min(1, _MOST_OVERALL * sizes[0] / sizes[1], WORD_MAX / (np.abs(grown).max() + 1))

    def change(layer: int, codes: np.ndarray) -> Floats:
        return _scaled(codes, 1, factor) if layer else factor * first_layer(codes)

    _change_weights(learner, methods, change)
    for method in methods:
        for name, values in method.state.items():
            holds, layer = method.held(name)
            if holds == Holds.IMPORTANCE and not layer:
                method.state[name][:-1] = values[:-1] / np.square(growth)


def make_room(learner: LearnerView, methods: Sequence[Method]) -> None:
    """Scale down any layer whose weights have come near the end of their range."""
    if _is_rigid(learner, methods):
        return
    factors, below = [], 1.0
    for codes, scalable in zip(learner.codes(), _scalable(learner.network), strict=True):
        largest = np.abs(_scaled(codes, 1, below)).max()
        factor = _ROOMY / largest if scalable and largest > _CROWDED else 1
        factors.append((factor, below := below * factor))
    if below < 1:
        _change_weights(learner, methods, lambda layer, codes: _scaled(codes, *factors[layer]))


def move_point(learner: LearnerView, methods: Sequence[Method], before: Sequence[int]) -> None:
    """Make codes that had ``before`` fraction bits in each layer stand for the same weights."""
    layers = zip(learner.network.layers, before, strict=True)
    factors = [2.0 ** (layer.weight_point - point) for layer, point in layers]
    _change_weights(learner, methods, lambda layer, codes: codes * factors[layer])


def shrink(learner: LearnerView, factor: float) -> None:
    """Multiply every weight that learns by a factor under one."""
    for region in learner.memory.weights[learner.network.frozen :]:
        learner.device.write(region, _codes(learner.device.read(region) * factor))


def _scalable(network: Network) -> list[bool]:
    """For each layer with weights: whether it learns, and all that follows goes through it."""
    graph = network.graph

    def bypassed(node: int) -> bool:
        later = range(node + 1, graph.last + 1)
        return bool(graph.layers[node].added) or any(min(graph.inputs(n)) < node for n in later)

    free = [not bypassed(node) for node in graph.kernels] + [True] * len(network.head)
    return [each and layer >= network.frozen for layer, each in enumerate(free)]


def _is_rigid(learner: LearnerView, methods: Sequence[Method]) -> bool:
    """Means of a hidden layer could not follow a change below it."""
    return keep_moments(methods) and len(learner.network.shapes) > 1 and learner.steps > 0


def _change_weights(
    learner: LearnerView, methods: Sequence[Method], change: Callable[[int, np.ndarray], Floats]
) -> None:
    """The weights, their anchors, and the copies that methods keep."""
    device, memory = learner.device, learner.memory
    for layer, region in enumerate(memory.weights):
        device.write(region, _codes(change(layer, device.read(region))))
    for layer, region in enumerate(memory.penalties):
        stiffness, anchors = device.read(region)
        device.write(region, np.stack([stiffness, _codes(change(layer, anchors))]))
    for method in methods:
        for name, codes in method.state.items():
            holds, layer = method.held(name)
            if holds == Holds.WEIGHTS:
                method.state[name] = _codes(change(layer, codes))


def _scaled(codes: np.ndarray, rows: float, bias: float) -> Floats:
    return np.vstack([codes[:-1] * float(rows), codes[-1] * float(bias)])


def _codes(values: Floats) -> NDArray[np.int16]:
    return np.rint(values).clip(WORD_MIN, WORD_MAX).astype(np.int16)

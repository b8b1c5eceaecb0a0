"""Scales a network's layers, and chooses their binary points and their rates, from samples.

A ReLU, a pooling and a sum pass any positive factor through. So a layer's outputs can be scaled by
a power of two, and the weights that take them scaled back, without changing any result.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import frexp, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.graph import SAMPLE
from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.network import Network
from unfading.rtl import formats

from ...portable import Floats
from .floating import FloatNetwork, Sizes

#: Each format holds this many times the largest value seen, as learning and new data change that.
_ROOM, _WEIGHT_ROOM, _GRADIENT_ROOM = 8, 4, 2
#: What the head's fixed format leaves for its activations, with that room.
LARGEST_ACTIVATION = (formats.WORD_MAX + 1 >> formats.ACTIVATION_POINT) / _ROOM
#: Logits that reach beyond the last of these, or not up to the first, are brought under the second.
_SMALL_LOGITS, _LARGE_LOGITS = (2, 4), (64, 32)
#: Between these, no shift from one layer's deltas to the next can pass the core's longest.
_DELTA_POINTS = 6, 20
#: The backward pass is measured on this many samples.
_FOR_DELTAS = 64
#: A step at a rate of one moves the logits by this much for each unit of error: the first through
#: the output layer, and the second through all the others together.
_TOP_PULL, _LOWER_PULL = 128, 256
#: A layer that hardly moves the logits would have to change its weights wholly for that.
_MOST_PACE = 8


@dataclass(frozen=True)
class Calibrated:
    """A network that the core can run and train."""

    network: Network
    codes: list[NDArray[np.int16]]
    #: Each layer's multiple of the learning rate.
    paces: list[float]
    #: Its logits for the samples, in real numbers, and how many times the original's those are.
    logits: Floats
    gain: float


def calibrate(original: FloatNetwork, x: Floats, input_scale: float) -> Calibrated:
    """``x`` are rows of the core's inputs, which are ``input_scale`` times the original's."""
    before = original.measure(x / input_scale)
    scales = _scales(original, before, input_scale)
    weights = []
    for node, matrix in original.matrices.items():
        weights.append(matrix * scales[node])
        weights[-1][:-1] /= scales[original.inputs(node)[0]]
    scaled = FloatNetwork(original.network, weights)
    after = scaled.measure(x[:: -(-len(x) // _FOR_DELTAS)], backward=True)

    largest = [size.largest * scales[node] for node, size in enumerate(before.outputs)]
    points = {n: _point(np.abs(each).max() * _WEIGHT_ROOM) for n, each in scaled.matrices.items()}
    body, last = _with_points(scaled, largest, after, points), len(scaled.nodes) - 1
    points[last] = min(points[last], Network.weight_point)  # New outputs need the usual range.
    head_points = tuple(points[node] for node in range(len(body), last + 1))
    codes = [
        np.rint(matrix * 2.0 ** points[node]).clip(formats.WORD_MIN, formats.WORD_MAX)
        for node, matrix in scaled.matrices.items()
    ]
    pulls = [*[_LOWER_PULL / max(len(codes) - 1, 1)] * (len(codes) - 1), _TOP_PULL]
    powers = [after.gradients[node].power or 1 for node in scaled.matrices]
    return Calibrated(
        replace(original.network, body=body, head_points=head_points),
        [each.astype(np.int16) for each in codes],
        [
            min(nearest_power(pull / power), _MOST_PACE)
            for pull, power in zip(pulls, powers, strict=True)
        ],
        before.logits * scales[last],
        scales[last],
    )


def nearest_power(value: float) -> float:
    """Of two. It is 1 for nought."""
    return 2.0 ** frexp(value * sqrt(0.5))[1]


def power_under(value: float) -> float:
    """The largest power of two that is no larger."""
    return 2.0 ** (frexp(value)[1] - 1)


def _scales(network: FloatNetwork, sizes: Sizes, input_scale: float) -> dict[int, float]:
    """Factors that bring each node's outputs to a size of about one."""
    last, features = len(network.nodes) - 1, len(network.network.body) - 1
    ties = (
        (node, each)
        for node in range(last)
        for each in network.inputs(node)[node in network.matrices :]
    )
    scales: dict[int, float] = {}
    for group in _groups(range(SAMPLE, last), ties):
        if SAMPLE in group:
            scales |= dict.fromkeys(group, input_scale)
            continue
        judged = [features] if features in group else group
        power = max(sizes.outputs[n].power / network.nodes[n].outputs for n in judged)
        scale = 1 / nearest_power(sqrt(power))
        if (largest := max(sizes.outputs[n].largest for n in judged)) * scale > LARGEST_ACTIVATION:
            scale = power_under(LARGEST_ACTIVATION / largest)
        scales |= dict.fromkeys(group, scale)

    scales[last], largest = 1, sizes.outputs[last].largest
    if largest and not _SMALL_LOGITS[0] <= largest <= _LARGE_LOGITS[0]:
        _, wanted = _SMALL_LOGITS if largest < _SMALL_LOGITS[0] else _LARGE_LOGITS
        scales[last] = power_under(wanted / largest)
    return scales


def _with_points(
    network: FloatNetwork, largest: list[float], sizes: Sizes, weight_points: dict[int, int]
) -> tuple[Layer, ...]:
    """A layer shares its points with what it adds. No shift may be negative."""
    body = network.network.body
    ties = ((node, each) for node in range(len(body)) for each in network.inputs(node)[1:])
    groups = {node: group for group in _groups(range(SAMPLE, len(body)), ties) for node in group}
    points, delta_points = {SAMPLE: formats.ACTIVATION_POINT}, {}
    for node in range(len(body)):
        group = [each for each in groups[node] if each != SAMPLE]
        points[node] = _point(max(largest[each] for each in group) * _ROOM)
        if SAMPLE in groups[node]:
            points[node] = points[SAMPLE]
        reach = max(sizes.deltas[each].largest for each in group) * _ROOM
        delta_points[node] = _point(reach, *_DELTA_POINTS)

    for _ in body:  # Lowering a point loses only what the layer could not have given.
        for node in network.network.graph.kernels:
            source, bits = network.inputs(node)[0], weight_points[node]
            for each in groups[node]:
                points[each] = min(points[each], points[source] + bits)
            for each in set(groups[source]) - {SAMPLE}:
                delta_points[each] = min(delta_points[each], delta_points[node] + bits)

    layers = []
    for node, layer in enumerate(body):
        fields: dict[str, Any] = {"point": points[node], "delta_point": delta_points[node]}
        if isinstance(layer, Convolution):
            below = points[network.inputs(node)[0]]
            least = delta_points[node] + max(below, formats.ACTIVATION_POINT) - 31
            most = delta_points[node] + min(below, formats.ACTIVATION_POINT)
            reach = sizes.gradients[node].largest * _GRADIENT_ROOM
            fields["gradient_point"] = _point(reach, least, min(most, 15))
            fields["weight_point"] = weight_points[node]
        layers.append(replace(layer, **fields))
    return tuple(layers)


def _point(reach: float, least: int = 0, most: int = 15) -> int:
    """The most fraction bits with which a word holds this."""
    return min(max(formats.WORD.width - 1 - frexp(reach)[1], least), most)


def _groups(nodes: Iterable[int], ties: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The nodes that are tied together, directly or through others."""
    groups = [[node] for node in nodes]
    for tie in ties:
        joined = sorted(node for group in groups if {*tie} & {*group} for node in group)
        groups = [*(group for group in groups if group[0] not in joined), joined]
    return groups

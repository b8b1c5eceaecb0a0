"""Chooses how raw values become the core's inputs, for a network that expects its own units."""

from dataclasses import replace
from math import sqrt

import numpy as np

from unfading.firmware.graph import SAMPLE
from unfading.firmware.layers.convolution import Convolution
from unfading.rtl.errors import UnfadingError

from ...datasets.scaling import Scaling
from ...portable import Floats
from ...settings.training import Settings
from .calibration import LARGEST_ACTIVATION, nearest_power, power_under
from .floating import FloatNetwork
from .fusing import Fused

#: A channel that is this many times quieter than the input as a whole gets a scale of its own, if
#: there are so many samples to tell by.
_QUIET, _ENOUGH = 8, 20


def units(fused: Fused, settings: Settings, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """For each feature: the fused network takes its raw value minus the first, over the second."""
    network, channels = fused.network.network, _channels(fused.network, shape)
    for name in "input_mean", "input_std":
        if len(values := getattr(settings, name)) not in (1, channels, shape[-1]):
            raise UnfadingError(
                f"{name} has {len(values)} numbers. Give one, or one for each of the {channels} "
                "channels."
            )
    mean, deviation = (
        np.resize(each, network.inputs) for each in (settings.input_mean, settings.input_std)
    )
    return mean - fused.shift * deviation / fused.scale, deviation / fused.scale


def fit_inputs(
    network: FloatNetwork, offset: Floats, unit: Floats, x: np.ndarray, like: Scaling
) -> tuple[FloatNetwork, Scaling, float]:
    """The scaling for rows of raw values like ``x``. Its results are the last figure times what
    the network that is returned takes."""
    plain = Scaling(shape=like.shape)
    fields = ("offset", "spread", "compressed", "least", "most")
    like = like.model_copy(update={name: getattr(plain, name) for name in fields})
    are_pixels = np.array_equal(x, np.rint(x).clip(0, 255)) and x.max() >= 64
    if are_pixels and not offset.any() and not np.ptp(unit):  # Bytes are then their own codes.
        return network, like, float(unit[0] / plain.spread[0])

    taken = (x - offset) / unit
    scale = 1 / nearest_power(sqrt(np.square(taken).mean()))
    if (largest := np.abs(taken).max()) * scale > LARGEST_ACTIVATION:
        scale = power_under(LARGEST_ACTIVATION / largest)
    network, boosts = _boosted(network, taken * scale, _channels(network, like.shape))
    spread = unit / scale / np.resize(boosts, len(unit))
    ends = slice(None if np.ptp(offset) or np.ptp(spread) else 1)
    changes = {"offset": offset[ends].tolist(), "spread": spread[ends].tolist()}
    return network, like.model_copy(update=changes), scale


def _channels(network: FloatNetwork, shape: tuple[int, ...]) -> int:
    body = network.network.body
    return body[0].image[2] if body else shape[-1]


def _boosted(network: FloatNetwork, x: Floats, channels: int) -> tuple[FloatNetwork, Floats]:
    """Quiet channels would be left with few bits, unless their weights take over the difference."""
    users = [n for n in range(len(network.nodes)) if SAMPLE in network.inputs(n)]
    layers = [network.network.body[n] for n in users if network.network.body]
    weigh = (isinstance(each, Convolution) and not each.depthwise for each in layers)
    if len(x) < _ENOUGH or not all(weigh) or any(SAMPLE in network.inputs(n)[1:] for n in users):
        return network, np.ones(1)
    sizes = np.abs(x).reshape(-1, channels)
    quiet = (sizes.max(axis=0) < 1 / _QUIET) & ((sizes > 0).mean(axis=0) > 0.5)
    boosts = np.array([1 / nearest_power(each) for each in sizes.max(axis=0) * quiet])
    weights = {node: matrix.copy() for node, matrix in network.matrices.items()}
    for node in users:
        weights[node][:-1] /= np.resize(boosts, (len(weights[node]) - 1, 1))
    return replace(network, weights=list(weights.values())), boosts

"""How much of a layer is on chip, and how well it uses the multipliers."""

from collections.abc import Mapping

import numpy as np

from unfading.firmware.graph import SAMPLE
from unfading.firmware.layers.layer import Layer
from unfading.firmware.regions import Region
from unfading.rtl.config import CoreConfig

from ..learning.frozen import FrozenNetwork
from ..learning.learner import Learner
from ..learning.samples import Inputs


def on_chip_share(region: Region, config: CoreConfig) -> float:
    """Of its words."""
    words = region.words(config)
    return round(min(max(config.fast_words - region.address, 0), words) / words, 3)


def busy_shares(
    learner: Learner, inputs: Inputs, cycles: Mapping[int | None, int]
) -> dict[int, float]:
    """For each layer with weights, numbered through the body and then the head.

    Its multiplications forward, backward and for the gradient count as far as the share of its
    inputs, or of its deltas, that are not zero. Pooling and additions are taken to keep it.
    """
    network, config = learner.network, learner.device.config
    graph, body = network.graph, len(network.body)
    owners = [*graph.kernels, *range(body, body + len(network.head))]
    outputs = FrozenNetwork(network, learner.codes()).activations(inputs)
    density = {SAMPLE: np.mean(inputs != 0)}
    density |= {owner: np.mean(each != 0) for owner, each in zip(owners, outputs, strict=True)}
    for node in range(body):
        density.setdefault(node, density[graph.inputs(node)[0]])

    shares = {}
    for index, (owner, layer) in enumerate(zip(owners, network.layers, strict=True)):
        if owner < body:
            source, multipliers = graph.inputs(owner)[0], config.picked * config.vector
            # What has no ReLU of its own gets the deltas of the layer that adds it.
            masked = owner if layer.rectified else next(iter(graph.users(owner)), owner)
            backward, inside = graph.learns[source] * density[masked], _inside(network.body[owner])
        else:
            source, multipliers = owner - 1, config.lanes * config.arrays
            backward, inside = (index > network.frozen) * density[source], 1.0
        passes = inside * (density[source] * (1 + (index >= network.frozen)) + backward)
        shares[owner] = round(
            float(layer.multiplications * passes / multipliers / cycles[owner]), 3
        )
    return shares


def _inside(layer: Layer) -> float:
    """The share of its window's taps that are not over padding."""
    share = 1.0
    for axis, size in zip(layer.axes, layer.image, strict=False):
        pixels = (
            axis.start + axis.stride * np.arange(axis.positions)[:, None] + np.arange(axis.taps)
        )
        share *= float(np.mean((pixels >= 0) & (pixels < size)))
    return share

"""The weights that a new network starts with."""

from collections.abc import Sequence
from math import prod, sqrt

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.network import Network
from unfading.rtl.errors import UnfadingError
from unfading.rtl.formats import WORD_MAX

from ..datasets.scaling import Scaling
from ..seeding import generator
from ..settings.training import Settings
from .pretrained import Pretrained

#: A residual branch starts this small, so that without batch norm each block is near the identity.
_BRANCH = 1 / 4


def initial_codes(network: Network, index: int, settings: Settings) -> NDArray[np.int16]:
    """Those of one layer: uniform, with no bias. They are as wide as He's in a convolution, and
    as Glorot's in a dense layer and in LeNet-5."""
    layer = network.layers[index]
    rows, columns = layer.shape
    if isinstance(layer, Convolution) and settings.network != "lenet5":
        reach = sqrt((6 if layer.rectified else 3) / (rows - 1)) * (_BRANCH if layer.added else 1)
    else:
        reach = sqrt(6 / (rows - 1 + columns))
    faint = not index and settings.contrast < 1
    limit = min(
        round(reach * 2**layer.weight_point / (settings.contrast if faint else 1)), WORD_MAX
    )
    random = generator(settings.seed, "weights", index)
    codes = random.randint(-limit, limit + 1, layer.shape, dtype=np.int16)
    if faint:  # Larger weights would also magnify what all the inputs have in common.
        centred = codes - codes[:-1].sum(axis=0, dtype=np.int64) // (rows - 1)
        codes = centred.clip(-WORD_MAX, WORD_MAX).astype(np.int16)
    codes[-1] = 0
    return codes


def untrained(
    body: Sequence[Layer], shape: tuple[int, ...], outputs: int, settings: Settings
) -> Pretrained:
    """A user's own graph. It takes the place of an imported network, and so is saved as one is."""
    if settings.network != "mlp":
        raise UnfadingError(f"Give a body or network={settings.network!r}, not both.")
    network = Network(prod(shape), settings.hidden, outputs, settings.weight_point, tuple(body))
    layers = range(len(network.layers))
    return Pretrained(
        network,
        codes=[initial_codes(network, layer, settings) for layer in layers],
        paces=[1 if layer else 1 / settings.contrast for layer in layers],
        labels=[None] * outputs,
        scaling=Scaling(shape=shape),
        gain=1,
        columns=list(range(outputs)),
    )

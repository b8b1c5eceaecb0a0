"""The weights that a new network starts with."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.network import Network
from unfading.rtl.formats import WORD_MAX

from ..seeding import generator
from ..settings.training import Settings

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

"""The frozen copy that methods put their questions to."""

import hashlib

import numpy as np
import pytest

from unfading.firmware.layers.convolution import convolutions
from unfading.firmware.network import Network
from unfading.host import UnfadingError
from unfading.host.learning.frozen import FrozenNetwork

NETWORK = Network(16 * 16, (12, 8), 4, body=convolutions((16, 16, 1), (6, 16)))
RANDOM = np.random.RandomState(0)
FROZEN = FrozenNetwork(NETWORK, [RANDOM.randint(-2000, 2400, shape) for shape in NETWORK.shapes])
INPUTS = RANDOM.randint(256, size=(5, NETWORK.inputs)).astype(np.uint8)


def test_each_sample_has_its_own_gradient():
    errors = 2 * (FROZEN.logits(INPUTS) / 256)
    found = zip(FROZEN.gradients(INPUTS, errors), FROZEN.features(INPUTS), errors, strict=True)
    for gradients, features, error in found:
        assert [each.shape for each in gradients] == NETWORK.shapes
        np.testing.assert_array_equal(gradients[-1], np.outer([*features / 256, 1], error))


def test_gradients_have_the_same_bits_on_every_machine():
    gradients = [each for sample in FROZEN.gradients(INPUTS, np.eye(5, 4) - 0.3) for each in sample]
    assert all(each.any() for each in gradients)
    digest = hashlib.sha256(b"".join(each.astype("<f8").tobytes() for each in gradients))
    assert digest.hexdigest()[:16] == "0485b8d36fb8898b"


def test_every_sample_needs_its_errors():
    with pytest.raises(UnfadingError, match="each of the 5 samples"):
        FROZEN.gradients(INPUTS, np.ones((4, 4)))

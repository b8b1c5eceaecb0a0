"""Activations and gradients from inside the model, against floating point."""

import numpy as np
import pytest
from floating_point import Trace, finite_differences

from unfading.firmware.layers.convolution import convolutions
from unfading.firmware.network import Network
from unfading.rtl.errors import UnfadingError
from unfading.sim.probe import Probe

SCALE = 1 << 13
MLP = Network(12, (9, 7), 5)
DEEP = Network(6, (8, 8, 8, 8), 4)
CONVOLUTIONAL = Network(14 * 10 * 2, (7,), 5, body=convolutions((14, 10, 2), (3, 4), kernel=3))
EACH_NETWORK = pytest.mark.parametrize("network", [MLP, DEEP, CONVOLUTIONAL], ids=str)


def case(network, samples=3):
    """Weights, their probe, and the codes of some samples."""
    random = np.random.RandomState(1)
    codes = [
        np.rint(random.normal(0.1 / rows, (1.5 / rows) ** 0.5, (rows, columns)) * SCALE)
        for rows, columns in network.shapes
    ]
    inputs = random.randint(-128, 256, (samples, network.inputs))
    return [each / SCALE for each in codes], Probe(network, codes), inputs


def assert_gradients(network, weights, sample, found, loss):
    """To within the rounding of the activations."""
    expected = finite_differences(
        lambda: loss(Trace(network, weights, sample / 256).logits), weights
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert theirs.any()
        np.testing.assert_allclose(ours, theirs, atol=0.01 * abs(theirs).max())


@EACH_NETWORK
def test_every_layer_puts_out_what_floating_point_does_if_it_rounds_alike(network):
    weights, probe, inputs = case(network)
    found = probe.activations(inputs)
    for n, sample in enumerate(inputs):
        trace = Trace(network, weights, sample / 256, rounds=True)
        # A convolution's outputs are those after its pooling.
        expected = [trace.nodes[1].ravel(), *trace.levels] if network.body else trace.levels[1:]
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_array_equal(ours[n] / 256, theirs)


def test_any_layers_and_any_number_of_samples_may_be_asked_for():
    _, probe, inputs = case(CONVOLUTIONAL, samples=4100)
    every = probe.activations(inputs)
    for layers in slice(-1, None), slice(-2, -1), slice(1, 3), slice(None, None, -2):
        for samples in slice(0), slice(4090, None):
            found = probe.activations(inputs[samples], layers)
            for ours, theirs in zip(found, every[layers], strict=True):
                np.testing.assert_array_equal(ours, theirs[samples])


@EACH_NETWORK
@pytest.mark.parametrize("size", [1e-9, 1, 1e6])
def test_the_gradient_follows_any_error_of_any_size(network, size):
    weights, probe, inputs = case(network)
    error = np.random.RandomState(2).normal(0, size, network.outputs)
    assert_gradients(network, weights, inputs[0], probe.gradients(inputs[0], error), error.dot)


@EACH_NETWORK
def test_the_gradient_of_the_squared_norm_of_the_logits(network):
    weights, probe, inputs = case(network)
    inputs *= 8  # Large enough for a kernel's gradient to saturate at first.
    for sample, logits in zip(inputs, probe.activations(inputs)[-1] / 256, strict=True):
        found = probe.gradients(sample, 2 * logits)
        assert_gradients(network, weights, sample, found, lambda z: z @ z)


def test_a_gradient_owes_nothing_to_the_samples_before_it():
    (_, used, inputs), (_, fresh, _) = case(CONVOLUTIONAL), case(CONVOLUTIONAL)
    used.gradients(inputs[0], np.ones(5))
    found, expected = (each.gradients(inputs[1], np.arange(5.0)) for each in (used, fresh))
    assert [each.tobytes() for each in found] == [each.tobytes() for each in expected]
    assert not any(each.any() for each in used.gradients(inputs[1], np.zeros(5)))


def test_inputs_and_errors_that_do_not_suit_the_network_are_refused():
    _, probe, inputs = case(MLP)
    with pytest.raises(UnfadingError, match="12 inputs"):
        probe.activations(np.hstack([inputs, inputs]))
    with pytest.raises(UnfadingError, match="whole numbers"):
        probe.activations(inputs / 256)
    for error in np.ones(4), np.full(5, np.nan):
        with pytest.raises(UnfadingError, match="5 finite errors"):
            probe.gradients(inputs[0], error)

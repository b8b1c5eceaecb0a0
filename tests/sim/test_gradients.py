"""The model against a floating-point network that shares no code with it."""

import numpy as np
import pytest
from floating_point import Trace, finite_differences
from scipy.special import log_softmax, softmax

from unfading.firmware.compiler import compile_firmware
from unfading.firmware.layers.convolution import convolutions
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network, Rule
from unfading.firmware.packing import pack
from unfading.firmware.updates import INTEGRAL_POINT
from unfading.rtl import formats, isa
from unfading.rtl.isa import Counter, Speculation
from unfading.sim.model import Model

RATE, SCALE = 0.1, 1 << 13
MLP = Network(12, (9, 7), 5)
DEEP = Network(6, (8, 8, 8, 8), 4)
CONVOLUTIONAL = Network(14 * 10 * 2, (7,), 5, body=convolutions((14, 10, 2), (3, 4), kernel=3))


def backpropagate(weights, x, error, masks=None):
    """The gradients of an MLP for an output error, with the given ReLU masks or the real ones."""
    inputs = [x]
    for matrix in weights[:-1]:
        inputs.append(np.maximum(inputs[-1] @ matrix[:-1] + matrix[-1], 0))
    masks, gradients = masks or [each > 0 for each in inputs[1:]], []
    for layer in reversed(range(len(weights))):
        gradients.insert(0, np.outer([*inputs[layer], 1], error))
        error = weights[layer][:-1] @ error * (masks[layer - 1] if layer else 0)
    return gradients


class Trial:
    """One sample and one network, whose values fixed point holds exactly."""

    def __init__(self, network, seed, **rule):
        random, self.model = np.random.RandomState(seed), Model()
        self.network, self.random = network, random
        self.memory = memory = MemoryMap(
            network, Needs(True, True, True, True, True), self.model.config
        )
        self.weights = [
            np.rint(random.normal(0.1 / rows, (1.5 / rows) ** 0.5, (rows, columns)) * SCALE) / SCALE
            for rows, columns in network.shapes
        ]
        self.x = random.randint(-128, 256, network.inputs) / 256
        self.firmware = compile_firmware(memory, Rule((RATE,) * len(self.weights), **rule))
        self.model.write(memory.program(len(self.firmware.instructions)), self.firmware.entries)
        self.model.write(memory.labels, self.firmware.labels)
        for region in *memory.gates, *memory.filter_gates:
            self.model.write(region, 1 << formats.GATE_POINT)
        for region, matrix in zip(memory.weights, self.weights, strict=True):
            self.model.write(region, matrix * SCALE)

    def logits(self):
        return Trace(self.network, self.weights, self.x).logits

    def step(self, label, first=0, targets=()):
        """The gradients that the model's step amounts to."""
        last, sample = self.network.outputs - 1, np.rint([[*self.x * 256, *targets]]).astype("i2")
        job = pack(
            isa.Job,
            entry=[self.firmware.train],
            label=label,
            first=first,
            last=last,
            taught=len(targets),
        )
        _, self.counts = self.model.run(job, sample)
        after = (self.model.read(region) / SCALE for region in self.memory.weights)
        return [(old - new) / RATE for old, new in zip(self.weights, after, strict=True)]


def assert_close(found, expected):
    """To within the rounding of activations, probabilities and a weight's last bit."""
    for ours, theirs in zip(found, expected, strict=True):
        assert abs(theirs).max() > 0.02, "too small a gradient to tell anything"
        np.testing.assert_allclose(ours, theirs, atol=0.01 * abs(theirs).max() + 2 / SCALE / RATE)


@pytest.mark.parametrize("network", [MLP, DEEP, CONVOLUTIONAL], ids=str)
@pytest.mark.parametrize("first", [0, 2])
def test_a_step_follows_the_gradient_of_the_cross_entropy(network, first):
    trial = Trial(network, seed=1)
    expected = finite_differences(
        lambda: -log_softmax(trial.logits()[first:])[3 - first], trial.weights
    )
    assert_close(trial.step(3, first), expected)


@pytest.mark.parametrize("network", [MLP, CONVOLUTIONAL], ids=str)
def test_soft_targets_add_the_gradient_of_a_distillation_loss(network):
    weight, temperature, teacher = 1.5, 2, np.array([0.7, 0.1, 0.2])
    trial = Trial(network, seed=1, soft_weight=weight, soft_temperature=temperature, skip=1)

    def loss():
        z = trial.logits()
        distillation = -teacher @ log_softmax(z[:3] / temperature)
        return weight * temperature * distillation - log_softmax(z)[4]

    targets = teacher * weight * (1 << formats.DELTA_POINT)
    assert_close(trial.step(4, targets=targets), finite_differences(loss, trial.weights))
    assert trial.counts[Counter.MISSES] == 1


@pytest.mark.parametrize("network", [MLP, CONVOLUTIONAL], ids=str)
def test_the_path_integral_squares_a_gradient_after_summing_it(network):
    trial = Trial(network, seed=1, integral_rate=1)
    gradients = finite_differences(lambda: -log_softmax(trial.logits())[3], trial.weights)
    error = 1 - softmax(trial.logits())[3]
    for gradient in gradients[len(network.kernels) :]:
        # A delta, which is its bias's gradient, counts as at most the size of the output error.
        gradient /= np.maximum(abs(gradient[-1]) / error, 1)
    trial.step(3)
    for region, gradient in zip(trial.memory.integrals, gradients, strict=True):
        low, high = trial.model.read(region).astype(np.uint16)
        found = (low + high * 65536.0) / (1 << INTEGRAL_POINT)
        np.testing.assert_allclose(found, gradient**2, atol=0.04 * (gradient**2).max())


@pytest.mark.parametrize("speculation", [Speculation.SCALED, Speculation.LITERAL])
def test_a_hit_backpropagates_the_history_through_the_speculated_masks(speculation):
    trial, label = Trial(MLP, seed=1, speculation=speculation, threshold=1), 3
    history, masks = (
        np.array([0.3, 0.05, 0.15, 0.4, 0.1]),
        [np.arange(n) % 3 > 0 for n in MLP.hidden],
    )
    trial.model.write(trial.memory.history, np.rint(history * (1 << formats.PROBABILITY_POINT)))
    trial.model.write(trial.memory.biased_relu, np.where([*masks[0], 0, *masks[1], 0], 128, 127))

    error, real = history - np.eye(5)[label], softmax(trial.logits())
    if speculation == Speculation.SCALED:
        error *= (1 - real[label]) / (1 - history[label])
        masks[0] = trial.x @ trial.weights[0][:-1] + trial.weights[0][-1] > 0
    assert_close(trial.step(label), backpropagate(trial.weights, trial.x, error, masks))
    assert trial.counts[Counter.HITS] == 1
    blended = trial.model.read(trial.memory.history)[label] / (1 << formats.PROBABILITY_POINT)
    np.testing.assert_allclose(blended, 0.2 * real + 0.8 * history, atol=0.002)


def test_a_miss_backpropagates_the_real_softmax():
    trial = Trial(DEEP, seed=1, speculation=Speculation.SCALED)
    error = softmax(trial.logits()) - np.eye(4)[3]
    assert_close(trial.step(3), backpropagate(trial.weights, trial.x, error))
    assert trial.counts[Counter.MISSES] == 1


def test_settling_leaves_the_mean_step_as_it_was():
    trial, steps, updates = Trial(MLP, seed=1, skip=1), [], 0
    label = trial.logits().argmax()
    for _ in range(1500):
        steps.append(trial.step(label)[-1])
        updates += trial.counts[Counter.MISSES]
        for region, matrix in zip(trial.memory.weights, trial.weights, strict=True):
            trial.model.write(region, matrix * SCALE)
    error = softmax(trial.logits()) - np.eye(5)[label]
    assert updates / 1500 == pytest.approx(-error[label], abs=0.04)
    expected = backpropagate(trial.weights, trial.x, error)[-1]
    np.testing.assert_allclose(np.mean(steps, axis=0), expected, atol=0.06 * abs(expected).max())

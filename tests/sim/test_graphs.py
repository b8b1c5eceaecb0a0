"""Training steps through graphs of layers, against floating point."""

from dataclasses import replace
from math import prod

import numpy as np
import pytest
from floating_point import Trace, finite_differences
from random_graphs import random_body
from scipy.special import softmax

from unfading.firmware.compiler import compile_firmware
from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.pooling import Addition, AveragePooling, MaxPooling
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network, Rule
from unfading.firmware.packing import pack
from unfading.firmware.updates import INTEGRAL_POINT
from unfading.rtl import isa
from unfading.rtl.isa import Counter
from unfading.sim.model import LARGEST, Model
from unfading.sim.probe import Probe

RATE, OPEN = 1 / 32, 512


def network(image, *layers, hidden=(), frozen=0):
    """Each layer is a kind and its fields, less the image."""
    body, shapes = [], [image]
    for kind, fields in layers:
        body.append(kind(image=shapes[fields.get("source", -1)], **fields))
        shapes.append(body[-1].output_shape)
    return Network(prod(image), hidden, 4, body=tuple(body), frozen=frozen)


def conv(filters=3, kernel=(3, 3), padding=(1, 1, 1, 1), **fields):
    return Convolution, {"filters": filters, "kernel": kernel, "padding": padding, **fields}


def most(kernel=(2, 2), **fields):
    return MaxPooling, {"kernel": kernel, **fields}


def mean(kernel=(2, 2), **fields):
    return AveragePooling, {"kernel": kernel, **fields}


def add(added, **fields):
    return Addition, {"added": added, **fields}


IMAGE, BARE, SAME = (6, 5, 3), (0, 0, 0, 0), (1, 1, 1, 1)
LINEAR = conv(rectified=False)
NETWORKS = {
    "uneven": network(IMAGE, conv(), conv(17, (7, 2), (3, 0, 1, 2)), conv(2, (1, 4), BARE)),
    "strided": network((9, 8, 2), conv(), conv(stride=(2, 3)), conv(stride=(1, 2))),
    "stride over kernel": network((8, 8, 2), conv(), conv(5, (1, 2), BARE, stride=(3, 3))),
    "series": network((1, 40, 2), conv(4, (1, 7), BARE), conv(4, (1, 5), BARE, stride=(1, 2))),
    "depthwise": network(IMAGE, conv(19), conv(19, depthwise=True, stride=(2, 2))),
    "adds the sample": network(IMAGE, conv(), conv(added=-2)),
    "adds its source": network(IMAGE, conv(), conv(added=-1)),
    "doubles its source": network(IMAGE, conv(), add(-1)),
    "small kernel adds its source": network((9, 9, 2), conv(2), conv(2, (1, 1), BARE, added=-1)),
    "chain of blocks": network(IMAGE, conv(), conv(), conv(added=-2), conv(), conv(added=-2)),
    "chain of sums": network(IMAGE, conv(), LINEAR, add(-2), add(-2), add(-2, rectified=True)),
    "projection": network(
        IMAGE,
        conv(),
        conv(5, (1, 1), BARE, stride=(2, 2), rectified=False),
        conv(5, stride=(2, 2), source=-2),
        conv(5, added=-2),
    ),
    "three users": network(IMAGE, conv(), conv(), conv(source=-2, added=-1), conv(added=-3)),
    "max beside a sum": network(IMAGE, conv(), most((3, 3), padding=SAME), conv(added=-2)),
    "overlapping max": network(IMAGE, conv(), most((3, 3), stride=(2, 1), padding=(1, 0, 2, 1))),
    "signed max": network(IMAGE, LINEAR, most(padding=SAME), most(rectified=True)),
    "tied max": network(IMAGE, LINEAR, most((3, 3)), most((2, 2))),
    "global max": network(IMAGE, conv(18), most((6, 5))),
    "mean": network(IMAGE, conv(), mean((3, 2), stride=(2, 1), padding=(1, 1, 0, 1))),
    "global mean": network(IMAGE, conv(18, delta_point=14), mean((6, 5)), hidden=(6,)),
    "points": network(
        IMAGE,
        conv(point=11, delta_point=13, weight_point=14, gradient_point=11),
        most(point=10, delta_point=11),
        conv(point=6, weight_point=12),
        conv(point=12, delta_point=14),
    ),
    "rounded features": network(IMAGE, conv(20, point=12), most((1, 1), point=12)),
    "max that rounds to zero": network(IMAGE, conv(point=10), most(point=2)),
    "pooling alone": network(IMAGE, most(), mean(), hidden=(5,)),
    "wide": network((2, 2, 3), conv(70), conv(50, (2, 2), BARE), conv(50, depthwise=True)),
    "frozen body": network(IMAGE, conv(), conv(), conv(added=-2), conv(), frozen=2),
    "frozen head": network(IMAGE, conv(), most(), hidden=(9, 8), frozen=2),
    "32 layers": network((4, 4, 3), conv(), *[conv(), conv(added=-2)] * 15, most()),
}


def random_network(seed):
    random = np.random.RandomState(seed)
    body = random_body(random)
    whole = Network(prod(body[0].image), (7,) * random.randint(2), 4, body=body)
    return replace(whole, frozen=random.randint(len(whole.layers)) * (random.rand() < 0.3))


EVERY_NETWORK = pytest.mark.parametrize(
    "network",
    [*NETWORKS.values(), *map(random_network, range(40))],
    ids=[*NETWORKS, *range(40)],
)


class Trial:
    """Weights, gates and a sample, whose values fixed point holds exactly."""

    def __init__(self, network, config=LARGEST):
        random, self.network, self.model = np.random.RandomState(0), network, Model(config)
        self.memory = memory = MemoryMap(network, Needs(integrals=True), config)
        self.scales = [2**layer.weight_point for layer in network.layers]
        self.codes, self.gates = [], []
        for layer, region, scale in zip(network.layers, memory.weights, self.scales, strict=True):
            spread = (0.3 if getattr(layer, "added", 0) else 1) / layer.shape[0] ** 0.5
            self.codes.append(
                np.rint(random.normal(0, spread, layer.shape).clip(-1.9, 1.9) * scale)
            )
            self.model.write(region, self.codes[-1])
        self.weights = [codes / scale for codes, scale in zip(self.codes, self.scales, strict=True)]
        for region in memory.gates:
            self.model.write(region, OPEN)
        for region in memory.filter_gates:
            self.gates.append(random.choice([0, 100, OPEN, OPEN], region.shape))
            self.model.write(region, self.gates[-1])
        self.gates += [OPEN] * len(network.head)
        self.sample = random.randint(-128, 256, (1, network.inputs)).astype(np.int16)
        self.trace = Trace(network, self.weights, self.sample[0] / 256, rounds=True)
        self.label = self.trace.logits.argmin()
        self.error = softmax(self.trace.logits) - np.eye(4)[self.label]

        rule = Rule((RATE,) * len(self.codes), integral_rate=1)
        self.firmware = compile_firmware(memory, rule)
        self.model.write(memory.program(len(self.firmware.instructions)), self.firmware.entries)
        self.model.write(memory.labels, self.firmware.labels)

    def run(self, entry, sample):
        """The logits and the counts."""
        job, first = pack(isa.Job, entry=[entry], label=self.label, last=3), self.memory.neurons[-1]
        _, counts, logits = self.model.watch(job, sample, range(first, first + 4))
        return logits[0] / 256, counts

    def state(self):
        return [self.model.read(region).tolist() for region in self.memory.state]


@pytest.mark.parametrize("name", ["uneven", "projection", "signed max", "mean", "chain of sums"])
def test_the_judge_agrees_with_finite_differences(name):
    trial = Trial(NETWORKS[name])

    def trace():
        return Trace(trial.network, trial.weights, trial.sample[0] / 256)

    np.testing.assert_allclose(trial.trace.logits, trace().logits, atol=0.02)
    expected = finite_differences(lambda: trace().logits @ trial.error, trial.weights)
    for ours, theirs in zip(trace().gradients(trial.error), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@EVERY_NETWORK
def test_a_step_follows_the_gated_gradient_and_integrates_its_square(network):
    trial = Trial(network)
    for entry in trial.firmware.predict, trial.firmware.train:
        logits, counts = trial.run(entry, trial.sample)
        np.testing.assert_array_equal(logits, trial.trace.logits)
    assert counts.total() == counts[Counter.MISSES] == 1

    for index, gradient in enumerate(trial.trace.gradients(trial.error)):
        step = (trial.codes[index] - trial.model.read(trial.memory.weights[index])) / RATE
        low, high = trial.model.read(trial.memory.integrals[index]).astype(np.uint16)
        integral = (low + high * 65536.0) / (1 << INTEGRAL_POINT)
        if index < network.frozen:
            assert not step.any()
            assert not integral.any()
            continue
        scale, largest = trial.scales[index], abs(gradient).max()
        # The deltas' last bits, and a weight's.
        slack = 0.01 * largest + 0.003
        gated = gradient * trial.gates[index] / OPEN
        np.testing.assert_allclose(step / scale, gated, rtol=0, atol=slack + 1 / scale / RATE)
        if index < len(network.kernels):
            # A square has 16 bits, of which the lowest nine are dropped.
            point = network.kernels[index].gradient_point
            most = np.minimum(abs(gradient), 2 ** (12 - point) * -trial.error[trial.label])
            np.testing.assert_allclose(integral**0.5, most, rtol=0, atol=slack + 2 ** (4 - point))


@EVERY_NETWORK
def test_the_probe_finds_the_outputs_and_the_gradients(network):
    trial = Trial(network)
    probe = Probe(network, trial.codes)
    np.testing.assert_array_equal(probe.activations(trial.sample)[-1][0] / 256, trial.trace.logits)
    found = probe.gradients(trial.sample[0], trial.error * 1e-6)
    for ours, theirs in zip(found, trial.trace.gradients(trial.error), strict=True):
        np.testing.assert_allclose(ours * 1e6, theirs, rtol=0, atol=0.005 * abs(theirs).max())


@EVERY_NETWORK
def test_a_step_that_computes_layers_twice_gives_the_same_bits(network):
    roomy, tight = Trial(network), Trial(network, replace(LARGEST, fast_words=1))
    found = [each.run(each.firmware.train, each.sample)[1] for each in (roomy, tight)]
    assert (found[0], roomy.state()) == (found[1], tight.state())


def frozen_networks():
    for whole in *NETWORKS.values(), *map(random_network, range(40)):
        for frozen in range(min(len(whole.kernels) + 1, 4)):
            if (each := replace(whole, frozen=frozen)).graph.cut is not None:
                yield each


@pytest.mark.parametrize("network", list(frozen_networks()))
def test_a_step_from_the_last_frozen_layer_is_the_whole_step(network):
    whole, resumed, cut = Trial(network), Trial(network), network.graph.cut
    outputs = whole.trace.nodes[cut].reshape(1, -1) * 2 ** network.body[cut].point
    whole.run(whole.firmware.train, whole.sample)
    resumed.run(resumed.firmware.resume, outputs.astype(np.int16))
    assert resumed.state() == whole.state()

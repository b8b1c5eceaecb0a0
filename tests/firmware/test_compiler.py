from dataclasses import replace
from itertools import combinations

import pytest

from unfading.firmware.compiler import compile_firmware
from unfading.firmware.layers.convolution import Convolution, convolutions
from unfading.firmware.layers.pooling import AveragePooling, MaxPooling
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network, Rule
from unfading.rtl.config import CoreConfig, Unit
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Op, Speculation

EVERYTHING = Needs(True, True, True, True, True)
ROOMY = CoreConfig(weight_words=1 << 17, inputs=4096, neurons=2048)
LENET = Network(3072, (120, 84), 10, body=convolutions((32, 32, 3), (6, 16)))


def test_lenet5_has_its_published_shape():
    assert LENET.shapes == [(76, 6), (151, 16), (401, 120), (121, 84), (85, 10)]


@pytest.mark.parametrize("network", [Network(784, (400, 400), 10), LENET], ids=str)
def test_no_two_matrices_overlap(network):
    memory = MemoryMap(network, EVERYTHING, ROOMY)
    regions = [*memory.weights, *memory.integrals, *memory.penalties, *memory.filter_gates]
    spans = [range(memory.body.words if memory.body else 0)]
    spans += [range(r.address, r.address + r.words(ROOMY)) for r in regions]
    assert all(a.stop <= b.start or b.stop <= a.start for a, b in combinations(spans, 2))
    assert max(span.stop for span in spans) == memory.words


@pytest.mark.parametrize("network", [Network(9, (8, 7, 6, 5), 4), LENET], ids=str)
def test_the_longest_programs_fit_a_boards_memory_and_cross_once(network):
    memory, rates = MemoryMap(network, EVERYTHING, ROOMY), (0.1,) * 5
    rule = Rule(rates, speculation=Speculation.LITERAL, period=9, integral_rate=1, soft_weight=1)
    instructions = compile_firmware(memory, rule).instructions
    assert len(instructions) <= CoreConfig().instructions
    assert [each.op for each in instructions].count(Op.BOTH) == 1


@pytest.mark.parametrize(
    ("network", "needs", "config", "message"),
    [
        (
            Network(784, (400, 400), 10),
            Needs(),
            CoreConfig(),
            "506,208 weight slots.*131,072.*a smaller network",
        ),
        (Network(5000, (4,), 10), Needs(), CoreConfig(), "5,000 inputs.*1,024.*smaller samples"),
        (Network(4, (4,), 40), EVERYTHING, CoreConfig(), "1,600 entries of softmax history"),
        (LENET, Needs(), replace(ROOMY, units=Unit(0)), "without the units for convolutions"),
    ],
)
def test_a_network_that_does_not_fit_is_told_why(network, needs, config, message):
    with pytest.raises(UnfadingError, match=message):
        MemoryMap(network, needs, config)


def test_an_image_too_small_for_lenet5_is_told_which_are_not():
    with pytest.raises(UnfadingError, match="at least 16"):
        convolutions((15, 30, 1), (6, 16))


def test_a_body_has_no_dense_layers():
    with pytest.raises(UnfadingError, match="belong in the head"):
        replace(LENET, body=(*LENET.body, LENET.head[0]))


def test_a_body_must_take_what_it_is_given():
    with pytest.raises(UnfadingError, match="conv6 takes 32 x 32 x 3 inputs, not 784"):
        replace(LENET, inputs=784)
    with pytest.raises(UnfadingError, match="conv6 takes 32 x 32 x 3 inputs, not 28 x 28 x 6"):
        replace(LENET, body=LENET.body[:1] * 2)


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (Convolution, {"filters": 3, "weight_point": 2, "point": 15}, "conv3, number 1, has bin"),
        (Convolution, {"filters": 3, "gradient_point": 25}, "conv3, number 1, has binary"),
        (AveragePooling, {"delta_point": 30}, "mean, number 1, has binary points too far apart"),
        (MaxPooling, {"kernel": (18, 1)}, "max, number 1, is more than the core can run.*`top`"),
        (MaxPooling, {"padding": (0, 0, 0, 1)}, "max has a window on nothing but padding"),
    ],
)
def test_a_layer_that_the_instructions_cannot_express_is_named(kind, fields, message):
    def compile_it():
        body = Convolution(image=(20, 2, 1), filters=2), kind(image=(20, 2, 2), **fields)
        compile_firmware(MemoryMap(Network(40, (), 2, body=body), Needs(), ROOMY), Rule((0.1,) * 3))

    with pytest.raises(UnfadingError, match=message):
        compile_it()


def test_a_rule_cannot_use_memory_that_was_not_asked_for():
    memory = MemoryMap(Network(4, (4,), 2), Needs(), CoreConfig())
    with pytest.raises(UnfadingError, match="penalties"):
        compile_firmware(memory, Rule((0.1, 0.1), period=5))

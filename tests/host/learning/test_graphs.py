"""The host's work on a learner whose network is a graph, with binary points of each layer's own."""

import numpy as np
import pytest

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.pooling import AveragePooling
from unfading.host import Learner, UnfadingError, load_learner, save_learner
from unfading.host.experiments.ranges import value_ranges
from unfading.host.learning.rescaling import make_room, shrink

SAME = {"filters": 4, "kernel": (3, 3), "padding": (1, 1, 1, 1)}
BODY = (
    Convolution(image=(6, 6, 1), weight_point=14, point=10, **SAME),
    Convolution(image=(6, 6, 4), weight_point=12, point=9, **SAME),
    Convolution(image=(6, 6, 4), weight_point=15, point=10, added=-2, **SAME),
    AveragePooling(image=(6, 6, 4), kernel=(3, 3), stride=(3, 3)),
)
RANDOM = np.random.RandomState(0)
Y = np.arange(90) % 3
X = (RANDOM.randint(60, size=(90, 6, 6)) + 180 * (np.arange(6) // 2 == Y[:, None, None])).astype(
    "u1"
)


def make(**settings):
    return Learner((6, 6), 3, body=BODY, hidden=(), weight_point=11, rate=0.05, **settings)


@pytest.mark.parametrize("method", ["sb+ah", "ewc", "si", "distill"])
def test_every_method_learns_on_a_head_with_no_hidden_layer(method):
    learner = make(method=method)
    for _ in range(2):
        learner.learn(X, Y)
        learner.consolidate()
    assert (learner.predict(X) == Y).mean() > 0.9


def test_class_means_predict():
    learner = make(method="replay", prediction="nearest-mean")
    learner.learn(X, Y)
    assert (learner.predict(X) == Y).mean() > 0.9


def test_ranges_are_in_each_layers_own_format():
    ranges = value_ranges(make(), X)
    assert [each.weights.limit for each in ranges] == [2, 8, 1, 16]
    assert [each.activations.limit for each in ranges] == [32, 64, 128, 128]
    assert [each.weights.max for each in ranges] == [each.max() for each in make().weights()]


def test_making_room_scales_no_layer_that_is_bypassed():
    learner = make()
    for region, codes in zip(learner.memory.weights[:3], learner.codes(), strict=False):
        codes[0, 0], codes[-1] = 30_000, 500
        learner.device.write(region, codes)
    before = learner.frozen().logits(learner.encode(X))
    make_room(learner, [])
    factor, *others = (codes[0, 0] / 30_000 for codes in learner.codes()[:3])
    assert factor < 0.7
    assert others == [1, 1]
    assert np.abs(learner.frozen().logits(learner.encode(X)) - factor * before).max() < 4


def test_frozen_layers_stay_and_can_be_thawed():
    learner = make(frozen=2, method="si")
    for frozen in 2, 3, 0:
        learner.configure(learner.settings.model_copy(update={"frozen": frozen}))
        before = learner.codes()
        learner.learn(X, (Y + frozen // 2 + frozen % 2) % 3)
        shrink(learner, 0.9)
        learner.consolidate()
        same = [np.array_equal(*pair) for pair in zip(before, learner.codes(), strict=True)]
        assert same == [layer < frozen for layer in range(4)]


def test_a_saved_learner_keeps_its_graph(tmp_path):
    learner = make(method="ewc", contrast=0.5)
    save_learner(learner, tmp_path / "own")
    loaded = load_learner(tmp_path / "own")
    for each in learner, loaded:
        each.learn(X, Y)
    assert loaded.network == learner.network
    assert loaded.weights_sha256() == learner.weights_sha256()


def test_a_body_is_no_addition_to_a_named_network():
    with pytest.raises(UnfadingError, match="not both"):
        make(network="resnet8")

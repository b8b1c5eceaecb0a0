"""resnet8 and cnn1d: their shapes, their defaults, and steps that skip frozen layers."""

import numpy as np
import pytest

from unfading.host import (
    Classifier,
    Learner,
    UnfadingError,
    load_dataset,
    load_learner,
    save_learner,
    train,
)
from unfading.host.learning.feeding import Feed
from unfading.host.learning.rescaling import can_rescale, rescale_inputs

DIGITS = load_dataset("digits")
X, Y = DIGITS.train.x[:200], DIGITS.train.y[:200]


def bumps(steps, channels, samples=90, seed=0):
    """Noise, with a bump somewhere in the last channel whose height tells the class."""
    random, y = np.random.RandomState(seed), np.arange(samples) % 3
    x = random.normal(0, 0.3, (samples, steps, channels))
    x[np.arange(samples), random.randint(steps, size=samples), -1] += 3 * (y - 1)
    return x, y


def test_resnet8_is_the_size_of_mlperf_tinys():
    network = Learner((32, 32, 3), 10, network="resnet8").network
    assert sum(rows * columns for rows, columns in network.shapes) == 77_706
    assert sum(layer.multiplications for layer in network.layers) == 12_501_632


@pytest.mark.parametrize("shape", [(1, 1), (5, 9), (7, 4, 3)])
def test_resnet8_takes_images_of_any_size(shape):
    y = np.arange(40) % 2
    x = np.random.RandomState(0).randint(60, size=(40, *shape), dtype=np.uint8)
    x[y == 1] += 150
    learner = Learner(shape, 2, network="resnet8")
    learner.learn(x, y)
    assert (learner.predict(x) == y).all()


def test_resnet8_learns_digits_unflipped():
    result = train("split-digits", network="resnet8", tasks=1, epochs=3)
    assert not result.config.flips
    assert result.average_accuracy > 0.85


@pytest.mark.parametrize(("steps", "channels"), [(1, 1), (2, 5), (3, 40), (29, 12), (128, 3)])
def test_cnn1d_takes_series_of_any_size(steps, channels):
    learner = Learner((steps, channels), 3, network="cnn1d", epochs=5)
    learner.learn(*bumps(steps, channels, 300))
    x, y = bumps(steps, channels, seed=1)
    assert (learner.predict(x) == y).mean() > 0.9


def test_series_get_cnn1d_unless_they_are_too_long_or_their_folder_has_another(tmp_path):
    x, y = bumps(12, 2, 30)
    assert train("split", data=(x, y), tasks=1).config.network == "cnn1d"
    assert Classifier().fit(x, y).learner.settings.network == "cnn1d"
    long = Classifier(hidden=4, epochs=1).fit(*bumps(9000, 1, 6))
    assert long.learner.settings.network == "mlp"
    with Classifier(tmp_path, network="mlp") as classifier:
        classifier.learn_task(x[y < 2], y[y < 2])
    with Classifier(tmp_path) as classifier:
        classifier.learn_task(x[y == 2], y[y == 2])
        assert classifier.learner.settings.network == "mlp"


def test_cnn1d_follows_a_channel_whose_scale_changes():
    (x, y), (probes, _) = bumps(40, 2), bumps(40, 2, seed=1)
    learner = Learner((40, 2), 3, network="cnn1d")
    learner.learn(x, y)
    before, gain = learner.predict(probes), np.tile([2, 1 / 4], 40)
    assert can_rescale(learner, [], scales=2)
    assert not can_rescale(learner, [], scales=80)
    rescale_inputs(learner, [], gain, 0 * gain, gain > 0)
    assert (learner.predict(probes * gain[:2]) == before).mean() > 0.97


def test_cnn1d_refuses_images_and_their_settings():
    with pytest.raises(UnfadingError, match="use --network resnet8"):
        Learner((8, 8, 3), 2, network="cnn1d")
    with pytest.raises(UnfadingError, match="Leave out flips"):
        Learner((8, 3), 2, network="cnn1d", flips=True)


def test_ah_slows_the_filters_that_answered_most():
    learner = Learner((8, 8), 10, network="resnet8", method="ah", gate=0.25, epochs=1)
    learner.learn(X, Y)
    learner.consolidate()
    gates = [learner.device.read(region)[0] for region in learner.memory.filter_gates]
    assert [each.min() for each in gates] == [128] * 9
    sizes = learner.frozen().activations(learner.encode(X))[0].reshape(-1, 16).sum(axis=0)
    assert (np.diff(gates[0][np.argsort(-sizes)]) >= 0).all()
    assert gates[0].max() > 200


@pytest.mark.parametrize("frozen", [1, 2, 3])
def test_steps_from_the_last_frozen_layer_give_the_same_bits(frozen, monkeypatch):
    (x, y), entries = bumps(24, 16), []

    def learned():
        learner = Learner((24, 16), 3, network="cnn1d", method="distill+sb+si", frozen=frozen)
        run = learner.deployment.run
        learner.deployment.run = lambda *given, from_cut: (
            entries.append(from_cut) or run(*given, from_cut=from_cut)
        )
        for task in y < 2, y == 2:
            learner.learn(x[task], y[task])
            learner.consolidate()
        return [each.tobytes() for each in learner.deployment.read().values()]

    quick = learned()
    assert set(entries) == {True}
    monkeypatch.setattr(Feed, "_is_cheaper_from_cut", lambda _: False)
    assert learned() == quick


def test_shifts_flips_and_warm_up_depend_on_neither_batches_nor_a_pause(tmp_path):
    settings = {"network": "resnet8", "epochs": 2, "shifts": 0.25, "flips": True}
    whole, paused = (Learner((8, 8), 10, **settings) for _ in range(2))
    whole.learn(X, Y)

    def pause(_):
        if paused.steps > 30:
            save_learner(paused, tmp_path / "paused")
            raise KeyboardInterrupt

    paused.device.batch = 7
    with pytest.raises(KeyboardInterrupt):
        paused.learn(X, Y, progress=pause)
    resumed = load_learner(tmp_path / "paused")
    resumed.learn(X, Y, resume=True)
    assert resumed.weights_sha256() == whole.weights_sha256()

import numpy as np
import pytest

from unfading.host import UnfadingError, train
from unfading.host.experiments.benchmarks import load_benchmark
from unfading.host.experiments.own_data import load_own
from unfading.host.learning.catalogue import Catalogue
from unfading.host.settings.experiment import Experiment

ROWS = np.arange(100)
DATA = {"x": ROWS[:, None] * 1.0, "y": np.array([10, 2, 2, 2])[ROWS % 4]}


def held_out(data=DATA, **settings):
    dataset, scaling, _ = load_own(data, Experiment(benchmark="split", **settings))
    return np.rint(dataset.test.x[:, 0] * scaling.spread + scaling.offset).astype(int).tolist()


def test_the_split_is_seeded_and_stratified():
    assert np.unique(DATA["y"][held_out()], return_counts=True)[1].tolist() == [15, 5]
    assert held_out() == held_out() != held_out(seed=1)


def test_groups_stay_whole():
    rows = held_out(DATA | {"who": ROWS // 10}, group="who")
    assert np.unique(np.array(rows) // 10, return_counts=True)[1].tolist() == [10, 10]


@pytest.mark.parametrize("times", [100 - ROWS, np.datetime64("2025-03-01") - ROWS])
def test_the_latest_samples_are_tested(times):
    assert held_out(DATA | {"when": times}, time="when") == list(range(20))


@pytest.mark.parametrize(
    ("changes", "settings", "cause"),
    [
        ({"when": ["01/02/2025"] * 100}, {"time": "when"}, "could be misread"),
        ({"when": ROWS, "y": ROWS >= 90}, {"time": "when"}, "'True' .* is in the test set"),
        ({"y": ["Walk", "walk"] * 50}, {}, "'Walk' and 'walk'"),
        ({"y": ROWS / 7}, {}, "look like measurements"),
        ({"y": ROWS * 0}, {}, "only the class '0'"),
        ({"x": np.ones((2000, 1)), "y": np.arange(2000) / 7}, {}, "2,000 classes"),
    ],
)
def test_refusals(changes, settings, cause):
    with pytest.raises(UnfadingError, match=cause):
        held_out(DATA | changes, **settings)


def test_defaults_are_the_same_for_every_seed():
    rows = np.arange(1500)
    x = np.random.RandomState(0).standard_t(3, (len(rows), 120))
    data = {"x": x, "y": rows % 2, "who": np.sqrt(rows) // 8}
    given = {"benchmark": "split", "data": data, "group": "who"}
    runs = [load_benchmark(given | {"seed": seed}, Catalogue()).experiment for seed in range(6)]
    assert len({(run.epochs, run.rate) for run in runs}) == 1


def test_train_takes_arrays_and_names_their_classes():
    y = np.array([10, 2, 7, 1])[ROWS % 4]
    x = -500 + 40 * np.eye(4)[ROWS % 4] + np.random.RandomState(0).normal(size=(100, 4))
    result = train("split", data=(x, y))
    assert (result.labels, result.config.tasks) == (["1", "2", "7", "10"], 2)
    assert result.accuracy[-1] == [1, 1]
    weights = result.ranges[0].weights
    assert (sum(weights.histogram), weights.limit) == (5 * 100, 8)
    assert -4 < weights.min < 0 < weights.max < 4

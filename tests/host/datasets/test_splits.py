"""No step of a recording is both learned from and measured on."""

import numpy as np
import pandas
import pytest

from unfading.host.datasets.overlaps import found_spans
from unfading.host.datasets.splits import are_windows, window_folds
from unfading.host.experiments.benchmarks import load_benchmark
from unfading.host.learning.catalogue import Catalogue

#: So few that scaled values still tell them apart.
ROWS = np.arange(300)


def steps_in(samples, scaling):
    """Each step's one channel holds a number of its own."""
    return set(np.rint(samples.x * scaling.spread + scaling.offset).astype(int).ravel().tolist())


def loaded(labels, **settings):
    log = pandas.DataFrame({"level": np.random.RandomState(0).permutation(ROWS), "label": labels})
    log = log.assign(**dict.fromkeys({"who"} & {*settings.values()}, ROWS // 30))
    log = log.assign(**dict.fromkeys({"when"} & {*settings.values()}, ROWS))
    given = {"benchmark": "split", "data": log, "window": 10, "hop": 2, "tasks": 1}
    return load_benchmark(given | settings | {"keep_counters": True}, Catalogue())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        (ROWS // 150, {}),
        (ROWS // 30 % 2, {}),
        (ROWS // 15 % 2, {"group": "who"}),
        (ROWS // 50 % 2, {"time": "when", "test_fraction": 0.25}),
    ],
)
def test_windows_overlap_across_no_split(labels, settings, seed):
    benchmark = loaded(labels, validation=0.25, seed=seed, **settings)
    task, test = benchmark.curriculum.tasks[0], benchmark.dataset.test
    parts = task.train(), task.test(), test
    steps = [steps_in(part, benchmark.scaling) for part in parts]
    assert sum(map(len, steps)) == len(set.union(*steps)) >= 280
    assert all(set(part.y) == {0, 1} for part in parts)
    assert 50 <= len(steps[2]) <= 90


def test_whole_recordings_are_held_out_where_there_are_enough():
    benchmark = loaded(ROWS // 30 % 2)
    assert (len(benchmark.dataset.train), len(benchmark.dataset.test)) == (8 * 11, 2 * 11)


@pytest.mark.parametrize("hop", [1, 4, 17])
def test_folds_of_shuffled_windows_share_no_step(hop):
    random = np.random.RandomState(hop)
    recordings, starts = random.randint(-500, 500, (4, 300, 2)), np.arange(0, 280, hop)
    # As exemplars are: some of the windows, in any order.
    some = random.permutation([(n, start) for n in range(4) for start in starts])[: 3 * len(starts)]
    steps = 300 * some[:, :1] + some[:, 1:] + np.arange(20)
    codes, y = recordings.reshape(-1, 2)[steps].reshape(len(some), -1), some[:, 0] % 2
    folds = list(window_folds(found_spans(codes, 2), y, 5, random))
    for taught, tested in folds:
        shared = np.isin(steps[tested], steps[taught]).sum(axis=1)
        assert shared.max() < 3 and taught.mean() > 0.5
    assert (sum(tested for _, tested in folds) == 1).all()


def test_a_sensor_at_rest_is_no_overlap():
    x = np.random.RandomState(0).randint(-500, 500, (30, 20, 2))
    x[:, :5] = x[:, -5:] = 0
    assert not are_windows(found_spans(x.reshape(30, -1), 2))

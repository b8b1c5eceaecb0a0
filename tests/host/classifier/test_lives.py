"""Under its defaults, a learner ends a long or awkward life as well as one retrained on it all."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.datasets import load_digits
from weeks import clouds, lived, retrained, score

from unfading.host import (
    Classifier,
    LearningWarning,
    Method,
    Predictor,
    train,
)
from unfading.host.classifier.admission import admit
from unfading.host.datasets.raw_data import RawData

pytestmark = pytest.mark.filterwarnings(
    "error::unfading.host.LearningWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def test_activities_may_come_in_any_order(tmp_path, data_folder):
    def read(part):
        text = (data_folder / f"series/BasicMotions_{part}.ts").read_text()
        cells = [line.split(":") for line in text.partition("@data\n")[2].split()]
        axes = np.array([[axis.split(",") for axis in row[:-1]] for row in cells], float)
        figures = axes.mean(axis=2), axes.std(axis=2), np.ptp(axes, axis=2)
        return np.hstack(figures), np.array([row[-1] for row in cells])

    (x, y), test = read("TRAIN"), read("TEST")
    orders = permutations((x[y == name], y[y == name]) for name in np.unique(y))
    assert min(lived(tmp_path / str(n), weeks, test) for n, weeks in enumerate(orders)) >= 0.92


def test_the_scaling_is_that_of_all_the_data(tmp_path):
    x, y = clouds([2], 100, 2)
    weeks = [clouds([0, 1], 100, 1), (5 * x + 3, y)]
    lived(tmp_path, weeks, weeks[0])
    everything = np.vstack([x for x, _ in weeks])
    with Predictor(tmp_path) as predictor:
        scaling = predictor.description.scaling
    assert scaling.spread == pytest.approx(everything.std(axis=0))
    assert scaling.offset == pytest.approx(everything.mean(axis=0))


@pytest.mark.parametrize("method", ["distill", "ssa+ewc+joint"])
@pytest.mark.parametrize("network", ["mlp", "lenet5"])
def test_rescaling_keeps_what_was_learned(tmp_path, method, network):
    random, y = np.random.RandomState(0), np.arange(90) % 3
    x = random.normal(random.normal(size=(3, 16, 16))[y]) + 5
    settings = {"epochs": 6, "hidden": 24, "series": False}
    with Classifier(tmp_path, method=method, network=network, **settings) as classifier:
        classifier.learn_task(x, y)
        adaptive, before = classifier._adaptive, classifier.predict(x)
        spread = adaptive.description.scaling.spread[0]
        louder = RawData("later", 4 * x[:30, ..., None], np.full(30, "new"))
        known = adaptive.learner, adaptive.description, adaptive.seen
        adaptive.adapt(admit(louder, *known, (), keep_glitches=False))
        learner, scaling = classifier.learner, adaptive.description.scaling
        codes = learner.encode(scaling.apply(classifier.read(x, y)))
        assert scaling.spread[0] > 3 * spread
        assert learner.predict(codes / 256, outputs=range(3)).tolist() == list(before)

        kept, _ = learner.remembered()
        assert np.abs(kept[:, None] - codes).max(axis=2).min(axis=1).max() <= 1
        copies = [
            each.kept_layers(name) for each in learner.methods for name in ("teacher", "origin")
        ]
        anchors = [learner.device.read(region)[1] for region in learner.memory.penalties]
        for layers in filter(None, [*copies, anchors]):
            assert np.array_equal(layers[0], learner.codes()[0])


def test_a_method_with_samples_that_it_does_not_declare_keeps_its_scaling(tmp_path):
    class Hoarder(Method):
        def observe(self, learner, inputs, jobs):
            self.state["hoard"] = inputs[:5]

    spreads = []
    for week in clouds([0, 1], 50, 1), clouds([2], 50, 2, loud=[2]):
        lived(tmp_path, [week], week, methods=[Hoarder()])
        with Predictor(tmp_path) as predictor:
            spreads.append(predictor.description.scaling.spread)
    assert spreads[0] == spreads[1]


@pytest.mark.parametrize(
    "place", [np.s_[700], np.s_[700, 3], np.s_[::25, 3], np.s_[::100]], ids=str
)
@pytest.mark.parametrize("week", [0, 1])
def test_a_glitch_is_shrugged_off(tmp_path, place, week):
    weeks = [clouds(range(4), 300, 1), clouds(range(2, 6), 300, 2)]
    test = clouds(range(6), 300, 3)
    clean = lived(tmp_path / "clean", weeks, test)
    weeks[week][0][place] = -9999
    with pytest.warns(LearningWarning, match="clipped"):
        assert lived(tmp_path / "glitched", weeks, test) > clean - 0.015


def test_train_shrugs_off_a_glitch_too():
    x, y = clouds(range(4), 300, 1)
    x[::200] = -9999
    with pytest.warns(LearningWarning, match="clipped"):
        assert train("split", data=(x, y), method="replay").average_accuracy > 0.88


def test_a_feature_that_is_nearly_always_zero_is_no_glitch(tmp_path):
    x, y = np.random.RandomState(0).normal(size=(2000, 3)), np.arange(2000) % 2
    x[:, 0], x[1:200:2, 0] = 0, 50_000
    assert lived(tmp_path, [(x, y)], (x[1:200:2], y[1:200:2])) == 1


def test_a_sorted_stream_ends_as_well_as_a_shuffled_one(tmp_path):
    x, y = load_digits(return_X_y=True)
    test, shuffled = np.split(np.random.RandomState(0).permutation(len(y)), [360])
    scores = []
    for name, order in ("shuffled", shuffled), ("sorted", shuffled[np.argsort(y[shuffled])]):
        with Classifier(tmp_path / name) as classifier:
            for rows in np.array_split(order, len(order) // 20):
                classifier.learn(x[rows], y[rows])
            scores.append(score(classifier, x[test], y[test]))
    assert scores[0] > 0.95 and scores[1] > scores[0] - 0.04


@pytest.mark.parametrize(
    ("weeks", "rows", "loud"),
    [
        ([range(4), [4, 5], [6]], 200, [4, 5]),
        ([range(50)], 100, []),
        ([[n] for n in range(24)], 100, []),
    ],
    ids=["loud classes", "many classes", "a class a week"],
)
def test_a_life_ends_within_two_points_of_scikit_learn(tmp_path, weeks, rows, loud):
    tables = [clouds(classes, rows, seed, loud) for seed, classes in enumerate(weeks)]
    test = clouds(np.concatenate(weeks), 200, 99, loud)
    assert lived(tmp_path, tables, test) > retrained(tables, test) - 0.02


def test_a_task_that_is_slow_to_start_is_not_given_up(tmp_path):
    x = np.random.RandomState(0).rand(3000, 2)
    y = np.floor(4 * x).sum(axis=1).astype(int) % 2
    assert lived(tmp_path, [(x[:2000], y[:2000])], (x[2000:], y[2000:])) > 0.8


@pytest.mark.parametrize("method", ["replay", "sgd"])
def test_weights_do_not_saturate_in_a_long_life(tmp_path, method):
    weeks = [clouds(range(4), 25, seed) for seed in range(120)]
    settings = {"method": method, "exemplars": 400, "weight_point": 13}
    assert lived(tmp_path, weeks, clouds(range(4), 200, 999), **settings) > 0.85


@pytest.mark.parametrize("factor", [100, 1000])
def test_a_far_louder_class_leaves_the_others_apart(taught, factor):
    (x, y), (later, _), quiet = clouds([4], 200, 2), clouds([4], 200, 3), clouds(range(4), 200, 4)
    assert lived(taught, [(x * factor, y)], (later * factor, y)) > 0.85
    assert lived(taught, [(later * factor, y)], quiet) > 0.88


@pytest.mark.parametrize("odd", [0, 1, 3])
@pytest.mark.parametrize("columns", [20, 8])
def test_one_class_in_other_units_costs_the_others_nothing(tmp_path, odd, columns):
    weeks, test = [clouds([n], 200, n) for n in range(5)], clouds(np.delete(range(5), odd), 200, 9)
    weeks[odd][0][:, :columns] *= 1000
    assert lived(tmp_path, weeks, test) > retrained(weeks[:odd] + weeks[odd + 1 :], test) - 0.02


@pytest.mark.parametrize("rows", [np.s_[:1], np.s_[2:3], np.s_[4:200:4]], ids=str)
def test_missing_values_may_come_first_or_fill_much_of_a_class(tmp_path, rows):
    (x, y), order = clouds(range(4), 200, 1), np.arange(800).reshape(4, -1).T.ravel()
    x, y = x[order], y[order]
    x[rows] = -9999
    with pytest.warns(LearningWarning, match="clipped"):
        weeks = [(x[:4], y[:4]), (x[4:], y[4:])]
        assert lived(tmp_path, weeks, clouds(range(4), 200, 2)) > 0.9


def test_a_few_more_samples_unsettle_nothing(tmp_path):
    (x, y), test = clouds(range(10), 3, 2), clouds(range(10), 200, 3)
    before = lived(tmp_path, [clouds(range(10), 400, 1)], test)
    with Classifier(tmp_path) as classifier:
        for row in range(len(y)):
            classifier.learn(x[row, None], y[row, None])
        assert score(classifier, *test) > before - 0.01


def test_a_column_of_zeros_may_come_to_life(tmp_path):
    weeks = [clouds(range(4), 100, seed) for seed in range(2)]
    weeks[0][0][:, 0], weeks[1][0][:, 0] = 0, np.random.RandomState(0).rand(400) * 500
    assert lived(tmp_path, weeks, weeks[1]) > 0.9


def test_onnx_compresses_as_the_learner_does(taught, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    x, y = clouds([4, 5], 100, 2)
    lived(taught, [(1000 * x, y)], (1000 * x, y))
    probes = np.vstack([1000 * x, clouds(range(4), 50, 3)[0]]).astype(np.float32)
    with Predictor(taught) as predictor:
        predictor.export_onnx(tmp_path / "loud.onnx")
        learner, scaling = predictor.learner, predictor.description.scaling
        assert all(scaling.compressed)
        logits = learner.frozen().logits(scaling.codes(probes)) / 256
    (theirs,) = runtime.InferenceSession(tmp_path / "loud.onnx").run(["logits"], {"x": probes})
    np.testing.assert_allclose(theirs, logits, atol=0.05)

"""Under its defaults, a learner ends a long or awkward life as well as one retrained on it all."""

import warnings
from itertools import permutations

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unfading.host import (
    Classifier,
    LearningWarning,
    Method,
    Predictor,
    UnfadingError,
    open_device,
    train,
)
from unfading.host.classifier.admission import admit
from unfading.host.cli import main
from unfading.host.datasets.raw_data import RawData

pytestmark = pytest.mark.filterwarnings(
    "error::unfading.host.LearningWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)
CENTRES = np.random.RandomState(0).normal(0, 0.9, (50, 3, 20))


def clouds(classes, rows, seed, loud=()):
    """A class is three clouds of unit noise."""
    random, y = np.random.RandomState(seed), np.repeat(classes, rows)
    x = random.normal(CENTRES[y, random.randint(3, size=len(y))])
    return x * np.where(np.isin(y, loud), 20, 1)[:, None], y


def score(classifier, x, y):
    return (classifier.predict(x) == y).mean()


def lived(folder, weeks, test, **settings):
    with Classifier(folder, **settings) as classifier:
        for week in weeks:
            classifier.learn_task(*week)
        return score(classifier, *test)


def retrained(weeks, test):
    mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    return mlp.fit(*map(np.concatenate, zip(*weeks, strict=True))).score(*test)


def stored(folder):
    return (folder / "learner.safetensors").read_bytes()


@pytest.fixture
def taught(tmp_path):
    """A folder that knows four classes."""
    lived(folder := tmp_path / "learner", [clouds(range(4), 150, 1)], clouds(range(4), 5, 2))
    return folder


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


def test_a_lesson_that_the_data_ends_resumes_from_every_batch(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    week, stops = clouds(range(3), 200, 1), 0
    while not (tmp_path / "broken/learner.safetensors").exists():
        with Classifier(tmp_path / "broken", checkpoint_seconds=0) as classifier:
            try:
                classifier.learn_task(*week, progress=interrupt)
            except KeyboardInterrupt:
                stops += 1
    with Classifier(tmp_path / "whole") as whole, Classifier(tmp_path / "broken") as broken:
        whole.learn_task(*week)
        assert stops > 20 and broken.learner.weights_sha256() == whole.learner.weights_sha256()
        assert broken.learner.epochs == whole.learner.epochs


@pytest.mark.parametrize("method", ["replay", "sgd"])
def test_weights_do_not_saturate_in_a_long_life(tmp_path, method):
    weeks = [clouds(range(4), 25, seed) for seed in range(120)]
    settings = {"method": method, "exemplars": 400, "weight_point": 13}
    assert lived(tmp_path, weeks, clouds(range(4), 200, 999), **settings) > 0.85


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda x: x * 1000, r"'f0' runs from .*likewise 'f3'"),
        (lambda x: x / 1000, "'f0' runs from"),
        (lambda x: x * np.where(np.arange(20) == 7, 1000, 1), r"before: 'f7' runs from [^;]*$"),
        (lambda x: x + np.where(np.arange(20) == 7, 273, 0), r"before: 'f7' runs from [^;]*$"),
    ],
)
def test_a_week_in_the_wrong_units_is_stopped(tmp_path, change, named):
    def table(x, y):
        return pandas.DataFrame(x).add_prefix("f").assign(label=y)

    x, y = clouds(range(4), 100, 2)
    with Classifier(tmp_path) as classifier:
        classifier.learn_task(table(*clouds(range(4), 100, 1)))
        before = stored(tmp_path)
        for learn in classifier.learn, classifier.learn_task:
            with pytest.raises(UnfadingError, match=named):
                learn(table(change(x), y))
    assert stored(tmp_path) == before
    with Classifier(tmp_path, allow="shift,damage", epochs=1) as classifier:
        assert classifier.learn_task(table(change(x), y))


def test_a_new_class_may_lie_anywhere_and_known_ones_may_drift(taught):
    x, y = clouds([4], 100, 3)
    drifted = [(1.5 * x + 1, y) for x, y in (clouds(range(4), 100, seed) for seed in (2, 4))]
    assert lived(taught, drifted[:1], drifted[1]) > 0.85
    assert lived(taught, [(x + 100, y)], (x + 100, y)) == 1


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("spoil", "settings"),
    [
        (lambda x, y: (x, (y + 1) % 4), {}),
        (lambda x, y: (x, np.random.RandomState(0).permutation(y)), {}),
        (lambda x, y: (x[::-1], y), {"rate": 0.2}),
        (lambda x, y: (x, np.array([1, 0, 2, 3])[y]), {}),
        (lambda x, y: (1000 * x, y), {"allow": "shift"}),
    ],
    ids=["labels swapped", "labels shuffled", "rows reversed", "two swapped", "other units"],
)
def test_a_task_that_ruins_the_learner_is_not_saved(taught, stream, spoil, settings):
    (x, y), before = clouds(range(4), 150, 2), stored(taught)
    quietly = warnings.catch_warnings(action="ignore", category=LearningWarning)
    with quietly, Classifier(taught, **settings) as classifier:
        with pytest.raises(UnfadingError, match="would ruin the learner"):
            (classifier.learn if stream else classifier.learn_task)(*spoil(x, y))
        assert score(classifier, x, y) > 0.85
    assert stored(taught) == before and not (taught / "checkpoint.safetensors").exists()


@pytest.mark.parametrize("factor", [100, 1000])
def test_a_far_louder_class_leaves_the_others_apart(taught, factor):
    (x, y), (later, _), quiet = clouds([4], 200, 2), clouds([4], 200, 3), clouds(range(4), 200, 4)
    assert lived(taught, [(x * factor, y)], (later * factor, y)) > 0.85
    assert lived(taught, [(later * factor, y)], quiet) > 0.88


@pytest.mark.filterwarnings("ignore:In task")
def test_data_with_little_to_learn_is_no_damage(tmp_path):
    random = np.random.RandomState(0)
    with Classifier(tmp_path) as classifier:
        for rows in 60, 60, 1000:
            x, y = clouds(range(2), rows, rows + classifier.labels.count("0"))
            assert classifier.learn_task(random.normal(x, 12), y)


def test_swapped_labels_are_noticed_without_exemplars(tmp_path):
    x, y = clouds(range(4), 100, 2)
    with pytest.raises(UnfadingError, match="as if swapped"):
        lived(tmp_path, [clouds(range(4), 100, 1), (x, (y + 1) % 4)], (x, y), method="ewc")


def test_forgotten_classes_may_be_taught_again(tmp_path):
    weeks = [clouds(classes, 100, 1) for classes in (range(3), range(3, 6), range(6))]
    assert lived(tmp_path, weeks, clouds(range(6), 100, 2), method="sgd") > 0.8


def test_a_ruinous_chunk_takes_no_good_ones_with_it(taught):
    x, y = clouds(range(4), 150, 3)
    with Classifier(taught, checkpoint_seconds=3600) as classifier:
        for label in 4, 5:
            classifier.learn(*clouds([label], 50, label))
        with pytest.raises(UnfadingError, match="without the latest 600 samples"):
            classifier.learn(x, (y + 1) % 4)
        assert len(classifier.labels) == 6


def test_new_units_can_replace_the_old(tmp_path):
    (x, y), test = clouds(range(4), 150, 1), clouds(range(4), 200, 3)
    lived(tmp_path, [(1000 * x, y)], (1000 * x, y))
    with pytest.raises(UnfadingError, match="would all look alike"):
        lived(tmp_path, [clouds(range(4), 150, 2)], test, allow="shift")
    assert lived(tmp_path, [clouds(range(4), 150, 2)], test, allow="shift,damage") > 0.9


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


def test_many_new_classes_are_no_damage(taught):
    assert lived(taught, [clouds(range(4, 40), 40, 2)], clouds(range(40), 50, 3)) > 0.45


def test_the_last_task_can_be_taken_back(taught):
    before, undo = stored(taught), ["learn", str(taught), "--undo"]
    lived(taught, [clouds([4], 50, 2)], clouds([4], 5, 3))
    assert "Tasks: 1; classes: 4" in CliRunner().invoke(main, undo).stdout
    assert stored(taught) == before and (taught / "undone.safetensors").exists()
    assert "nothing to go back to" in CliRunner().invoke(main, undo).stderr

    with Classifier(taught, checkpoint_seconds=0) as classifier:
        for seed in range(3):
            classifier.learn(*clouds([4], 20, seed))
        classifier.consolidate()
        classifier.undo()
        assert len(classifier.labels) == 4
    assert stored(taught) == before


def test_undo_after_an_interruption_drops_only_the_unfinished_task(taught):
    def interrupt(_):
        raise KeyboardInterrupt

    lived(taught, [clouds([4], 50, 2)], clouds([4], 5, 3))
    before = stored(taught)
    with pytest.raises(KeyboardInterrupt), Classifier(taught) as classifier:
        classifier.learn_task(*clouds([5], 50, 2), progress=interrupt)
    assert "an unfinished task" in CliRunner().invoke(main, ["learn", str(taught), "--undo"]).stdout
    assert stored(taught) == before and not (taught / "checkpoint.safetensors").exists()


def test_data_that_was_just_added_is_recognised(taught, tmp_path):
    np.savez(week := tmp_path / "week.npz", *clouds([4], 50, 2))
    command = ["learn", str(taught), "--data", str(week)]
    assert "Classes found (1): 4 (50)" in CliRunner().invoke(main, command).stdout
    before, again = stored(taught), CliRunner().invoke(main, command)
    assert (again.exit_code, stored(taught)) == (0, before)
    assert "nothing changed" in again.stdout and "Task 2:" in again.stdout
    assert "Task 3:" in CliRunner().invoke(main, [*command, "--set", "allow=repeat"]).stdout


def test_the_advice_to_lower_the_weight_point_can_be_followed(taught):
    with Classifier(taught) as classifier:
        before, point = classifier.learner.weights(), classifier.learner.settings.weight_point
    with Classifier(taught, weight_point=point - 1) as classifier:
        for old, new in zip(before, classifier.learner.weights(), strict=True):
            assert np.abs(new - old).max() <= 2.0**-point
        classifier.learn_task(*clouds([4], 100, 2))
        assert score(classifier, *clouds(range(5), 100, 3)) > 0.8
    with pytest.raises(UnfadingError, match="cannot rise"):
        Classifier(taught, weight_point=point)


def test_repeats_are_not_copied(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    images = np.random.RandomState(0).randint(256, size=(3000, 16, 16), dtype=np.uint8)
    with Classifier(tmp_path, epochs=1, hidden=8, checkpoint_seconds=0) as classifier:
        classifier.learn_task(images[:400], np.arange(400) % 100)
        with pytest.raises(KeyboardInterrupt):
            classifier.learn_task(images, np.full(3000, 100), progress=interrupt)
    copied = 100 * images.nbytes
    assert (tmp_path / "checkpoint.safetensors").stat().st_size < copied / 10


def test_a_predictor_on_a_classifiers_device_leaves_it_whole(taught, tmp_path):
    (x, y), other = clouds(range(4), 100, 2), clouds([7, 8], 50, 3)
    lived(tmp_path / "other", [other], other)
    with open_device() as device, Classifier(taught, device=device) as classifier:
        before = classifier.predict(x)
        with Predictor(tmp_path / "other", device=device) as predictor:
            for _ in range(2):
                assert score(predictor, *other) > 0.95
                assert classifier.predict(x).tolist() == before.tolist()
            classifier.learn_task(x, y)
        with Classifier(tmp_path / "alone") as alone:
            alone.learn_task(*clouds(range(4), 150, 1))
            alone.learn_task(x, y)
            assert alone.learner.weights_sha256() == classifier.learner.weights_sha256()


def test_learn_takes_a_plug_in_and_never_imports_it_by_itself(tmp_path):
    plugin, folder = tmp_path / "mine.py", str(tmp_path / "learner")
    plugin.write_text(
        "from unfading.host import Method\n"
        "class Mine(Method):\n"
        "    class Settings(Method.Settings):\n"
        "        mine_size: int = 1\n"
        "    def consolidate(self, learner):\n"
        "        print('size', self.settings.mine_size)\n"
    )
    weeks = [str(tmp_path / f"{n}.npz") for n in range(2)]
    for seed, week in enumerate(weeks):
        np.savez(week, *clouds(range(3), 30, seed))
    invoke, given = CliRunner().invoke, ["--plugin", str(plugin)]
    first = ["learn", folder, "--data", weeks[0], "--method", "replay+mine", "--set", "mine_size=5"]
    assert "size 5" in invoke(main, [*first, *given]).stdout
    assert "--plugin" in invoke(main, ["learn", folder, "--data", weeks[1]]).stderr
    assert "size 5" in invoke(main, ["learn", folder, "--data", weeks[1], *given]).stdout
    assert invoke(main, ["predict", folder, weeks[0]]).exit_code == 0

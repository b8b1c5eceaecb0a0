import csv
import runpy
from pathlib import Path

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unfading.host import Classifier, Predictor, UnfadingError, load_dataset, train
from unfading.host.classifier.keeper import Keeper
from unfading.host.cli import main

X, CLASSES = load_wine(return_X_y=True)
Y = np.array(["red", "=1+1", "-1"])[CLASSES]
LATE = CLASSES == 2


def two_weeks(folder, **settings):
    for rows in ~LATE, LATE:
        with Classifier(folder, **settings) as classifier:
            classifier.learn_task(X[rows], Y[rows])
            weights = classifier.learner.weights_sha256()
    return weights


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    two_weeks(folder := tmp_path_factory.mktemp("learner"))
    return folder


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_defaults_come_within_two_points_of_scikit_learn(tmp_path):
    x, x_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0)).fit(x, y)
    with Classifier(tmp_path) as classifier:
        classifier.learn(x, y)
        accuracy = (classifier.predict(x_test).astype(int) == y_test).mean()
    assert accuracy >= mlp.score(x_test, y_test) - 0.02


def test_the_example_adds_a_class_and_keeps_the_others(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/own_data.py"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["Knows class_0, class_1", "Knows class_0, class_1, class_2"]
    assert [int(line.split()[1][:-1]) >= 90 for line in lines[2:]] == [True] * 3


@pytest.mark.parametrize("method", ["ssa+ewc+replay", "distill"])
def test_closing_between_chunks_and_tasks_changes_no_bit(tmp_path, method):
    settings = {"method": method, "epochs": 2, "hidden": (9, 9)}
    weeks = [np.array_split(np.flatnonzero(rows), 2) for rows in (~LATE, LATE)]
    with Classifier(tmp_path / "open", **settings) as unbroken:
        for chunks in weeks:
            for rows in chunks:
                unbroken.learn(X[rows], Y[rows])
                with Classifier(tmp_path / "closed", **settings) as reopened:
                    reopened.learn(X[rows], Y[rows])
            unbroken.consolidate()
            with Classifier(tmp_path / "closed") as reopened:
                reopened.consolidate()
                assert reopened.learner.weights_sha256() == unbroken.learner.weights_sha256()


def test_new_outputs_leave_the_old_weights_alone(tmp_path):
    with Classifier(tmp_path, method="ssa", epochs=1) as classifier:
        classifier.learn_task(X[~LATE], Y[~LATE])
        first, last = classifier.learner.weights()
        classifier._adaptive._grow([*classifier.labels, "new"])
        grown = classifier.learner.weights()
    assert np.array_equal(grown[0], first) and np.array_equal(grown[1][:, :2], last)
    assert grown[1].shape == (101, 3)


def test_an_interrupted_task_goes_on_and_counts_once(tmp_path):
    batches = []

    def interrupt(size):
        batches.append(size)
        if len(batches) == 4:
            raise KeyboardInterrupt

    settings, folder = {"epochs": 10, "checkpoint_seconds": 0}, tmp_path / "broken"
    with pytest.raises(KeyboardInterrupt), Classifier(folder, **settings) as classifier:
        classifier.learn_task(X[~LATE], Y[~LATE])
        classifier.learn_task(X[LATE], Y[LATE], progress=interrupt)
    with Classifier(folder, **settings) as classifier:
        assert classifier.labels == ["=1+1", "red"]
        classifier.learn_task(X[LATE], Y[LATE], progress=interrupt)
        assert classifier.learner.weights_sha256() == two_weeks(tmp_path / "whole", epochs=10)
    assert sum(batches) == 10 * 3 * 60  # Every step of ten epochs, and none twice.


@pytest.mark.parametrize("method", ["replay", "distill"])
def test_an_interrupted_task_goes_on_without_reopening(tmp_path, method):
    def interrupt(size):
        raise KeyboardInterrupt

    settings = {"method": method, "epochs": 2}
    with Classifier(tmp_path / "broken", **settings) as classifier:
        for rows in ~LATE, LATE:
            known = classifier.labels
            with pytest.raises(KeyboardInterrupt):
                classifier.learn_task(X[rows], Y[rows], progress=interrupt)
            assert classifier.labels == known
            classifier.learn_task(X[rows], Y[rows])
        assert classifier.learner.weights_sha256() == two_weeks(tmp_path / "whole", **settings)


def test_the_command_says_that_it_saved_even_if_the_device_then_fails(tmp_path, monkeypatch):
    def dead(*_):
        raise UnfadingError("The device does not answer.")

    monkeypatch.setattr(Keeper, "predict", dead)
    np.savez(data := tmp_path / "wine.npz", x=X, y=Y)
    done = CliRunner().invoke(main, ["learn", str(tmp_path), "--data", str(data), "--epochs", "1"])
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (1, f"Saved in {tmp_path}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("learn --data a.csv --set weight_decay=0.01", "weight_decay = 0.0, which cannot change"),
        ("learn --data a.csv --set device=model", "Give it as --device"),
        ("learn --data a.csv --set methods=ewc", "Did you mean 'method'"),
        ("predict a.csv --set task=1", "Give it as --task"),
        ("predict --onnx a.csv", "not an .onnx file"),
    ],
)
def test_a_mistaken_command_is_explained(learned, tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("kept")
    name, *options = command.split()
    assert message in CliRunner().invoke(main, [name, str(learned), *options]).stderr
    assert Path("a.csv").read_text() == "kept"


def test_weight_decay_follows_a_rate_that_was_lowered_to_suit_the_data(tmp_path):
    def learn(name, **settings):
        with Classifier(tmp_path / name, epochs=2, weight_decay=0.1, **settings) as classifier:
            classifier.learn(np.tile(X, 16), Y)
            return classifier.learner.settings.rate, classifier.learner.weights_sha256()

    rate, weights = learn("suited")
    assert rate < 0.01 and learn("given", rate=rate) == (rate, weights)


def test_a_later_week_far_outside_the_first(tmp_path):
    far = X[LATE] + 20 * X.std(axis=0)
    with Classifier(tmp_path) as classifier:
        classifier.learn_task(X[~LATE], Y[~LATE])
        classifier.learn_task(far, Y[LATE])
        assert (classifier.predict(far) == Y[LATE]).all()
        assert (classifier.predict(X[~LATE]) == Y[~LATE]).mean() > 0.95


def test_refusals_lose_nothing(tmp_path):
    with Classifier(tmp_path, exemplars=2, epochs=2) as classifier:
        classifier.learn(X[~LATE], Y[~LATE])
        before = classifier.learner.weights_sha256()
        with pytest.raises(UnfadingError, match="exemplars=3 or more"):
            classifier.learn(X[LATE], Y[LATE])
        with pytest.raises(UnfadingError, match=r"shape \(5,\).*\(13,\)"):
            classifier.learn(X[:, :5], Y)
        with pytest.raises(UnfadingError, match="in use"):
            Classifier(tmp_path)
        assert classifier.learner.weights_sha256() == before
    with pytest.raises(UnfadingError, match=r"hidden = \(100,\), which cannot change"):
        Classifier(tmp_path, hidden=5)
    with pytest.raises(UnfadingError, match="already holds"):
        train("split-digits", out=tmp_path, resume=True)


def test_the_commands_match_columns_by_name_and_write_no_formulas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pandas.DataFrame(X).add_prefix("f").assign(kind=Y)
    frame[~LATE].to_csv("week1.csv", index=False)
    frame[LATE].iloc[:, ::-1].to_csv("week2.csv", sep=";", decimal=",")
    frame.iloc[[0, 100, 170], -2::-1].to_csv("new.csv", index=False)
    invoke = CliRunner().invoke
    invoke(main, ["learn", "wine", "--data", "week1.csv", "--set", "label=kind"])
    assert "Classes: 3; new: -1" in invoke(main, ["learn", "wine", "--data", "week2.csv"]).output
    rows = list(csv.reader(invoke(main, ["predict", "wine", "new.csv"]).stdout.splitlines()))
    assert [row[2] for row in rows] == ["label", "red", "'=1+1", "-1"]


def test_onnxruntime_agrees(learned, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    with Predictor(learned) as predictor:
        predictor.export_onnx(tmp_path / "wine.onnx")
        expected = predictor.predict(X)
    session = runtime.InferenceSession(tmp_path / "wine.onnx")
    labels, probabilities, _ = session.run(None, {"x": X.astype(np.float32)})
    assert labels.tolist() == expected.tolist()
    assert np.array(predictor.labels)[probabilities.argmax(axis=1)].tolist() == labels.tolist()


def test_a_benchmark_predicts_by_task(tmp_path):
    result = train("split-digits", out=tmp_path, epochs=1)
    with pytest.raises(UnfadingError, match="--task, from 1 to 5"):
        Predictor(tmp_path)
    test = load_dataset("digits").test
    rows = np.isin(test.y, [2, 3])
    with Predictor(tmp_path, task=2) as predictor:
        right = predictor.predict(test.x[rows]).astype(int) == test.y[rows]
    assert right.mean() == result.accuracy[-1][1]


def test_a_changed_strength_applies_to_the_task_that_it_is_given_with(tmp_path):
    x, hashes = np.random.RandomState(0).normal(size=(2, 40, 4)), set()
    for strength in 0, 1e6:
        folder = tmp_path / str(strength)
        with Classifier(folder, method="ewc", epochs=20) as classifier:
            classifier.learn_task(x[0], x[0, :, 0] > 0)
        with Classifier(folder, strength=strength) as classifier:
            classifier.learn_task(x[1], x[1, :, 1] > 0)
            hashes.add(classifier.learner.weights_sha256())
    assert len(hashes) == 2


@pytest.mark.parametrize("command", [["learn"], ["train", "split", "--tasks", "1", "--out"]])
def test_a_network_of_8_bit_images_reads_16_bit_ones_alike(tmp_path, command):
    random = np.random.RandomState(0)
    for n in range(40):
        pixels = random.randint(60, size=(4, 4)) + 150 * (np.arange(4) % 2 == n % 2)
        for name, image in ("8", np.uint8(pixels)), ("16", np.uint16(pixels * 257)):
            (folder := tmp_path / name / "ab"[n % 2]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{n}.png")
    CliRunner().invoke(main, [*command, str(tmp_path / "made"), "--data", str(tmp_path / "8")])
    with Predictor(tmp_path / "made") as predictor:
        assert np.array_equal(predictor.read(tmp_path / "16").x, predictor.read(tmp_path / "8").x)

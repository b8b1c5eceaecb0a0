"""Series from a user's files to their labels."""

import csv
import shutil

import numpy as np
import pandas
import pytest
from click.testing import CliRunner

from unfading.host import Classifier, Predictor, UnfadingError, train
from unfading.host.cli import main

QUICK = {"hidden": 16, "epochs": 3}


def log(paces, seed=0, each=200):
    """So many rows at each pace, which is their label."""
    label = np.repeat(paces, each)
    time = np.arange(len(label)) / 50
    x = np.column_stack([np.sin(6 * label * time), 100 * label])
    x = np.random.RandomState(seed).normal(x, [0.1, 10]).round(3)
    return pandas.DataFrame({"time": time, "ax": x[:, 0], "ay": x[:, 1], "label": label})


def gestures(labels, lengths, seed=0):
    y = np.repeat(labels, len(lengths))
    ramps = (label * np.linspace([-1, 0], [1, 1], n) for label in labels for n in lengths)
    random = np.random.RandomState(seed)
    return [random.normal(ramp, 0.1) for ramp in ramps], y


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("command", ["learn", "train split --method replay --out"])
def test_a_recording_gets_a_label_for_each_window(tmp_path, command):
    log([1, 2, 1, 2]).to_csv(first := tmp_path / "first.csv", index=False)
    log([2, 1], 1, 40).drop(columns="label").to_csv(today := tmp_path / "today.csv", index=False)
    settings = "--set", "window=20", "--set", "hop=10"
    run(*command.split(), folder := tmp_path / "folder", "--data", first, *settings)
    rows = list(csv.reader(run("predict", folder, today, "--set", "hop=20").splitlines()))
    assert [row[1:] for row in rows] == [
        ["sample", "label", "start", "time"],
        *(["1", "2", "0", "0.0"], ["2", "2", "20", "0.4"]),
        *(["3", "1", "40", "0.8"], ["4", "1", "60", "1.2"]),
    ]
    with Predictor(folder) as predictor:
        windows = predictor.predict_windows(pandas.read_csv(today)[["ax", "ay"]].to_numpy())
    assert windows.start.tolist() == list(range(0, 70, 10))
    assert windows.label.drop(3).tolist() == list("222111")


def test_classes_come_one_at_a_time_and_channels_keep_one_scale(tmp_path):
    for pace in 1, 2, 3:
        with Classifier(tmp_path, **({"window": 20, "hop": 5} if pace == 1 else {})) as classifier:
            classifier.learn_task(log([pace], pace))
            windows = classifier.predict_windows(log([1, 2, 3], 9, 25))
    assert windows.to_dict("list") == {
        "label": [1, 1, 2, 2, 3, 3],
        "start": [0, 5, 25, 30, 50, 55],
        "time": [0, 0.1, 0.5, 0.6, 1, 1.1],
    }
    with Predictor(tmp_path) as predictor:
        scaling = predictor.description.scaling
    assert (scaling.shape, scaling.offset) == ((20, 2), scaling.offset[:2] * 20)
    assert scaling.offset[1] == pytest.approx(200, abs=5)


def test_a_slower_gesture_stays_one_sample(tmp_path):
    with Classifier(tmp_path) as classifier:
        classifier.learn_task(*gestures([1, 2], range(10, 15)))
        classifier.learn_task(*gestures([3], range(40, 45)))
        x, y = gestures([1, 2, 3], [12, 43], 1)
        assert [classifier.predict(each).tolist() for each in x] == y[:, None].tolist()


def test_scikit_learns_calls_take_series():
    x, y = gestures([1, 2], range(10, 15))
    padded = np.array([np.pad(a, [(0, 14 - len(a)), (0, 0)], constant_values=np.nan) for a in x])
    for given in x, padded:
        assert Classifier(**QUICK).fit(given, y).score(given, y) == 1
    steps = log([1, 2])
    x, y = steps[["ax", "ay"]].to_numpy(), steps.label
    classifier = Classifier(window=20, **QUICK).fit(x, y)
    assert (classifier.score(x, y), classifier.classes_.tolist()) == (1, [1, 2])
    assert classifier.predict(x.reshape(20, 40)).tolist() == [1] * 10 + [2] * 10


@pytest.mark.parametrize("exemplars", [2000, 150])
def test_overlapping_windows_do_not_flatter_a_learner(exemplars):
    """These labels cannot be learned, but a window's neighbour would give each away."""
    noise = np.random.RandomState(0).normal(size=(1215, 2))
    x = np.column_stack([np.convolve(axis, np.hanning(16), "valid") for axis in noise.T])
    y = np.arange(len(x)) // 60 % 2
    classifier = Classifier(window=30, hop=1, exemplars=exemplars, **QUICK).fit(x, y)
    performance = classifier.performance()
    assert performance.source == "cross-validation" and performance.accuracy < 0.7


@pytest.mark.parametrize("settings", [{"series": False}, {"network": "lenet5"}])
def test_a_learner_of_images_keeps_its_reading(tmp_path, settings):
    x, y = np.random.RandomState(0).normal(size=(8, 16, 16)), np.arange(8) % 2
    with Classifier(tmp_path, **settings | QUICK) as classifier:
        classifier.learn_task(x, y)
    with Classifier(tmp_path) as classifier:
        assert classifier.read(x, y).x.shape == (8, 16, 16, 1)
        with pytest.raises(UnfadingError, match="no series"):
            classifier.predict_windows(x)


def test_a_run_from_when_all_arrays_were_images_is_resumed_so(tmp_path):
    data = np.random.RandomState(0).normal(size=(20, 4, 4)), np.arange(20) % 2
    result = train("split", data=data, out=tmp_path, series=False, **QUICK)
    config = tmp_path / "config.toml"
    config.write_text(config.read_text().replace("series = false\n", ""))
    (tmp_path / "result.json").unlink()
    resumed = train("split", data=data, out=tmp_path, resume=True)
    assert resumed.weights_sha256 == result.weights_sha256


def test_a_later_recordings_clock_is_called_a_clock():
    classifier = Classifier(window=20, **QUICK).fit(log([1, 2]))
    assert "Left out: 'time' (tells the time)" in classifier.read(log([3])).understood()


def test_japanese_vowels(tmp_path, data_folder):
    for file in data_folder.glob("series/JapaneseVowels_*.ts"):
        shutil.copy(file, tmp_path)
    with Classifier() as classifier:
        classifier.learn_task(data := classifier.read(tmp_path))
        assert (classifier.predict(data) == data.y)[data.is_test].mean() >= 0.96


def test_convolutions_give_way_on_three_samples_a_class_that_suit_prototypes():
    random, y = np.random.RandomState(3), np.arange(212) % 4
    x = random.normal(random.normal(0, 0.9, (4, 10, 2))[y])
    classifier = Classifier().fit(x[:12], y[:12])  # Prototypes lead by under 1.5 standard errors.
    assert classifier.head_ == "prototypes"
    assert classifier.score(x[12:], y[12:]) > 0.9

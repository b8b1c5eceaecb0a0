"""Released results keep their bits, and released folders open whole."""

import json
import shutil

import numpy as np
import pytest
from pinned_cases import PINNED, RUNS, UNFINISHED, images, outcome, probes, table, with_data

from unfading.host import Classifier, Predictor, load_dataset, train

PINS = json.loads((PINNED / "pins.json").read_text())
LEARNERS = sorted(folder.name for folder in PINNED.glob("*-learner"))


@pytest.fixture
def stored(tmp_path):
    return lambda name: shutil.copytree(PINNED / name, tmp_path / name)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_keeps_its_bits(name, tmp_path):
    assert outcome(train(**with_data(RUNS[name], tmp_path))) == PINS[name]


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_run_resumes_to_the_same_bits(name, stored, tmp_path):
    given, steps = with_data(UNFINISHED[name], tmp_path), []
    result = train(
        given["benchmark"],
        data=given["data"],
        out=stored(name),
        resume=True,
        report=lambda activity, done, total: steps.append(done) if total else None,
    )
    assert outcome(result) == PINS[name]
    assert steps[0] > 0


def test_a_finished_run_is_shown_again_and_predicts(stored):
    folder, test = stored("finished-run"), load_dataset("digits").test
    result = train("split-digits", out=folder, resume=True)
    assert outcome(result) == PINS["finished-run"]
    with Predictor(folder) as predictor:
        right = predictor.predict(test.x).astype(int) == test.y
    assert right[test.y < 4].mean() == result.accuracy[-1][0]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_predicts_as_before(name, stored):
    folder = stored(name)
    with Predictor(folder) as predictor:
        assert "".join(predictor.predict(probes(name))) == PINS[name]["labels"]
    for _ in "as stored", "saved again":
        with Classifier(folder) as classifier:
            assert classifier.learner.weights_sha256() == PINS[name]["weights"]
            assert "".join(classifier.predict(probes(name))) == PINS[name]["labels"]
            classifier.save()


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_learns_on_and_keeps_its_classes(name, stored):
    data, new = (table, 3) if "table" in name else (images, 4)
    with Classifier(stored(name)) as classifier:
        classifier.learn_task(*data([new], seed=2))
        x, y = data(list(range(new + 1)), seed=3)
        right = classifier.predict(x) == y
    assert min(right[y == label].mean() for label in np.unique(y)) >= 0.75

"""Probabilities, familiarity, the report on each class, and drift."""

import csv
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from pinned_cases import PINNED, probes, table
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from weeks import clouds, score

from unfading.host import Classifier, Predictor, UnfadingError
from unfading.host.cli import main

X, Y = load_digits(return_X_y=True)
pytestmark = pytest.mark.filterwarnings("ignore:Values of")


@pytest.mark.parametrize("samples", [200, 900])
def test_unknown_digits_are_told_apart(samples):
    order = np.random.RandomState(0).permutation(len(Y))
    taught, tested = order[:1300][Y[order[:1300]] < 7][:samples], order[1300:]
    classifier, familiar = Classifier().fit(X[taught], Y[taught]), Y[tested] < 7
    assert roc_auc_score(familiar, classifier.score_samples(X[tested])) > 0.95
    known = classifier.predict_scores(X[tested]).known
    assert 0.91 < known[familiar].mean() < 0.99 and known[~familiar].mean() < 0.4


@pytest.mark.parametrize(
    ("rows", "source"), [(20, "cross-validation"), (200, "cross-validation"), (2000, "held-out")]
)
def test_confidence_and_the_report_foretell_the_accuracy(rows, source):
    classifier, (x, y) = Classifier().fit(*clouds(range(8), rows, 1)), clouds(range(8), 300, 2)
    label, confidence, known = classifier.predict_scores(x)
    right, performance = label == y, classifier.performance()
    assert performance.source == source and len(performance.recalls) == 8
    assert performance.accuracy == pytest.approx(right.mean(), abs=0.07)
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.07)
    assert right[confidence > 0.95].mean() > 0.95 and 0.9 < known.mean() < 0.99


def test_held_out_samples_are_never_learned_and_follow_the_scaling(tmp_path):
    with Classifier(tmp_path, exemplars=300) as classifier:
        classifier.learn_task(*clouds(range(3), 400, 1))
    with Classifier(tmp_path) as classifier:
        x, y = clouds([3], 400, 2)
        classifier.learn_task(4 * x + 5, y)
        held, (kept, _) = classifier._adaptive.held, classifier.learner.remembered()
        assert np.bincount(held.y).tolist() == [20] * 4
        assert np.abs(held.codes[:, None] - kept).max(axis=2).min() > 1
        assert classifier.performance().source == "held-out"
        assert classifier.performance().accuracy > 0.8


def test_learn_names_the_classes_that_it_confuses(tmp_path):
    x, _ = clouds([0, 0, 1], 20, 1)
    x, y = np.vstack([x + 10 * (np.arange(60) >= 40)[:, None], x[:1] - 10]), ["a", "b", "c"]
    np.savez(week := tmp_path / "week.npz", x=x, y=[*np.repeat(y, 20), "alone"])
    printed = CliRunner().invoke(main, ["learn", str(tmp_path / "f"), "--data", str(week)]).stdout
    lines = printed.partition("Each class, by cross-validation")[2].splitlines()[1:5]
    assert "of 20, taken for b" in lines[0] and "of 20, taken for a" in lines[1]
    assert lines[2:] == ["  c 100% of 20", "  Not tested: alone"]


@pytest.mark.parametrize("method", ["replay", "ewc", "lda"])
def test_predict_gives_scores(tmp_path, method):
    x, y = clouds(range(3), 50, 1)
    with Classifier(tmp_path, method=method) as classifier:
        classifier.learn_task(x, y)
    np.save(new := tmp_path / "new.npy", [x[x.var(axis=1).argmin()], np.full(20, 4.0)])
    printed = CliRunner().invoke(main, ["predict", str(tmp_path), str(new), "--scores"]).stdout
    rows = list(csv.DictReader(printed.splitlines()))
    assert list(rows[0]) == ["file", "sample", "label", "confidence", "known"]
    assert [row["known"] for row in rows] == ["true", "false"]
    assert all(1 / 3 < float(row["confidence"]) <= 1 for row in rows)


def test_lda_knows_most_samples_of_classes_that_it_has_five_of():
    x, y = load_digits(return_X_y=True)
    shares = []
    for seed in range(4):
        rows, classifier = np.random.RandomState(seed).permutation(len(y)), Classifier(method="lda")
        for label in range(3):
            classifier.learn_task(x[rows[y[rows] == label][:5]], [label] * 5)
        shares.append(classifier.predict_scores(x[y < 3]).known.mean())
    assert np.mean(shares) > 0.85


def test_an_earlier_versions_learner_gains_scores_with_its_next_task(tmp_path):
    folder, x = shutil.copytree(PINNED / "table-learner", tmp_path / "old"), probes("table-learner")
    with Predictor(folder) as predictor, pytest.raises(UnfadingError, match="added a task"):
        np.testing.assert_allclose(predictor.predict_proba(x).sum(axis=1), 1)
        predictor.score_samples(x)
    with Classifier(folder) as classifier:
        classifier.learn_task(*table([3], seed=2))
        assert classifier.predict_scores(table([0, 3], seed=3)[0]).known.mean() > 0.8


def test_a_few_samples_of_drifted_classes_count_for_more():
    offset, found = np.random.RandomState(0).normal(0, 1.3, 20), {}
    (x, y), (later, truth) = clouds(range(3), 5, 2), clouds(range(3), 200, 3)
    for adapt in False, True:
        classifier = Classifier(adapt=adapt).fit(*clouds(range(6), 300, 1))
        others = score(classifier, *clouds(range(3, 6), 200, 4))
        classifier.learn_task(x + offset, y)
        classifier.learn_task(*clouds([6], 300, 5))  # It lasts through a later task.
        found[adapt] = score(classifier, later + offset, truth)
        assert score(classifier, *clouds(range(3, 6), 200, 4)) > others - 0.05
    assert found[True] > found[False] + 0.04


def test_samples_like_the_earlier_ones_count_once():
    classifier = Classifier(epochs=1).fit(*clouds(range(4), 30, 0))
    for seed in range(1, 21):
        classifier.learn(*clouds([seed % 4], 5, seed))
    assert len(classifier.learner.remembered()[1]) == 220


def test_drift_after_drift_leaves_room_for_the_first_samples():
    classifier = Classifier(exemplars=300, epochs=2).fit(*clouds(range(3), 100, 0))
    for seed in range(1, 7):
        x, y = clouds(range(3), 5, seed)
        classifier.learn_task(x + np.random.RandomState(seed).normal(0, 1.3, 20), y)
    kept, _ = classifier.learner.remembered()
    assert len(kept) == 300 and 150 <= len(np.unique(kept, axis=0)) < 250

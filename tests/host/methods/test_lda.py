import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from weeks import clouds, lived

from unfading.host import (
    Classifier,
    Learner,
    Predictor,
    UnfadingError,
    load_dataset,
    open_device,
    train,
)
from unfading.host.methods.discriminant import deviations, from_residuals, from_scatter
from unfading.host.saved.snapshots import Snapshot

DIGITS = load_dataset("digits")


def moments(x, y):
    means = np.array([x[y == label].mean(axis=0) for label in np.unique(y)])
    return np.bincount(y), means, x - means[y]


def test_a_stream_has_the_sums_of_all_its_samples():
    x, y = DIGITS.train.x, DIGITS.train.y
    with Learner(64, 10, method="lda") as learner:
        for rows in np.array_split(np.argsort(y % 4), 9):
            learner.learn(x[rows], y[rows])
        state, answers = learner.methods[0].state, learner.predict(DIGITS.test.x)
    counts, means, residuals = moments(x, y)
    assert state["counts"].tolist() == counts.tolist()
    np.testing.assert_allclose(state["means"], means)
    np.testing.assert_allclose(state["scatter"], residuals.T @ residuals, atol=1e-4)
    theirs = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(x, y)
    assert (answers == theirs.predict(DIGITS.test.x)).mean() > 0.98


@pytest.mark.parametrize("samples", [30, 300])
def test_samples_and_their_scatter_give_one_discriminant(samples):
    counts, means, residuals = moments(DIGITS.train.x[:samples], DIGITS.train.y[:samples])
    within = np.square(residuals).mean(axis=0)
    ours = from_residuals(residuals, means, deviations(within, within + means.var(axis=0)))
    other = from_scatter(counts, means, residuals.T @ residuals)
    np.testing.assert_allclose(ours / ours.std(), other / other.std(), atol=0.02)


@pytest.mark.parametrize("hidden", [(), (100,)])
def test_it_forgets_no_class(hidden):
    result = train("split-digits", scenario="class", method="lda", hidden=hidden)
    assert result.average_accuracy > 0.94


def test_the_rtl_gives_the_same_answers():
    with open_device("sim", verify=True) as device:
        learner = Learner(64, 10, device=device, method="lda")
        learner.learn(DIGITS.train.x[:200], DIGITS.train.y[:200])
        assert (learner.predict(DIGITS.test.x) == DIGITS.test.y).mean() > 0.8


@pytest.mark.parametrize("hidden", [(), (60,)])
def test_its_sums_last_through_changes_of_scale_and_no_sample_is_kept(tmp_path, hidden):
    x, y = load_wine(return_X_y=True)
    weeks = [(x[::2][y[::2] == label], y[::2][y[::2] == label]) for label in (2, 0, 1)]
    assert lived(tmp_path, weeks, (x[1::2], y[1::2]), method="lda", hidden=hidden) > 0.9
    arrays = Snapshot.read(tmp_path / "learner.safetensors").arrays
    assert not [name for name, each in arrays.items() if each.shape[1:] == (13,) and len(each) > 13]
    with Predictor(tmp_path) as predictor:
        assert predictor.predict_scores(x[1::2]).known.mean() > 0.85
        assert not predictor.predict_scores(x[:, ::-1].clip(x.min(0), x.max(0))).known.any()


def test_a_far_louder_class_is_not_compressed():
    (x, y), classifier = clouds(range(4), 100, 1, loud=[3]), Classifier(method="lda")
    for label in range(4):
        classifier.learn_task(x[y == label] * (50 if label == 3 else 1), y[y == label])
    assert not any(classifier._adaptive.description.scaling.compressed)


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [(5000, {}, "at most 4,096 features"), (8, {"hidden": 4, "shrink": 0.1}, "Set shrink=0")],
)
def test_what_cannot_work_is_refused(inputs, settings, message):
    with pytest.raises(UnfadingError, match=message):
        Learner(inputs, 2, method="lda", **settings)

import pickle

import numpy as np
import pandas
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from weeks import stored

from unfading.host import Classifier, Predictor, UnfadingError

X, Y = load_wine(return_X_y=True)


@parametrize_with_checks([Classifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_pipelines_and_searches_work_and_leave_a_folder_alone(tmp_path):
    with Classifier(tmp_path, epochs=2) as classifier:
        pipeline = make_pipeline(StandardScaler(), classifier)
        assert cross_val_score(pipeline, X, Y, cv=3).mean() > 0.9
        grid = {"classifier__head": ["lda", "network"], "classifier__rate": [1e-5]}
        search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(X, Y)
        assert search.best_estimator_[-1].head_ == "lda"
        assert clone(classifier).get_params() == classifier.get_params() | {"folder": None}
        assert not list(tmp_path.glob("*.safetensors"))


def test_fit_starts_afresh_and_refuses_a_folder_with_a_learner(tmp_path):
    classifier = Classifier().fit(X, Y)
    assert classifier.set_params(hidden=5).fit(X[:100, :4], Y[:100]).classes_.tolist() == [0, 1]
    with Classifier(tmp_path) as classifier:
        before = classifier.fit(X, Y) and stored(tmp_path)
        with pytest.raises(UnfadingError, match="already holds a learner"):
            classifier.fit(X[:100], Y[:100])
        assert classifier.score(X, Y) > 0.95 and stored(tmp_path) == before


def test_a_pickled_copy_goes_on_alike_and_leaves_the_folder_alone(tmp_path):
    with Classifier(tmp_path) as classifier:
        copy = pickle.loads(pickle.dumps(classifier.partial_fit(X[:100], Y[:100])))
        before = stored(tmp_path)
        copy.partial_fit(X[100:], Y[100:]).consolidate()
        assert stored(tmp_path) == before
        classifier.partial_fit(X[100:], Y[100:]).consolidate()
        assert np.array_equal(copy.predict_proba(X), classifier.predict_proba(X))


def test_a_learner_without_a_folder_can_take_a_task_back():
    classifier = Classifier().fit(X[Y < 2], Y[Y < 2])
    classifier.learn_task(X[Y == 2], Y[Y == 2])
    classifier.undo()
    assert classifier.classes_.tolist() == [0, 1]
    with pytest.raises(UnfadingError, match="nothing to go back to"):
        classifier.undo()


def test_declared_classes_have_columns_before_they_have_samples():
    classifier = Classifier().partial_fit(X[Y > 0], Y[Y > 0], classes=[0, 1, 2])
    probabilities = classifier.predict_proba(X[Y == 2])
    assert not probabilities[:, 0].any() and (probabilities.argmax(axis=1) == 2).all()


@pytest.mark.parametrize(
    "names",
    [
        np.array([10, -1, 2]),
        np.array([200, 3, 7], np.uint8),
        np.array([1.0, 2.0, 10.0], np.float32),
        np.array([True, False, False]),
        np.array(["1.0", "02", " red"]),
        np.array(["2027-01-03", "2026-01-01", "2025-05-05"], "datetime64[D]"),
    ],
    ids=lambda names: str(names.dtype),
)
def test_labels_come_back_as_they_were_given(tmp_path, names):
    with Classifier(tmp_path, epochs=1) as classifier:
        classifier.learn(X, names[Y])
    with Predictor(tmp_path) as predictor:
        labels, probabilities = predictor.predict(X), predictor.predict_proba(X)
        assert labels.dtype == names.dtype and (labels == names[Y]).mean() > 0.95
        assert np.array_equal(predictor.classes_, np.unique(names))
        assert np.array_equal(predictor.classes_[probabilities.argmax(axis=1)], labels)


def test_a_frames_labels_keep_their_type_until_a_file_brings_words(tmp_path):
    frame = pandas.DataFrame(X).add_prefix("f").assign(label=Y)
    frame[Y == 2].assign(label="rosé").to_csv(tmp_path / "later.csv", index=False)
    classifier = Classifier(epochs=1).fit(frame[Y < 2])
    assert classifier.predict(frame.iloc[[0, 100], ::-1]).tolist() == [0, 1]
    classifier.learn_task(tmp_path / "later.csv")
    assert classifier.classes_.tolist() == ["0", "1", "rosé"]


def test_errors_are_both_scikit_learns_and_ours(tmp_path):
    for kind in UnfadingError, NotFittedError:
        with pytest.raises(kind, match="Nothing has been learned"):
            Classifier().predict(X)
    for kind in UnfadingError, ValueError:
        with pytest.raises(kind, match="NaN"):
            Classifier().fit(X * np.nan, Y)
    with pytest.raises(UnfadingError, match="Did you mean 'hidden'"), Classifier(tmp_path, hiden=5):
        pass

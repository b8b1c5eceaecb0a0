"""Whichever head predicts, the folder, the device and the exported network answer alike."""

import hashlib

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from weeks import clouds, score

from unfading.host import Classifier, Predictor, UnfadingError, open_device
from unfading.host.cli import main

X, Y = load_digits(return_X_y=True)
HEADS = ["network", "prototypes", "lda", "lda-hidden"]
pytestmark = pytest.mark.filterwarnings("ignore:Values of")


def few(each, seed, classes=10):
    random = np.random.RandomState(seed)
    return [random.permutation(np.flatnonzero(n == Y))[:each] for n in random.permutation(classes)]


def test_a_few_samples_one_class_at_a_time_beat_shrinkage_lda():
    leads = []
    for seed in range(3):
        classifier, rows = Classifier(), np.concatenate(lessons := few(5, seed))
        for each in lessons:
            classifier.learn_task(X[each], Y[each])
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(X[rows], Y[rows])
        leads.append(classifier.score(X, Y) - lda.score(X, Y))
    assert np.mean(leads) > 0.01


@pytest.mark.parametrize("head", HEADS)
def test_all_ways_of_predicting_agree(tmp_path, head):
    rows, x = np.concatenate(few(8, 0, classes=4)), X[Y < 4][:100]
    with (
        open_device("sim", verify=True) as device,
        Classifier(tmp_path, device=device, head=head, epochs=4) as classifier,
    ):
        classifier.learn_task(X[rows[:16]], Y[rows[:16]])
        before = classifier.predict_proba(x)
        classifier.learn_task(X[rows[16:]], Y[rows[16:]])
        labels, probabilities = classifier.predict(x), classifier.predict_proba(x)
        familiarity = classifier.score_samples(x)
        assert classifier.head_ == head and (labels == Y[Y < 4][:100]).mean() > 0.8
        assert classifier.classes_[probabilities.argmax(axis=1)].tolist() == labels.tolist()
    with Predictor(tmp_path) as predictor, Classifier(tmp_path) as reopened:
        for each in predictor, reopened:
            assert np.array_equal(each.predict(x), labels)
            assert np.array_equal(each.predict_proba(x), probabilities)
            assert np.array_equal(each.score_samples(x), familiarity)
        reopened.undo()
        assert np.array_equal(reopened.predict_proba(x), before)

        runtime = pytest.importorskip("onnxruntime")
        predictor.export_onnx(tmp_path / "head.onnx")
        session = runtime.InferenceSession(tmp_path / "head.onnx")
        (theirs,) = session.run(["probabilities"], {"x": x.astype(np.float32)})
        np.testing.assert_allclose(
            theirs[:, np.argsort(predictor.labels)], probabilities, atol=0.03
        )


def test_a_head_and_its_scores_have_the_same_bits_on_every_machine():
    rows = np.concatenate(few(6, 0))
    classifier = Classifier(head="prototypes").fit(X[rows], Y[rows])
    found = classifier.predict_proba(X[:50]), classifier.score_samples(X[:50])
    digest = hashlib.sha256(b"".join(each.tobytes() for each in found)).hexdigest()
    assert digest[:16] == "884407c65e7d6bd9"


def test_asking_between_lessons_changes_no_bit():
    asked, unasked = Classifier(), Classifier()
    for seed in range(6):
        for each in asked, unasked:
            each.learn(*clouds(range(3), 10, seed))
        asked.predict_scores(clouds(range(3), 2, 9)[0])
    x, _ = clouds(range(3), 20, 9)
    assert asked.learner.weights_sha256() == unasked.learner.weights_sha256()
    assert np.array_equal(asked.predict_proba(x), unasked.predict_proba(x))


def test_the_network_wins_where_only_it_can_find_the_pattern():
    x = np.random.RandomState(0).uniform(-1, 1, (1500, 8))
    y = np.where(np.abs(x[:, 0]) > 0.5, x[:, 1] > 0, x[:, 1] < 0)
    classifier = Classifier().fit(x[:500], y[:500])
    assert classifier.head_ in ("network", "lda-hidden")
    assert score(classifier, x[500:], y[500:]) > 0.8


def test_a_head_is_no_larger_than_a_network_that_was_given_a_size():
    classifier = Classifier(hidden=16)
    for seed in range(8):
        classifier.learn(*clouds(range(2), 2, seed))
        assert sum(classifier._answerer().learner.network.hidden) <= 16
    assert classifier.head_ != "prototypes"


def test_a_small_class_is_not_drowned_out():
    many, rare = np.flatnonzero(np.isin(Y, [1, 3, 9]))[:300], np.flatnonzero(Y == 8)
    classifier = Classifier().fit(X[many], Y[many])
    classifier.learn_task(X[rare[::35]], Y[rare[::35]])
    assert classifier.score(X[rare], Y[rare]) > 0.6


def test_one_sample_a_class_is_enough():
    classifier = Classifier()
    for row in range(10):
        classifier.learn(X[row, None], Y[row, None])
    assert classifier.predict(X[:10]).tolist() == list(range(10)) and classifier.score(X, Y) > 0.55
    assert classifier.performance() is None and classifier.predict_scores(X[:50]).known.all()


def test_the_head_can_be_changed_without_new_data(tmp_path):
    np.savez(week := tmp_path / "week.npz", *clouds(range(3), 10, 1))
    command = ["learn", str(tmp_path / "learner"), "--data", str(week)]
    assert "(head=prototypes)" in CliRunner().invoke(main, command).stdout
    assert "(head=lda)" in CliRunner().invoke(main, [*command, "--set", "head=lda"]).stdout
    with Predictor(tmp_path / "learner") as predictor:
        assert predictor.learner.network.hidden == ()


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"head": "lda", "method": "ewc"}, "keeps none"), ({"head": "prototypes"}, "Set head=auto")],
)
def test_a_head_that_cannot_be_made_is_refused(tmp_path, settings, message):
    with pytest.raises(UnfadingError, match=message), Classifier(tmp_path, **settings) as refusing:
        refusing.learn_task(*clouds(range(3), 200, 1))
    assert not (tmp_path / "learner.safetensors").exists()

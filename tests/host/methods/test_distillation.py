"""Exemplars, distillation, class means, weight decay and LeNet-5, through the public API."""

import numpy as np
import pytest
from scipy.special import softmax

from unfading.host import Classifier, Learner, Method, Predictor, UnfadingError, load_dataset, train
from unfading.host.devices import open_device
from unfading.host.methods.class_means import class_mean_layer


class Spy(Method):
    """Keeps what the device is given."""

    def start(self, learner):
        self.inputs, self.jobs = [], []

    def observe(self, learner, inputs, jobs):
        self.inputs += list(inputs)
        self.jobs += list(jobs)


def digits(*classes, count=None, side=8):
    data = load_dataset("digits").train
    rows = np.flatnonzero(np.isin(data.y, classes))[:count]
    images = data.x[rows].reshape(-1, 8, 8).repeat(side // 8, axis=1).repeat(side // 8, axis=2)
    return images, data.y[rows]


def after_one_task(**settings):
    spy = Spy()
    settings = {"method": "distill", "hidden": [24], "exemplars": 20, "epochs": 2} | settings
    learner = Learner(64, 4, methods=[spy], **settings)
    learner.learn(*digits(0, 1), outputs=range(2))
    learner.consolidate()
    spy.start(learner)
    return learner, spy


def test_soft_targets_are_the_teachers_softmax_over_the_old_classes_alone():
    """Masking after the softmax would leave them summing to less than their weight."""
    learner, spy = after_one_task(distillation=0.5, temperature=3)
    teacher = Learner(64, 4, hidden=[24])
    for region, original in zip(teacher.memory.weights, learner.memory.weights, strict=True):
        teacher.device.write(region, learner.device.read(original))
    learner.learn(*digits(2, 3))

    sent = np.array(spy.inputs)
    logits = teacher.frozen().activations(sent[:, :64])[-1] / 256
    np.testing.assert_allclose(sent[:, 64:] / 4096, 1.5 * softmax(logits[:, :2] / 3, 1), atol=0.006)
    assert {(job["first"], job["last"], job["taught"]) for job in spy.jobs} == {(0, 3, 2)}


def test_a_new_head_has_no_teacher_but_old_exemplars_keep_theirs():
    learner, spy = after_one_task()
    learner.learn(*digits(2, 3), outputs=range(2, 4))
    assert {(job["first"], job["last"], job["taught"]) for job in spy.jobs} == {
        (0, 1, 2),
        (2, 3, 0),
    }


@pytest.mark.parametrize(("rehearsal", "repeats"), [(0, 1), (0.5, 5), (1000, 10)])
def test_every_exemplar_is_trained_on_in_every_epoch(rehearsal, repeats):
    learner, spy = after_one_task(rehearsal=rehearsal)
    exemplars = learner.methods[0].state["inputs"]
    x, y = (
        np.concatenate(part)
        for part in zip(digits(2, count=100), digits(3, count=100), strict=True)
    )
    learner.learn(x, y)
    sent = np.array(spy.inputs)[:, :64]
    assert [(sent == each).all(axis=1).sum() for each in exemplars] == [2 * repeats] * 20


def test_a_class_mean_is_over_samples_not_features():
    learner = Learner(2, 3, hidden=[2])
    learner.device.write(learner.memory.weights[0], [[8192, 0], [0, 8192], [0, 0]])
    features = np.array([[2, 8], [4, 0], [0, 1], [0, 9]]) * 256
    layer = class_mean_layer(learner, features, np.array([0, 0, 2, 2])) / 8192
    np.testing.assert_allclose(layer, [[0.6, 0, 0], [0.8, 0, 1], [0, -4, 0]], atol=1 / 8192)


def test_nearest_mean_prediction_leaves_the_network_as_it_was_and_is_saved(tmp_path):
    x, y = digits(0, 1, 2, 8)
    with Classifier(tmp_path, method="distill", prediction="nearest-mean", epochs=1) as classifier:
        classifier.learn_task(x, y)
        learner = classifier.learner
        before, predictions = learner.weights_sha256(), classifier.predict(x)
        assert learner.weights_sha256() == before
        features = learner.frozen().activations(
            learner.encode(classifier._adaptive.description.scaling.apply(classifier.read(x, y)))
        )[-2]

    means = np.array([features[y == label].mean(axis=0) for label in (0, 1, 2, 8)])
    nearest = (features @ (means.T / np.linalg.norm(means, axis=1))).argmax(axis=1)
    assert predictions.tolist() == np.array([0, 1, 2, 8])[nearest].tolist()
    with Predictor(tmp_path) as predictor:
        assert predictor.predict(x).tolist() == predictions.tolist()


def test_weight_decay_shrinks_an_unused_weight_as_the_loss_says():
    learner = Learner(
        64, 2, hidden=[200], weight_decay=0.1, rate=0.01, anneal=1, period=10, epochs=1
    )
    before = learner.weights()[0][0]  # No digit has ink in this corner.
    learner.learn(*digits(0, 1, count=200))
    kept = learner.weights()[0][0] @ before / (before @ before)
    assert kept == pytest.approx(np.exp(-0.01 * 0.1 * 200), abs=0.003)


def test_distill_learns_the_classes_that_sgd_loses():
    settings = {"scenario": "class", "exemplars": 100}
    assert train("split-digits", method="distill", **settings).average_accuracy > 0.88
    assert train("split-digits", method="sgd", **settings).average_accuracy < 0.25


@pytest.mark.parametrize("method", ["distill+sb", "distill+esa+si"])
def test_lenet5_gives_the_models_bits_on_the_rtl_across_a_task_boundary(method):
    settings = {"method": method, "epochs": 1, "exemplars": 4, "period": 4, "fisher_samples": 8}
    with open_device("sim", verify=True) as device:
        learner = Learner((16, 16), 4, device=device, network="lenet5", **settings)
        for task in range(2):
            x, y = digits(2 * task, 2 * task + 1, count=8, side=16)
            learner.learn(x, y, outputs=range(2 * task + 2))
            learner.consolidate()
        assert (
            learner.predict(x).tolist()
            == learner.frozen().activations(learner.encode(x))[-1].argmax(1).tolist()
        )


def test_lenet5_learns_and_exports(tmp_path):
    x, y = digits(0, 1, 2, side=16)
    x = np.stack([x, x // 2, 255 - x], axis=-1)
    with Classifier(tmp_path / "run", network="lenet5", epochs=3) as classifier:
        classifier.learn_task(x, y)
    with Predictor(tmp_path / "run") as predictor:
        predictions = predictor.predict(x)
        predictor.export_onnx(tmp_path / "lenet.onnx")
        ours = predictor.learner.frozen().activations(predictor.learner.encode(x))[-1] / 256
    assert (predictions == y).mean() > 0.95
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "lenet.onnx")
    np.testing.assert_allclose(session.run(["logits"], {"x": x.astype("f4")})[0], ours, atol=0.05)


@pytest.mark.parametrize(
    ("inputs", "settings", "message"),
    [
        (64, {"network": "lenet5"}, "8 x 8 are too small"),
        (30, {"network": "lenet5"}, "takes images of shape"),
        (64, {"prediction": "nearest-mean"}, "Add replay or distill"),
        (64, {"method": "distill", "exemplars": 3}, "cannot keep one of each of 4"),
        (64, {"method": "distill", "distillation": 2, "temperature": 3}, "Lower either"),
    ],
)
def test_what_cannot_work_is_refused(inputs, settings, message):
    with pytest.raises(UnfadingError, match=message):
        Learner(inputs, 4, **settings)


def test_the_teacher_teaches_only_classes_that_it_learned():
    learner = Learner(64, 4, method="distill", hidden=[8], epochs=1, methods=[spy := Spy()])
    learner.learn(*digits(0, 1))
    learner.consolidate()
    learner.learn(*digits(2, 3))
    assert {job["taught"] for job in spy.jobs} == {0, 2}


def test_a_run_reports_only_the_exemplars_of_its_budget():
    result = train("split-digits", method="replay", exemplars=20, epochs=1)
    assert result.kept_bytes["host"] == 20 * (64 + 8 + 8)

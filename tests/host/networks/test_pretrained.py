"""An imported network through `train`, `learn`, `export` and the API, and back into ONNX."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from onnx_models import Sketch, outputs_of
from random_graphs import random_body

from unfading.firmware.network import Network
from unfading.host import (
    Classifier,
    Learner,
    Predictor,
    UnfadingError,
    load_dataset,
    load_learner,
    open_device,
    save_learner,
    train,
)
from unfading.host.cli import main
from unfading.host.datasets.scaling import Scaling
from unfading.host.learning.frozen import FrozenNetwork
from unfading.host.memory_image import MemoryImage
from unfading.host.networks.importing.floating import FloatNetwork
from unfading.host.networks.onnx_export import to_onnx

DIGITS = load_dataset("digits")
X, Y = DIGITS.train.x.reshape(-1, 8, 8, 1), DIGITS.train.y
TEST_X, TEST_Y = DIGITS.test.x.reshape(-1, 8, 8, 1), DIGITS.test.y
WORDS = np.array(["a0", "b1", "c2", "d3", "e4", "f5", "g6", "h7", "i8", "j9"])


def as_onnx_has_them(x):
    return np.moveaxis(x, -1, 1).astype(np.float32)


def digit_network(path, classes=10):
    """Random filters with a residual block, under a least-squares fit to the first classes."""
    s = Sketch(1, 8, 8)
    x = s.Relu(s.norm(s.conv(s.Div("x", 255.0), 6, 1, 3, 3, pads=[1] * 4), 6))
    x = s.Relu(s.Add(x, s.conv(x, 6, 6, 3, 3, pads=[1] * 4)))
    x = s.Flatten(s.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]))
    features = outputs_of(s.save(path, x), as_onnx_has_them(X[classes > Y]))
    rows = np.hstack([features, np.ones((len(features), 1))])
    targets = 8 * np.eye(classes)[Y[classes > Y]]
    fit = np.linalg.solve(rows.T @ rows + 10 * np.eye(97), rows.T @ targets)
    return s.save(path, s.Softmax(s.Gemm(x, fit[:-1], fit[-1])))


@pytest.fixture
def network(tmp_path):
    return digit_network(tmp_path / "digits.onnx")


def run(*words):
    result = CliRunner().invoke(main, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.output


def saved(path, x, y):
    np.savez(path, x=x, y=y)
    return path


def test_train_tests_it_and_the_folder_needs_no_file(network, tmp_path):
    theirs = outputs_of(network, as_onnx_has_them(TEST_X)).argmax(axis=1)
    words = "train", "split-digits", "--tasks", 1, "--network", network, "--out", tmp_path / "run"
    output = run(*words, "--epochs", 0)
    assert "Its outputs: 0 is '0', 1 is '1'" in output
    assert f"Accuracy before learning: {np.mean(theirs == TEST_Y):.2%}" in output
    assert np.mean(theirs == TEST_Y) > 0.9

    network.unlink()
    assert output.splitlines()[-2] in run(*words, "--resume")
    run("report", tmp_path / "run")
    with Predictor(tmp_path / "run") as predictor:
        assert predictor.predict(TEST_X).astype(int).tolist() == theirs.tolist()


@pytest.mark.parametrize("method", ["esa", "ssa", "distill+sb"])
def test_an_interrupted_run_resumes_without_the_file(network, tmp_path, method):
    settings = {"network": network, "method": method, "tasks": 2, "samples": 200, "frozen": 1}
    whole = train("split-digits", **settings)
    assert whole.average_accuracy > 0.85

    def stop(activity, *_):
        if activity == "Learning task 2/2":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("split-digits", out=tmp_path / "run", report=stop, checkpoint_seconds=0, **settings)
    network.unlink()
    resumed = train("split-digits", out=tmp_path / "run", resume=True)
    assert resumed.weights_sha256 == whole.weights_sha256


def test_outputs_follow_the_order_of_the_classes(network):
    order = {"class_order": [7, 2, 9, 0], "tasks": 2, "scenario": "class"}
    assert train("split-digits", network=network, epochs=0, **order).average_accuracy > 0.9
    own = train("split", data=(X / 16, WORDS[Y]), network=network, input_std=1 / 16, epochs=0)
    assert own.average_accuracy > 0.9


def test_learn_adds_classes_and_gives_the_network_back(tmp_path):
    network, folder = digit_network(tmp_path / "digits.onnx", classes=8), tmp_path / "learner"
    old, new = (
        saved(tmp_path / f"{n}.npz", X[r], WORDS[Y[r]]) for n, r in enumerate([Y < 8, Y > 7])
    )
    output = run("learn", folder, "--data", old, "--network", network, "--epochs", 0)
    assert "7 is 'h7'" in output
    assert output.index("Accuracy before learning: 9") < output.index("Saved in")
    network.unlink()
    run("learn", folder, "--data", new)
    run("predict", folder, "--onnx", adapted := tmp_path / "adapted.onnx")
    with Predictor(folder) as predictor:
        ours = predictor.predict(TEST_X)
    assert np.mean(ours == WORDS[TEST_Y]) > 0.9
    assert np.mean(outputs_of(adapted, TEST_X.astype(np.float32), "label") == ours) > 0.99

    with Classifier(network=adapted, epochs=0) as again:
        again.learn(X[Y % 3 == 0], WORDS[Y[Y % 3 == 0]])
        assert again.learner.pretrained.columns == [0, 3, 6, 9]
    with pytest.raises(UnfadingError, match=r"input_std = .*cannot change"):
        Classifier(folder, input_std=2).learn(X, Y)


@pytest.mark.parametrize(
    ("labels", "settings", "columns"),
    [
        (np.where(np.isin(Y, [1, 4, 6]), Y.astype(str), ""), {}, [1, 4, 6]),
        (np.where(np.isin(Y, [1, 4, 6]), WORDS[Y], ""), {}, [1, 4, 6]),
        (np.where(Y == 9, "c9", np.where(Y < 8, WORDS[Y], "")), {}, [0, 1, 2, None, 3, 4, 5, 6, 7]),
        ((Y % 3).astype(str), {}, [None] * 3),
        (np.where(Y < 2, np.where(Y, "a", "z"), ""), {"output_labels": "z,a,2,3,4,5,6,7"}, [1, 0]),
    ],
)
def test_labels_find_their_outputs_or_get_new_ones(tmp_path, labels, settings, columns):
    network = digit_network(tmp_path / "digits.onnx", classes=8)
    x, y = X[labels != ""][:400], labels[labels != ""][:400]
    with Classifier(network=network, head="network", **settings) as classifier:
        classifier.learn(x, y)
        assert classifier.learner.pretrained.columns == columns
        assert classifier.score(x, y) > 0.85


@pytest.mark.parametrize(("agreeing", "columns"), [(3, [None, None]), (4, [1, 6])])
def test_a_few_answers_that_agree_by_chance_match_no_outputs(network, agreeing, columns):
    answers = outputs_of(network, as_onnx_has_them(X)).argmax(axis=1)
    digits = [1] * agreeing + [2, 3][: 5 - agreeing] + [6] * agreeing + [7, 8][: 5 - agreeing]
    rows = [np.flatnonzero(answers == digit)[n] for n, digit in enumerate(digits)]
    with Classifier(network=network, epochs=0) as classifier:
        classifier.learn(X[rows], np.repeat(["a", "b"], 5))
        assert classifier.learner.pretrained.columns == columns


def test_a_file_that_is_too_large_is_not_told_to_set_hidden(tmp_path):
    s, random = Sketch(784), np.random.RandomState(0)
    hidden = s.Relu(s.MatMul("x", random.normal(0, 0.03, (784, 1200))))
    network = s.save(tmp_path / "wide.onnx", s.MatMul(hidden, random.normal(0, 0.03, (1200, 10))))
    with pytest.raises(UnfadingError, match=r"does not fit.*the same on ulx3s-85f") as refusal:
        Learner(784, 10, network=network, device=open_device("model", board="ulx3s-12f"))
    assert "--hidden" not in str(refusal.value)


def test_it_adapts_in_one_gentle_pass_and_works_harder_at_new_labels(network):
    with Classifier(network=network) as adapting, Classifier(network=network) as starting:
        adapting.learn(X[:100], Y[:100])
        starting.learn(X[:100], (Y[:100] + 1) % 10)
        assert len(adapting.learner.epochs) == 1 < len(starting.learner.epochs)
        assert np.less(adapting.learner.rates, starting.learner.rates).all()
        assert adapting.score(TEST_X, TEST_Y) > 0.9


def test_a_later_class_takes_the_output_that_waited_for_it(network):
    with Classifier(network=network, epochs=0) as classifier:
        classifier.learn_task(X[Y < 3], Y[Y < 3])
        classifier.learn_task(X[Y == 7], Y[Y == 7])
        assert classifier.score(X[Y == 7], Y[Y == 7]) > 0.9


def test_a_learner_is_calibrated_by_its_first_lesson_and_saved_whole(network, tmp_path):
    with Learner((8, 8, 1), 10, network=network) as asked, Learner(64, 10, network=network) as one:
        asked.predict(X[:1] // 8)
        for learner in asked, one:
            learner.learn(X[:100], Y[:100])
        assert asked.weights_sha256() == one.weights_sha256()
        save_learner(asked, tmp_path / "saved.safetensors")
        network.unlink()
        with load_learner(tmp_path / "saved.safetensors") as loaded:
            for learner in one, loaded:
                learner.learn(X[100:200], Y[100:200])
            assert loaded.weights_sha256() == one.weights_sha256()


@pytest.mark.parametrize("with_data", [False, True])
def test_export_makes_an_image_of_it(network, tmp_path, monkeypatch, with_data):
    monkeypatch.setattr("unfading.soc.export.to_verilog", lambda *_: "")  # It takes long.
    data = ["--data", saved(tmp_path / "some.npz", X, WORDS[Y])] * with_data
    run("export", "--network", network, *data, "--set", "input_mean=3", "--out", tmp_path / "out")
    facts = json.loads((tmp_path / "out" / "inputs.json").read_text())
    assert (facts["shape"], facts["offset"]) == ([8, 8, 1], [3])
    assert facts["labels"][9] == ("j9" if with_data else "9")
    image = MemoryImage.load(tmp_path / "out")
    assert image.network == "8x8x1-conv6-conv6-96-10"
    assert sum(map(bool, image.weights)) > 64


@pytest.mark.parametrize("seed", range(25))
def test_any_graph_is_exported_as_it_runs(tmp_path, seed):
    random = np.random.RandomState(seed)
    body = random_body(random)
    shape = body[0].image
    network = Network(int(np.prod(shape)), (5,) * (seed % 2), 3, body=body)
    weights = [random.normal(0, each[0] ** -0.5, each) for each in network.shapes]
    x = random.randint(256, size=(8, *shape))
    model = to_onnx(network, False, weights, Scaling(shape=shape), list("abc"))
    (tmp_path / "graph.onnx").write_bytes(model.SerializeToString())
    theirs = outputs_of(tmp_path / "graph.onnx", x.astype(np.float32), "logits")

    rows = x.reshape(len(x), -1)
    exact = FloatNetwork(network, weights).measure(rows / 256).logits
    np.testing.assert_allclose(theirs, exact, atol=1e-3)
    layers = zip(network.layers, weights, strict=True)
    codes = [np.rint(matrix * 2**layer.weight_point) for layer, matrix in layers]
    np.testing.assert_allclose(theirs, FrozenNetwork(network, codes).logits(rows) / 256, atol=0.06)


@pytest.mark.parametrize(("name", "shape"), [("resnet8", (8, 8, 1)), ("cnn1d", (16, 4))])
def test_built_in_networks_are_exported(tmp_path, name, shape):
    x = X[:60].reshape(-1, *shape).astype(np.float32)
    train("split", data=(x, Y[:60] % 3), network=name, tasks=1, epochs=1, out=tmp_path / "run")
    with Predictor(tmp_path / "run") as predictor:
        predictor.export_onnx(tmp_path / "net.onnx")
        inputs = predictor.description.scaling.apply(predictor.read(x))
        ours = predictor.learner.frozen().logits(predictor.learner.encode(inputs)) / 256
    np.testing.assert_allclose(outputs_of(tmp_path / "net.onnx", x, "logits"), ours, atol=0.05)


def test_a_network_from_cntk_reads_mnist():
    data = Path(os.environ.get("UNFADING_TEST_DATA", "absent"))
    if not (network := data / "models" / "cntk-mnist.onnx").exists():
        pytest.skip("UNFADING_TEST_DATA names no folder with this model")
    result = train("split-mnist", data=data / "mnist", network=network, tasks=1, epochs=0)
    assert result.average_accuracy > 0.985

"""``profile``, mostly on the small board, whose simulation other tests compile too."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from unfading.host import Classifier, Learner, UnfadingError, open_device, profile
from unfading.host.cli import main
from unfading.rtl.isa import Counter


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    random, path = np.random.RandomState(0), tmp_path_factory.mktemp("table") / "table.npz"
    y = np.arange(90) % 3
    np.savez(path, x=random.randn(90, 12) + 3 * y[:, None], y=y)
    return path


def test_the_cycles_are_those_of_learning_on_the_simulated_board(table):
    found = profile(board="ulx3s-12f", data=table, hidden=(8,), rate=0.001)
    with open_device("sim", board="ulx3s-12f") as device:
        learner = Learner(12, 3, device=device, hidden=(8,), skip=0, epochs=1, rate=0.001)
        learner.learn(np.random.RandomState(1).randn(60, 12), np.arange(60) % 3)
    assert found.cycles_per_step == pytest.approx(learner.counts[Counter.CYCLES] / 60, rel=0.1)
    assert sum(layer.cycles for layer in found.layers) + found.other_cycles == found.cycles_per_step
    assert found.steps_per_second == pytest.approx(75e6 / found.cycles_per_step, abs=0.1)
    assert found.cycles_per_prediction < found.cycles_per_step / 2
    assert [(layer.weights, layer.on_chip) for layer in found.layers] == [(104, 1), (27, 1)]
    assert all(0 < layer.busy < 1 for layer in found.layers)
    assert not found.made_up_samples


def test_a_pull_is_spread_over_its_period_and_frozen_layers_cost_less(table):
    def cycles(**settings):
        return profile(board="ulx3s-12f", data=table, hidden=(8,), **settings).cycles_per_step

    assert cycles(frozen=1) < cycles() < cycles(method="ewc", period=4) - 20
    assert cycles(method="ewc", period=4) < cycles(method="ewc", period=1) - 60


def test_a_folder_is_profiled_as_json_or_as_tables_and_is_left_as_it_was(table, tmp_path):
    with Classifier(tmp_path / "run", hidden=(8,), method="replay") as classifier:
        classifier.learn_task(table)
    before = {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    command = ["profile", str(tmp_path / "run"), "--board", "ulx3s-12f"]
    printed = json.loads(CliRunner().invoke(main, [*command, "--data", table, "--json"]).output)
    assert printed["network"] == "12-8-3"
    assert printed["predictions_per_second"] > printed["steps_per_second"] > 0
    text = CliRunner().invoke(main, [*command, "--method", "sb"]).output
    assert all(words in text for words in ("with sb fits", "dense8", "block RAM", "of noise"))
    assert before == {file: file.read_bytes() for file in (tmp_path / "run").iterdir()}
    with pytest.raises(UnfadingError, match="has its own network"):
        profile(tmp_path / "run", board="ulx3s-12f", network="lenet5")


def test_what_does_not_fit_is_refused_with_what_would(tmp_path):
    with pytest.raises(UnfadingError, match=r"units for convolutions.*the same on ulx3s-85f"):
        profile(board="ulx3s-12f", network="resnet8")
    with pytest.raises(UnfadingError, match="holds no trained network"):
        profile(tmp_path, board="ulx3s-12f")


@pytest.mark.slow
@pytest.mark.parametrize(("network", "most"), [("resnet8", 625_000), ("lenet5", 38_500)])
def test_a_step_on_the_widest_unit_stays_within_its_cycles(network, most):
    found = profile(board="ulx3s-85f", network=network, vector_lanes=16, picks=4)
    assert found.cycles_per_step <= most
    assert all(0 <= layer.busy <= 1 for layer in found.layers)

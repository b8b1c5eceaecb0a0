"""``unfading train`` and ``unfading emulate``, as a user runs them."""

import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from unfading.host.cli import main

QUICK = ["train", "permuted-digits", "--method", "sb", "--tasks", "2", "--epochs", "1"]


@pytest.fixture
def unfading(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, arguments, catch_exceptions=False)


def result_in(folder):
    return json.loads((folder / "result.json").read_text())


def test_the_model_the_simulation_and_the_emulator_end_with_the_same_result(unfading, tmp_path):
    assert unfading(*QUICK, "--out", "model").exit_code == 0
    simulated = unfading(*QUICK, "--device", "sim", "--verify", "--out", "sim")
    assert "Average accuracy" in simulated.output
    assert "agree bit for bit" in simulated.output
    command = [sys.executable, "-c", "from unfading.host.cli import main; main()", "emulate"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            port = emulator.stdout.readline().split()[-1]
            assert unfading(*QUICK, "--device", port, "--out", "port").exit_code == 0
        finally:
            emulator.terminate()

    model, sim, port = (result_in(tmp_path / name) for name in ("model", "sim", "port"))
    for key in "weights_sha256", "accuracy", "speculation", "samples":
        assert model[key] == sim[key] == port[key]
    assert model["accuracy"][0][0] > 0.85
    assert sum(model["speculation"].values()) == model["samples"]
    assert all(model["speculation"].values())
    assert model["cycles"] is None
    assert sim["cycles"] == port["cycles"] > sum(sim["cycles_by_phase"].values())


@pytest.mark.parametrize(
    ("arguments", "cause", "remedy"),
    [
        (["--hidden", "9000,9000"], "does not fit", "--hidden"),
        (["--hidden", "9,9,9,9,9"], "at most 4 hidden layers", "--hidden"),
        (["--hidden", "wide"], "hidden cannot be 'wide'", "integer"),
        (["--method", "sgd+bs"], "no method 'bs'", "sb"),
        (["--set", "rte=0.1"], "no setting 'rte'", "Did you mean 'rate'"),
        (["--set", "rate=-1"], "rate cannot be", "greater than 0"),
        (["--set", "rate"], "has no value", "KEY=VALUE"),
        (["--device", "sim", "--lanes", "300"], "lanes", "1 to 255"),
        (["--device", "no-such-port"], "no-such-port", "Plug the board in"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(unfading, arguments, cause, remedy):
    failed = unfading(*QUICK, *arguments)
    assert failed.exit_code != 0
    assert cause in failed.stderr
    assert remedy in failed.stderr


def test_missing_data(unfading):
    failed = unfading("train", "permuted-mnist", "--data", "nowhere")
    assert failed.exit_code != 0
    assert "nowhere" in failed.stderr
    assert "--data" in failed.stderr


def test_a_silent_port(unfading):
    ours, theirs = os.openpty()
    try:
        failed = unfading(*QUICK, "--device", os.ttyname(theirs))
    finally:
        os.close(ours)
        os.close(theirs)
    assert failed.exit_code != 0
    assert "answer" in failed.stderr

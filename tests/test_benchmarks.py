"""Each script in benchmarks/ runs in a tiny setting, on made-up images, and prints its figures."""

import gc
import re
import runpy
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from pinned_cases import write_mnist
from sklearn.datasets import load_iris

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"

#: What a script needs besides `--tiny`. A new one is run with that alone.
ARGUMENTS = {
    "accuracy.py": "split-fashion mas lwf derpp --data DATA",
    "new_classes.py": "mnist-mlp mnist-lenet5 --mnist DATA --seeds 1",
    "retraining.py": "--data DATA",
}
SCRIPTS = [
    pytest.param(path.name, marks=[pytest.mark.slow] * (path.name == "retraining.py"))
    for path in sorted(BENCHMARKS.glob("*.py"))
    if path.name not in ("kills.py", "tabular.py")
]
#: How many rows of figures each table of benchmarks/speed has.
SPEED_ROWS = {"core": 2, "link": 3, "zcu102": 2, "speculation": 2, "sdram": 1, "board": 7}
SPEED_ROWS |= {"model": 5, "ten-tasks": 2, "convolutions": 6, "features": 26}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a script in this process, which has compiled the model already."""
    write_mnist(tmp_path, side=28, each=4)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.syspath_prepend(BENCHMARKS / "speed")

    def run(line):
        script, *arguments = (str(tmp_path) if word == "DATA" else word for word in line.split())
        monkeypatch.setattr(sys, "argv", [script, *arguments, "--tiny"])
        try:
            runpy.run_path(str(BENCHMARKS / script), run_name="__main__")
        except SystemExit as ended:
            assert not ended.code, capsys.readouterr()
        return capsys.readouterr().out

    return run


def rows(printed):
    """Those of Markdown tables, less the headings."""
    bodies = re.findall(r"^\|[-:| ]+\|\n((?:\|.*\n)+)", printed, re.MULTILINE)
    found = [row for body in bodies for row in body.splitlines()]
    assert all(re.search(r"\d", row) and not re.search(r"\b(nan|inf)\b", row) for row in found)
    return found


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_prints_its_figures(run, script):
    assert rows(run(f"{script} {ARGUMENTS.get(script, '')}"))


def test_a_killed_run_ends_as_an_unbroken_one(run):
    unbroken, killed = re.findall(r"[0-9a-f]{64}", run("kills.py"))
    assert unbroken == killed


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_table_is_compared_with_scikit_learn():
    compare = runpy.run_path(str(BENCHMARKS / "tabular.py"))["compare"]
    assert min(compare(*load_iris(return_X_y=True))) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("table", SPEED_ROWS)
def test_a_table_of_speeds_is_printed(run, table, monkeypatch):
    if not find_spec("torch"):  # It is too large to install for this. Others take its turns.
        software = import_module("software")
        peer = software.run_model
        monkeypatch.setattr(
            software, "run_pytorch", lambda data, **_: peer(data, tasks=1, hidden=4)
        )
        convolutions = import_module("convolutions")
        monkeypatch.setattr(convolutions, "pytorch_ways", lambda *_, trains: [gc.collect])
    assert len(rows(run(f"speed {table} --data DATA"))) == SPEED_ROWS[table]

"""Builds: the cache and the verdict around scripted tools, and then the real ones."""

import json
import os
import sys
from pathlib import Path

import pytest
from amaranth.build.run import BuildPlan
from click.testing import CliRunner

from unfading.host.cli import main
from unfading.rtl.errors import UnfadingError
from unfading.soc import build as builder
from unfading.soc import cache
from unfading.soc.boards import BOARDS, find_board
from unfading.soc.flows import BITSTREAM, Flow

ARTY = str(Path(__file__).parents[2] / "examples" / "arty_a7.py")
SMALL = BOARDS["ulx3s-12f"]
TINY = {"lanes": 1, "weight_words": 64, "inputs": 16, "neurons": 16, "units": "none"}
FIGURES = {"fmax_mhz": 200, "luts": 1, "flip_flops": 2, "multipliers": 3, "block_rams": 4}


class ScriptedFlow(Flow):
    tools = "scripted"

    def __init__(self):
        self.figures, self.runs, self.plan = dict(FIGURES), 0, BuildPlan("script")

    def run(self, folder):
        self.runs += 1
        (folder / BITSTREAM).write_bytes(b"bits")
        return self.figures | {"estimated": False}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")


@pytest.fixture
def flow(empty_cache, monkeypatch):
    scripted = ScriptedFlow()
    monkeypatch.setattr(Flow, "of", lambda board: scripted)
    return scripted


def test_a_build_is_cached_by_content(flow, tmp_path):
    cached = builder.build(SMALL)
    builder.build(SMALL, tmp_path / "out")
    assert flow.runs == 1
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert report.items() >= FIGURES.items()
    assert Path(report["bitstream"]) == tmp_path / "out" / BITSTREAM != Path(cached.bitstream)
    assert Path(report["bitstream"]).read_bytes() == b"bits"

    flow.plan.add_file("design.il", "another design")
    builder.build(SMALL)
    assert flow.runs == 2


@pytest.mark.parametrize("name", [BITSTREAM, "figures.json"])
def test_a_cut_build_is_made_again(flow, name):
    report = builder.build(SMALL)
    os.truncate(Path(report.bitstream).with_name(name), 2)
    assert builder.build(SMALL) == report
    assert Path(report.bitstream).read_bytes() == b"bits"


@pytest.mark.parametrize(
    ("figures", "message"),
    [({"fmax_mhz": 49.9}, "misses timing.*lower clock_mhz"), ({"block_rams": 33}, "allows 32")],
)
def test_a_failed_build_leaves_no_bitstream(flow, tmp_path, figures, message):
    (tmp_path / BITSTREAM).write_bytes(b"an earlier one")
    flow.figures |= figures
    for _ in range(2):
        with pytest.raises(UnfadingError, match=message):
            builder.build(SMALL, tmp_path)
    assert not (tmp_path / BITSTREAM).exists()
    assert json.loads((tmp_path / "report.json").read_text())["bitstream"] is None


def test_out_must_be_a_folder(flow, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UnfadingError, match="folder that can be written"):
        builder.build(SMALL, tmp_path / "file")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "amaranth_boards.ulx3s", None)
    with pytest.raises(UnfadingError, match=r"pip install '\.\[fpga\]'"):
        builder.build(SMALL)


def test_the_zcu102_project_is_complete():
    files = Flow.of(BOARDS["zcu102"].with_settings(TINY)).plan.files
    script, constraints = files["unfading.tcl"], files["unfading.xdc"]
    steps = ["xczu9eg-ffvb1156-2-e", "report_timing_summary", "report_power", "write_bitstream"]
    places = [script.index(step) for step in [*steps, "misses timing", "\nquit"]]
    assert places == sorted(places)
    for pin, port in ("G21", "clk125_0__p"), ("E13", "uart_0__rx"), ("F13", "uart_0__tx"):
        assert f'LOC {pin} [get_ports "{port}' in constraints
    assert "create_clock -name clk125_0__p -period 8.0" in constraints.replace("_5f_", "_")
    assert "MMCME4_BASE" in files["unfading.v"]


def test_the_example_board_makes_a_project():
    pytest.importorskip("amaranth_boards")
    files = Flow.of(find_board(ARTY).with_settings(TINY)).plan.files
    assert "xc7a100ticsg324-1L" in files["unfading.tcl"]
    assert 'LOC A9 [get_ports "uart_0__rx' in files["unfading.xdc"]
    assert "MMCME2_BASE" in files["unfading.v"]


@pytest.mark.slow
def test_the_small_board_builds_for_real(empty_cache, tmp_path):
    result = CliRunner().invoke(
        main, ["build", "--board", SMALL.name, "--out", str(tmp_path / "out")]
    )
    assert result.exit_code == 0, result.output
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    assert report["fmax_mhz"] >= report["clock_mhz"] == SMALL.config.clock_mhz
    assert all(0 < report[name] <= limit for name, limit in SMALL.limits.items())
    assert b"Part: LFE5U-12F" in Path(report["bitstream"]).read_bytes()[:100]


@pytest.mark.slow
def test_the_zcu102_for_mlps_stays_within_the_papers_multipliers(
    empty_cache, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", os.defpath)  # Hides Vivado.
    board = BOARDS["zcu102"].with_settings({"units": "consolidation+distillation"})
    report = builder.build(board, tmp_path / "out")
    assert (report.estimated, report.fmax_mhz, report.bitstream) == (True, None, None)
    assert 2 * 16 <= report.multipliers <= 41
    assert report.block_rams <= 2 * 912

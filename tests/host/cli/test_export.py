"""What `unfading export` writes, and the example that embeds the core."""

import importlib.resources
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from amaranth import ClockSignal, Instance, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from click.testing import CliRunner
from through_pins import ThroughPins

from unfading.firmware.packing import pack
from unfading.host import Learner
from unfading.host.cli import main
from unfading.host.devices.remote import RemoteDevice
from unfading.host.link import Connection
from unfading.host.memory_image import MemoryImage
from unfading.host.selftest import selftest
from unfading.rtl.isa import Job
from unfading.sim import port
from unfading.sim.model import Model
from unfading.soc.export import to_verilog

EMBEDDED = str(Path(__file__).parents[3] / "examples" / "embedded.py")
HARDWARE = "lanes=3 weight_words=1024 inputs=32 neurons=32 outputs=4 histories=16 biased_relus=64"


def export(folder, *options, settings=HARDWARE):
    assignments = [word for setting in settings.split() for word in ("--set", setting)]
    return CliRunner().invoke(main, ["export", "--out", str(folder), *options, *assignments])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    result = export(folder, "--widths", "10,5,4,3", settings=f"{HARDWARE} units=none method=sb")
    assert result.exit_code == 0, result.output
    return folder


def test_every_port_is_documented(exported):
    header, _, body = (exported / "unfading_core.v").read_text().partition("\n\n")
    ports = re.search(r"^module unfading_core\((.*?)\);", body, re.M | re.S)[1].split(",")
    documented = re.findall(r"^// (?:input|output) +\S+ +(\w+)", header, re.M)
    assert {name.strip() for name in ports} == {"clk", "rst", *documented}
    assert re.search(r"\[\d+:\d+\] +verdict: 0 miss, 1 hit, 2 settled", header)


def test_the_embedded_core_trains_from_the_exported_image(exported):
    image = MemoryImage.load(exported)
    learner = Learner(10, 3, device=Model(image.config), hidden=(5, 4), method="sb")
    assert image == MemoryImage.of(learner)

    x = np.random.default_rng(0).integers(-200, 300, (3, 10), np.int16).clip(0)
    jobs = pack(Job, entry=image.train, label=[0, 2, 0], first=0, last=2)
    trained = runpy.run_path(EMBEDDED)["simulate"](image, jobs, x)
    learner.device.run(jobs, x)
    assert trained == MemoryImage.of(learner).weights != image.weights


def test_the_example_runs(capsys):
    runpy.run_path(EMBEDDED, run_name="__main__")
    assert "equal the model's" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "settings", "message"),
    [
        (["--widths", "64"], "", "two or more"),
        (["--widths", "64,9,9,9,9,9,10"], "", "at most 4 hidden"),
        (["--data", "samples.csv"], "", "Give --network FILE.onnx"),
        ([], "lanes=0", "from 1 to 255"),
        ([], "neurons=16", "What would fit: --hidden 5"),
    ],
)
def test_bad_requests_are_explained(tmp_path, options, settings, message):
    result = export(tmp_path, *options, settings=settings)
    assert result.exit_code == 1
    assert message in result.output


class ExportedSoC(wiring.Component):
    rx_pin: In(1, init=1)
    tx_pin: Out(1)
    idle: Out(1)

    def elaborate(self, platform):
        pins = {"i_rx_pin": self.rx_pin, "o_tx_pin": self.tx_pin, "o_idle": self.idle}
        return Instance("unfading_soc", i_clk=ClockSignal(), i_rst=0, **pins)


class Bench(wiring.Component):
    """The host's UART and the exported module, with the ports that `harness.cpp` drives."""

    offer: In(9)
    report: Out(11)

    def __init__(self, clock_hz, baud):
        self.line = ThroughPins(ExportedSoC(), clock_hz, baud)
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.line = line = self.line
        rx, tx, taken = line.rx, line.tx, Signal()
        m.d.comb += [rx.payload.eq(self.offer), rx.valid.eq(self.offer[8]), tx.ready.eq(1)]
        m.d.comb += taken.eq(rx.valid & rx.ready)
        m.d.sync += self.report.eq(tx.payload | tx.valid << 8 | taken << 9 | line.idle << 10)
        return m


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("verilator"), reason="needs Verilator")
@pytest.mark.parametrize("error", [-0.02, 0.02])
def test_the_exported_soc_trains_in_verilator_through_its_uart(tmp_path, monkeypatch, error):
    """Verilator reads the very file that was exported, and the host's baud rate is off."""
    assert export(tmp_path, "--part", "soc", "--widths", "8,4,2").exit_code == 0
    (tmp_path / "bench.v").write_text(to_verilog(Bench(75e6, 3e6 * (1 + error)), "bench", ""))
    (tmp_path / "design.cpp").write_text('#include "Vtop.h"\n')
    harness = (importlib.resources.files("unfading.sim") / "harness.cpp").read_text()
    (tmp_path / "harness.cpp").write_text(harness)
    options = "--cc --exe --build --prefix Vtop --top-module bench -Wno-lint -Wno-fatal -o soc.so"
    flags = ["-CFLAGS", "-fPIC -DBACKEND_VERILATOR", "-LDFLAGS", "-shared"]
    sources = ["bench.v", "unfading_soc.v", "harness.cpp"]
    subprocess.run(["verilator", *options.split(), *flags, *sources], cwd=tmp_path, check=True)

    monkeypatch.setattr(port, "compile_design", lambda *_, **__: tmp_path / "obj_dir" / "soc.so")
    device = RemoteDevice(Connection(port.SimulatedPort(None, clock_hz=75e6)))
    passed = []
    selftest(device, passed.append)
    assert "agree with the model" in passed[-1]
    assert device.connection.retries == 0

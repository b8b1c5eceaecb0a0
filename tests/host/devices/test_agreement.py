"""The compiled RTL against the model, through the real client."""

import inspect
import types
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from random_firmware import random_case
from through_pins import ThroughPins

from unfading.host import Learner, load_dataset, open_device
from unfading.host.devices.lockstep import Lockstep, Mismatch
from unfading.host.devices.remote import RemoteDevice
from unfading.host.link import Connection
from unfading.rtl.config import CoreConfig, Unit
from unfading.rtl.isa import Counter as Count
from unfading.rtl.matrix import unit, updater
from unfading.sim.model import Model
from unfading.sim.port import SimulatedPort
from unfading.soc.boards import BOARDS
from unfading.soc.config import SystemConfig
from unfading.soc.system import SerialSystem, System

CONFIG = CoreConfig(3, 1 << 15, inputs=2048, neurons=2048, instructions=1024)
SMALL = replace(CONFIG, lanes=2, units=Unit(0))


def simulated(design, backend=None):
    return RemoteDevice(Connection(SimulatedPort(design, backend)))


def learn_digits(device, samples=60, **settings):
    learner = Learner(64, 10, device=device, method="sb", hidden=(11, 7), epochs=1, **settings)
    digits = load_dataset("digits").train
    learner.learn(digits.x[:samples], digits.y[:samples])
    return learner


@pytest.mark.parametrize(("lanes", "backend"), [(3, None), (8, "cxxrtl")])
def test_random_firmware_gives_the_models_bits_at_any_lane_count(lanes, backend):
    config, seen = replace(CONFIG, lanes=lanes), Counter()
    with simulated(System(config), backend) as device:
        for seed in range(24):
            expected = random_case(seed, Model().config, widest=20, samples=20).run_on(Model())
            assert random_case(seed, config, widest=20, samples=20).run_on(device) == expected, seed
            seen.update(expected[1])
    assert all(seen[each] for each in Count if each < Count.CYCLES)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lanes", "vector", "picks", "on_chip", "widest"),
    [(4, 4, 1, 40, 8), (16, 8, 2, 40, 16), (33, 16, 4, 4096, 32)],
)
def test_random_graphs_give_the_models_bits_through_sdram(lanes, vector, picks, on_chip, widest):
    sizes = {"lanes": lanes, "vector_lanes": vector, "picks": picks, "on_chip_words": on_chip}
    board, in_sdram = BOARDS["ulx3s-85f"].with_settings(sizes), 0
    # Where there is room on chip, a smaller share of it is still planned for.
    planned = replace(board.config.core, fast_words=min(on_chip, 200))
    with open_device("sim", board=board) as device:
        for seed in range(1, 32, 2):
            expected = random_case(seed, Model().config, widest=widest, samples=4).run_on(Model())
            case = random_case(seed, planned, widest=widest, samples=4)
            assert case.run_on(device) == expected, seed
            in_sdram += case.memory.words > on_chip
    assert in_sdram


def test_one_array_gives_the_bits_of_two():
    config, verdicts = replace(CONFIG, lanes=5, arrays=1), Counter()
    with simulated(System(config)) as device:
        for seed in range(24):
            case = random_case(seed, config, widest=20, samples=20)
            found = case.run_on(device)
            assert found == case.run_on(Model(config)), seed
            expected = random_case(seed, CONFIG, widest=20, samples=20).run_on(Model(CONFIG))
            # Two arrays also count the saturations of a speculation that they then discard.
            for _, counts, _ in found, expected:
                del counts[Count.SATURATED_DELTAS]
            assert found == expected, seed
            verdicts.update(found[1])
    assert verdicts[Count.HITS] > 20


def test_a_core_without_its_optional_units_trains_through_the_uart_pins():
    config = SystemConfig(SMALL, clock_mhz=12)
    with simulated(ThroughPins(SerialSystem(config), config.clock_hz, config.baud)) as device:
        learner = learn_digits(Lockstep(device), threshold=0.5, skip=1)
        assert (
            learner.weights_sha256()
            == learn_digits(Model(), threshold=0.5, skip=1).weights_sha256()
        )
    assert all(learner.counts[each] for each in (Count.HITS, Count.MISSES, Count.SETTLED))
    assert 0 < learner.counts[Count.BOTH_ARRAYS_BUSY] < learner.counts[Count.SIMULTANEOUS_CYCLES]


def test_verify_names_a_weight_that_differs():
    with simulated(System(CONFIG)) as device:
        learner = learn_digits(Lockstep(device))
        region = learner.memory.weights[0]
        weights = device.read(region)
        weights[0, 4] += 1  # No digit has ink in this corner, so nothing else will show it.
        device.write(region, weights)
        with pytest.raises(Mismatch, match=r"weights of layer 0 at row 0, column 4 \(1 of 715"):
            learner.learn(np.zeros((1, 64)), [3])


def test_verify_notices_one_changed_line_of_rtl(monkeypatch):
    source, line = inspect.getsource(updater), "product + tag.visit.noise"
    assert source.count(line) == 1
    mutant = types.ModuleType("mutant")
    mutant.__package__ = updater.__package__
    exec(source.replace(line, "product + tag.visit.noise[1:]"), vars(mutant))
    monkeypatch.setattr(unit, "Updater", mutant.Updater)
    with simulated(System(CONFIG)) as device:
        with pytest.raises(Mismatch, match=r"weights of layer 0 at row \d+, column \d+"):
            learn_digits(Lockstep(device))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "shape", "method"),
    [("resnet8", (32, 32, 3), "distill+sb"), ("cnn1d", (100, 6), "ssa+replay")],
)
def test_a_built_in_network_is_verified_on_the_large_board_across_a_task(network, shape, method):
    x = np.random.RandomState(0).randint(256, size=(6, *shape), dtype=np.uint8)
    settings = {"network": network, "method": method, "epochs": 1, "exemplars": 4, "threshold": 1}
    with open_device("sim", board="ulx3s-85f", verify=True) as device:
        learner = Learner(shape, 4, device=device, **settings)
        before = learner.codes()
        learner.learn(x[:4], [0, 1, 0, 1], outputs=range(2))
        learner.consolidate()
        learner.learn(x[4:], [2, 3])
        assert all((old != new).any() for old, new in zip(before, learner.codes(), strict=True))
    assert all(learner.counts[each] for each in (Count.HITS, Count.MISSES))

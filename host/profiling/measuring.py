"""Runs steps and predictions on a simulated board, and shares the cycles out among the layers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from amaranth.lib import data

from unfading.firmware.compiler import entries_of
from unfading.firmware.instructions import instruction
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.packing import pack
from unfading.rtl import isa
from unfading.soc.boards import Board, find_board
from unfading.soc.boards.board import SETTINGS

from ..devices import open_device
from ..learning.catalogue import Plugins
from ..learning.deployment import Deployment
from ..learning.samples import Inputs, Jobs, make_jobs
from . import subjects
from .shares import busy_shares, on_chip_share

#: Enough samples are run to fill about this many cycles, within these counts.
_CYCLES, _FEWEST, _MOST = 1_000_000, 2, 200
#: A step is taken apart for this many samples, at most.
_DISSECTED = 4


@dataclass(frozen=True)
class LayerProfile:
    """One layer's part in a step."""

    name: str
    output_shape: tuple[int, ...]
    weights: int
    #: The share of its weights in block RAM. The rest is in SDRAM.
    on_chip: float
    cycles: int
    #: Estimated: the share of its unit's multipliers that work on an input that is not zero.
    busy: float


@dataclass(frozen=True)
class Profile:
    """Simulated, and without the time that samples take on the serial line."""

    board: str
    network: str
    method: str
    clock_mhz: float
    samples: int
    #: Whether they were noise, for want of data.
    made_up_samples: bool
    cycles_per_step: int
    steps_per_second: float
    cycles_per_prediction: int
    predictions_per_second: float
    layers: list[LayerProfile]
    #: What belongs to no layer: taking the sample in, the softmax and the check.
    other_cycles: int
    #: For each memory, how much is used and how much there is.
    room: dict[str, tuple[int, int]]


def profile(
    folder: str | Path | None = None, *, board: str | Board, plugins: Plugins = (), **settings: Any
) -> Profile:
    """Do what ``unfading profile`` does, for the network in a folder or for a new one.

    Other keywords are settings, of the learner or of the hardware. Every step updates the weights
    unless they include ``skip``.
    """
    sizes = {name: settings.pop(name) for name in SETTINGS if name in settings}
    board = find_board(board).with_settings(sizes)
    config, settings = board.config, {"skip": 0} | settings
    model = open_device("model", board=board)  # It refuses what does not fit, with no wait.
    if folder is None:
        subject = subjects.new(model, plugins, settings)
    else:
        subject = subjects.trained(Path(folder).expanduser(), model, plugins, settings)
    learner, memory = subject.learner, subject.learner.memory
    inputs = learner.encode(subject.x[:_MOST])
    jobs = make_jobs(subject.y[:_MOST], range(learner.network.outputs))
    rule = replace(learner.rule(), period=0)

    with open_device("sim", board=board) as device:
        deployment = Deployment(learner.network, memory.needs, device)
        deployment.write(learner.deployment.read())
        deployment.load(rule)
        first = _cycles(deployment, inputs, jobs, 1, train=False)
        count = min(max(_CYCLES // (3 * round(first)), _FEWEST), len(jobs))
        prediction = _cycles(deployment, inputs, jobs, count, train=False)
        step = _cycles(deployment, inputs, jobs, count, train=True)

        period = learner.settings.period if memory.penalties else 0
        deployment.load(replace(rule, period=period))
        length = len(deployment.firmware.instructions)
        dissected = min(count // _FEWEST or 1, _DISSECTED)
        usual, pulls = _dissect(deployment, inputs[:dissected], jobs[:dissected])

    # A pull comes once in a period. The rest is scaled to the steps that were run whole.
    cycles = {
        owner: round(each * step / usual.total() + pulls[owner] / (period or 1))
        for owner, each in usual.items()
    }
    step, busy = sum(cycles.values()), busy_shares(learner, inputs[:count], cycles)
    return Profile(
        config.name,
        str(learner.network),
        learner.settings.method,
        config.clock_mhz,
        count,
        subject.made_up,
        step,
        round(config.clock_hz / step, 1),
        round(prediction),
        round(config.clock_hz / prediction, 1),
        list(_layers(memory, cycles, busy)),
        cycles[None],
        _room(memory, length),
    )


def _cycles(
    deployment: Deployment, inputs: Inputs, jobs: Jobs, count: int, *, train: bool
) -> float:
    samples = deployment.device.keep(inputs[:count])
    _, counts = deployment.run(samples, np.arange(count), jobs[:count], train=train)
    return counts[isa.Counter.CYCLES] / count


def _dissect(
    deployment: Deployment, inputs: Inputs, jobs: Jobs
) -> tuple[Counter[int | None], Counter[int | None]]:
    """Each layer's cycles for these samples together, and those of one pull.

    Each stretch of the program that works for one layer is run as a job of its own. What a
    stretch leaves in the memories is still there for the next.
    """
    device, firmware, stop = (
        deployment.device,
        deployment.firmware,
        instruction(isa.Op.STOP, stop={}),
    )
    entry = firmware.instructions[firmware.train]
    start = entry.operands.destination if entry.op == isa.Op.JUMP else firmware.train
    owned = zip(firmware.owners[start:], firmware.instructions[start:], strict=True)
    step = takewhile(lambda each: each[1].op != isa.Op.STOP, owned)
    stretches: list[tuple[tuple[int | None, bool], list[data.Const]]] = [
        (key, [each for _, each in group])
        for key, group in groupby(step, key=lambda each: (each[0], bool(each[1].periodic)))
    ]
    found: dict[bool, Counter[int | None]] = {False: Counter(), True: Counter()}
    device.write(deployment.memory.registers, 0)  # A pull is due.
    for number, (sample, job) in enumerate(zip(inputs, jobs, strict=True)):
        packed = pack(isa.Job, label=[job["label"]], last=job["last"])
        for (owner, periodic), code in stretches:
            if not (periodic and number):
                device.write(deployment.memory.program(len(code) + 1), entries_of([*code, stop]))
                found[periodic][owner] += device.run(packed, sample[None])[1][isa.Counter.CYCLES]
    return found[False], found[True]


def _layers(
    memory: MemoryMap, cycles: dict[int | None, int], busy: dict[int, float]
) -> Iterator[LayerProfile]:
    network = memory.network
    owners = [*network.graph.kernels, *range(len(network.body), len(network.body + network.head))]
    regions = dict(zip(owners, memory.weights, strict=True))
    for owner, layer in enumerate(network.body + network.head):
        region = regions.get(owner)
        yield LayerProfile(
            str(layer),
            layer.output_shape,
            region.size if region else 0,
            on_chip_share(region, memory.config) if region else 1,
            cycles[owner],
            busy.get(owner, 0),
        )


def _room(memory: MemoryMap, instructions: int) -> dict[str, tuple[int, int]]:
    config, network = memory.config, memory.network
    on_chip = min(config.fast_words, config.weight_words)
    return {
        "slots on chip": (min(memory.words, on_chip) * config.lanes, on_chip * config.lanes),
        "slots in all": (memory.words * config.lanes, config.weight_words * config.lanes),
        "instructions": (instructions, config.instructions),
        "inputs": (network.inputs, config.inputs),
        "neurons of the head": (memory.sample, config.neurons),
        "outputs": (network.outputs, config.outputs),
    }

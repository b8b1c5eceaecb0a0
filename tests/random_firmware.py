"""Seeded random networks, rules, memories and samples, for comparing a core with the model."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from bench import words
from random_graphs import random_body

from unfading.firmware.compiler import compile_firmware
from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network, Rule
from unfading.firmware.packing import pack
from unfading.rtl import isa


@dataclass
class Case:
    memory: MemoryMap
    contents: list
    jobs: np.ndarray
    inputs: np.ndarray

    def run_on(self, device):
        """The outcomes, the counts and all that training can change."""
        for region, values in self.contents:
            device.write(region, values)
        outcomes, counts = device.run(self.jobs, self.inputs)
        counts = {each: count for each, count in counts.items() if each < isa.Counter.CYCLES}
        return (
            outcomes.tolist(),
            counts,
            {r.name: device.read(r).tolist() for r in self.memory.state},
        )


def random_network(random, widest, convolutional):
    hidden = random.randint(1, widest, random.randint(1, 5)).tolist()
    outputs, point = random.randint(1, widest), random.randint(10, 16)
    if not convolutional:
        return Network(random.randint(1, 2 * widest), hidden, outputs, point)
    body = random_body(
        random,
        layers=1 + widest // 4,
        side=3 + widest // 4,
        channels=widest,
        inputs=10 * widest,
        features=3 * widest,
    )
    network = Network(prod(body[0].image), hidden[: random.randint(3)], outputs, point, body)
    return replace(network, frozen=random.randint(len(network.layers)) * (random.rand() < 0.3))


def random_case(seed, config, *, widest, samples):
    """Odd seeds have convolutions, and one seed in three has extreme values throughout."""
    random, wild = np.random.RandomState(seed), seed % 3 == 2
    network = random_network(random, widest, convolutional=seed % 2)
    memory = MemoryMap(network, Needs(True, True, True, True, True), config)
    rule = Rule(
        rates=tuple(random.uniform(0.001, 1 if wild else 0.05, len(network.shapes))),
        skip=random.choice([0, 0.9]),
        speculation=isa.Speculation(seed // 2 % 3),
        threshold=random.choice([0.1, 1]),
        alpha=random.uniform(0.1, 1),
        period=random.randint(1, 9),
        integral_rate=random.uniform(0.01, 1),
        soft_weight=random.uniform(0.1, 4),
        soft_temperature=random.uniform(1, 4),
    )
    firmware, largest = compile_firmware(memory, rule), 32767 if wild else 4000
    contents = [
        (memory.program(len(firmware.instructions)), firmware.entries),
        (memory.labels, firmware.labels),
        (memory.history, 0),
        (memory.biased_relu, random.randint(256, size=memory.biased_relu.shape)),
        (memory.registers, [random.randint(1 << 31), 0]),
        *((r, words(random, r.shape, largest)) for r in (*memory.weights, *memory.penalties)),
        *((r, random.randint(-9, 2, r.shape)) for r in memory.integrals),
        *((r, random.randint(513, size=r.shape)) for r in (*memory.gates, *memory.filter_gates)),
    ]

    outputs = network.outputs
    first = random.randint(outputs, size=samples) * random.randint(2)
    last = random.randint(first, outputs)
    taught = random.randint(0, last - first + 2) * (random.rand(samples) < 0.3)
    entry = np.where(random.rand(samples) < 0.9, firmware.train, firmware.predict)
    label = random.randint(first, last + 1)
    features = words(random, (samples, network.inputs), 32767 if wild else 300)
    features *= random.rand(samples, network.inputs) < random.choice([0, 0.5, 1], (samples, 1))
    if firmware.resume is not None:
        resumes = random.rand(samples) < 0.3
        entry[resumes] = firmware.resume
        features[resumes, network.body[network.graph.cut].outputs :] = 0
    jobs = pack(isa.Job, entry=entry, label=label, first=first, last=last, taught=taught)
    targets = random.randint(1, 4096, (samples, outputs)) * (np.arange(outputs) < taught[:, None])
    return Case(memory, contents, jobs, np.hstack([features, targets]).astype(np.int16))

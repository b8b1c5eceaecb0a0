"""The whole core in Amaranth's simulator, with every port stalling.

This covers what only works in company: the sequencer, the fetcher, the row lists, the
convolution unit, the counters and the host port.
"""

from collections import deque

import numpy as np
import pytest
from bench import Bench
from random_firmware import random_case

from unfading.firmware.device import ENTRY_TYPES
from unfading.rtl import isa
from unfading.rtl.config import CoreConfig
from unfading.rtl.core import Core
from unfading.rtl.isa import Memory
from unfading.sim.model import Model

CONFIG = CoreConfig(2, 4096, 256, 256, 8, 64, 256, 512)


def addresses(region):
    """The word and the lane of each entry of a region of weights."""
    if region.planar:
        return tuple(region.unflatten(each, CONFIG) for each in addresses(region.flat(CONFIG)))
    *half, row, column = np.indices(region.shape)
    beat, lane = divmod(column, CONFIG.lanes)
    offset = beat * region.shape[-2] + row
    return region.address + (2 * offset + half[0] if half else offset), lane


def erratic_memory(port, storage, random):
    """Refuses requests and delays answers at random, so that words also arrive in bursts."""

    async def serve(ctx):
        waiting, paused = deque(), False
        signals = (
            port.requests.valid & port.requests.ready,
            port.requests.p,
            port.writes.valid,
            port.writes.p,
        )
        async for _, _, asked, request, writes, write in ctx.tick().sample(*signals):
            if writes:
                storage[write.address] = list(write.word)
            if asked:
                waiting.append(storage[request.address].tolist())
            paused = random.rand() < (0.7 if paused else 0.1)
            ctx.set(port.words.valid, answers := bool(waiting) and not paused)
            if answers:
                ctx.set(port.words.payload, waiting.popleft())
            ctx.set(port.requests.ready, random.rand() < 0.8)

    return serve


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_the_core_agrees_with_the_model(seed):
    case, random = random_case(seed, CONFIG, widest=5, samples=5), np.random.RandomState(seed)
    outcomes, counts, state = case.run_on(Model(CONFIG))

    bench = Bench(core := Core(CONFIG), random)
    storage = np.zeros((CONFIG.weight_words, CONFIG.lanes), np.int64)
    bench.background(erratic_memory(core.weights, storage, random))
    reported, entries = bench.collect(core.outcomes, 0.7), bench.collect(core.host.entries, 0.3)

    async def read(ctx, memory, address, count):
        entries.clear()
        accesses = [{"memory": memory, "address": address + n} for n in range(count)]
        await bench.send(ctx, core.host.accesses, accesses, gaps=0.2)
        await ctx.tick().until(core.idle)
        return list(entries)

    async def exercise(ctx):
        for region, values in case.contents:
            values = np.broadcast_to(
                np.asarray(values).astype(ENTRY_TYPES[region.memory]), region.shape
            )
            if region.memory == Memory.WEIGHTS:
                storage[addresses(region)] = values
                continue
            accesses = [
                {
                    "memory": region.memory,
                    "address": region.address + n,
                    "write": 1,
                    "data": int(value),
                }
                for n, value in enumerate(values.flat)
            ]
            await bench.send(ctx, core.host.accesses, accesses)
        await ctx.tick().until(core.idle)

        for job, sample in zip(case.jobs.tolist(), case.inputs.tolist(), strict=True):
            features = [{"row": row, "value": value} for row, value in enumerate(sample) if value]
            inputs = len(features) - isa.Job.from_bits(job).taught
            features[:inputs] = random.permutation(features[:inputs])
            await bench.send(ctx, core.features, features, gaps=0.3)
            await bench.send(ctx, core.jobs, [isa.Job.from_bits(job)])

        assert await read(ctx, Memory.COUNTERS, 0, len(counts)) == list(counts.values())
        for region in case.memory.state:
            if region.memory == Memory.WEIGHTS:
                found = storage[addresses(region)]
            else:
                found = np.reshape(
                    await read(ctx, region.memory, region.address, region.size), region.shape
                )
            assert found.tolist() == state[region.name], region.name

    bench.run(exercise)
    assert [outcome.as_bits() for outcome in reported] == outcomes

"""The scalar units before and after the arrays."""

import numpy as np
import pytest
from bench import Bench, start, words, written

from unfading.rtl import formats as fmt
from unfading.rtl.config import CoreConfig
from unfading.rtl.isa import Activation, Feature, Mask, Op
from unfading.rtl.matrix.activator import Activator
from unfading.rtl.matrix.column_feeder import ColumnFeeder
from unfading.rtl.matrix.delta_collector import DeltaCollector
from unfading.rtl.matrix.row_walker import RowWalker
from unfading.rtl.matrix.step_scaler import StepScaler
from unfading.sim import arithmetic
from unfading.sim.state import requantise

CONFIG = CoreConfig(lanes=3, inputs=64, neurons=64)
ONE = 1 << fmt.ACTIVATION_POINT


@pytest.fixture
def random():
    return np.random.RandomState(4)


def requantised(sums, shift, rectify):
    values = np.empty(len(sums), np.int16)
    saturated = requantise(np.asarray(sums), shift, rectify, values)
    return values.tolist(), saturated


@pytest.mark.parametrize(
    "listed", [[], [(5, -3)], [(8, 1), (0, fmt.WORD_MIN), (3, 9), (4, 2), (1, 1)]]
)
def test_the_walker_visits_the_listed_rows_and_the_bias_for_each_beat(random, listed):
    bench = Bench(walker := RowWalker(lanes=3), random)
    entries = [Feature.const({"row": row, "value": value}).as_bits() for row, value in listed]
    bench.table(walker.list, [*entries, 0xFFFFFFFF])
    visits = bench.collect(walker.visits, stalls=0.4)

    async def exercise(ctx):
        await start(ctx, walker, matrix={"rows": 9, "columns": 7}, length=len(listed))
        await ctx.tick().repeat(80)

    bench.run(exercise)
    found = [
        (visit.row, visit.value, visit.place.width, visit.place.closes_run) for visit in visits
    ]
    assert found == [
        (row, value, width, row == 9) for width in (3, 3, 1) for row, value in [*listed, (9, ONE)]
    ]
    assert sum(visit.place.release for visit in visits) == 3


@pytest.mark.parametrize("op", [Op.OUTER, Op.INTEGRATE])
@pytest.mark.parametrize(("rate", "log_error"), [(300, -700), (2500, 0), (-3000, -14080), (0, -1)])
def test_step_scaler(random, op, rate, log_error):
    values, gates, key = words(random, 60).tolist(), random.randint(513, size=64), 0xDEADBEEF
    bench = Bench(scaler := StepScaler(), random)
    bench.table(scaler.gates, gates)
    steps, saturated = bench.collect(scaler.steps, stalls=0.3), bench.total(scaler.saturated)

    async def exercise(ctx):
        ctx.set(scaler.op, 1 << op)
        ctx.set(scaler.matrix, {"source": 4, "layer": 2, "rate": rate, "gated": op == Op.OUTER})
        ctx.set(scaler.key, key)
        ctx.set(scaler.log_error, log_error)
        visits = [{"row": n, "value": v, "place": {"first_beat": 1}} for n, v in enumerate(values)]
        await bench.send(ctx, scaler.inputs, visits, gaps=0.2)
        await ctx.tick().repeat(40)

    bench.run(exercise)
    squared, expected, clipped = op == Op.INTEGRATE, [], 0
    for row, value in enumerate(values):
        noise = arithmetic.dither(key, op.value, 2, row)
        weighed = arithmetic.weigh(value, value if squared else gates[4 + row])
        exact = arithmetic.row_step(weighed, rate + (log_error << squared), noise)
        expected.append((row, arithmetic.saturate(exact), noise & (0xFF if squared else 0x7FFF)))
        clipped += arithmetic.saturate(exact) != exact
    assert [(step.row, step.value, step.noise) for step in steps] == expected
    assert sum(saturated) == clipped


@pytest.mark.parametrize("op", [Op.BACKWARD, Op.OUTER, Op.INTEGRATE])
@pytest.mark.parametrize("mask", [Mask.ACTIVE, Mask.LATEST, Mask.PREVIOUS])
def test_column_feeder(random, op, mask):
    deltas, gates, biased = (
        words(random, 32),
        random.randint(513, size=32),
        random.randint(256, size=64),
    )
    bench = Bench(feeder := ColumnFeeder(lanes=3), random)
    for port, values in (
        (feeder.deltas, deltas),
        (feeder.gates, gates),
        (feeder.biased_relu, biased),
    ):
        bench.table(port, values)
    columns = bench.collect(feeder.columns, stalls=0.4)

    async def exercise(ctx):
        matrix = {"target": 5, "columns": 20, "mask": mask, "gated": 1}
        job, offsets = {"first": 2, "last": 11}, {"biased_relu": 30}
        await start(ctx, feeder, op=1 << op, matrix=matrix, job=job, offsets=offsets)
        await ctx.tick().repeat(80)

    bench.run(exercise)
    expected = []
    for j in range(20):
        counts = [2 <= j <= 11, biased[35 + j] >> 7, biased[35 + j] >> 6 & 1][mask]
        delta = deltas[5 + j] * counts
        factor = {Op.OUTER: gates[5 + j], Op.INTEGRATE: delta}.get(op, 1 << fmt.GATE_POINT)
        expected.append((arithmetic.weigh(delta, factor), j % 3 == 2 or j == 19))
    assert [(column.delta, column.last) for column in columns] == expected


@pytest.mark.parametrize(
    "kind", [Activation.RELU, Activation.REMEMBERED, Activation.EXPECTED, Activation.LOGITS]
)
def test_activator(random, kind):
    sums, biased = words(random, 40) << random.randint(20, size=40), random.randint(256, size=64)
    bench = Bench(activator := Activator(CONFIG), random)
    bench.table(activator.biased_relu, biased)
    fired, logits, remembered = map(
        bench.collect, (activator.fired, activator.logits, activator.remembered)
    )
    saturated, done = bench.total(activator.saturated), bench.total(activator.done)

    async def exercise(ctx):
        matrix = {"target": 3, "columns": 40, "activation": kind, "shift": 13}
        await start(ctx, activator, matrix=matrix, offsets={"biased_relu": 10})
        await bench.send(ctx, activator.sums, sums.tolist(), gaps=0.3)
        await ctx.tick().repeat(8)

    bench.run(exercise)
    values, clipped = requantised(sums, 13, kind != Activation.LOGITS)
    assert (sum(saturated), sum(done)) == (clipped, 1)
    if kind == Activation.LOGITS:
        assert (written(logits), fired) == (dict(enumerate(values)), [])
        return
    was_expected = (biased[13:] >= 128) & (kind == Activation.EXPECTED)
    listed = [(j, value) for j, value in enumerate(values) if value or was_expected[j]]
    assert [(each.row, each.value) for each in fired] == listed
    # The paper's Algorithm 1, with one as 256.
    halved = {13 + j: (biased[13 + j] + 256 * (value > 0)) // 2 for j, value in enumerate(values)}
    assert written(remembered) == ({} if kind == Activation.RELU else halved)


@pytest.mark.parametrize("gaps", [0, 0.4])
def test_delta_collector(random, gaps):
    neurons, dots = [9, 2, 40], words(random, (5, 3)) << np.array([8, 12, 16])
    bench = Bench(collector := DeltaCollector(CONFIG), random)
    deltas, saturated = bench.collect(collector.deltas), bench.total(collector.saturated)

    async def exercise(ctx):
        ctx.set(collector.matrix, {"source": 20, "shift": 13})
        for beat, sums in enumerate(dots.tolist()):
            touch = {"first_beat": beat == 0, "last_beat": beat == len(dots) - 1}
            visits = [{"row": neuron, "place": touch} for neuron in neurons]
            visits.append({"row": 9, "place": touch | {"closes_run": 1}})
            payloads = [
                {"tag": {"visit": v}, "sum": s}
                for v, s in zip(visits, [*sums, 1 << 30], strict=True)
            ]
            await bench.send(ctx, collector.dots, payloads, gaps)
        await ctx.tick().repeat(10)

    bench.run(exercise)
    values, clipped = requantised(dots.sum(axis=0), 13, False)
    assert written(deltas) == {20 + n: value for n, value in zip(neurons, values, strict=True)}
    assert sum(saturated) == clipped

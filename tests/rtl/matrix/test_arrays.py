"""The MAC arrays and the update unit, with gaps between rows as a slow memory leaves them."""

import numpy as np
import pytest
from bench import Bench, words

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD_MAX, WORD_MIN
from unfading.rtl.isa import Op
from unfading.rtl.matrix.backward_array import BackwardArray
from unfading.rtl.matrix.fetcher import Part
from unfading.rtl.matrix.forward_array import ForwardArray
from unfading.rtl.matrix.updater import Updater
from unfading.sim import matrix_ops

LANES = 3
CONFIG = CoreConfig(lanes=LANES, inputs=64, neurons=64)


@pytest.fixture
def random():
    return np.random.RandomState(2)


def run_of(matrix, values, width=LANES):
    """The fetched words of one run over a matrix's rows."""
    last = len(matrix) - 1
    for row, (word, value) in enumerate(zip(matrix.tolist(), values.tolist(), strict=True)):
        place = {"opens_run": row == 0, "closes_run": row == last, "release": row == last}
        visit = {"row": row, "value": value, "place": place | {"width": width}}
        yield {"tag": {"visit": visit, "part": Part.WEIGHTS}, "word": word}


async def take(ctx, token):
    ctx.set(token.ready, 1)
    await ctx.tick().until(token.valid)
    ctx.set(token.ready, 0)


def test_forward_array(random):
    most = CONFIG.inputs + 1
    runs = [(words(random, (n, LANES)), words(random, n), 1 + n % LANES) for n in (1, 2, 9, 1, 30)]
    runs += [
        (np.full((most, LANES), WORD_MIN), np.full(most, x), LANES) for x in (WORD_MIN, WORD_MAX)
    ]
    bench = Bench(array := ForwardArray(CONFIG), random)
    sums = bench.collect(array.sums)

    async def feed(ctx):
        await ctx.tick().repeat(4)
        for run in runs:
            *rows, last = run_of(*run)
            await bench.send(ctx, array.rows, rows, gaps=0.3)
            await take(ctx, array.drain_ready)
            await bench.send(ctx, array.rows, [last])
        await ctx.tick().repeat(10)

    bench.run(feed)
    expected = []
    for matrix, values, width in runs:
        reference = np.empty(LANES, np.int64)
        matrix_ops.forward(
            matrix.astype("i2"), np.arange(len(matrix)), values.astype("i2"), reference
        )
        assert reference.tolist() == (values @ matrix).tolist()
        expected += reference[:width].tolist()
    assert sums == expected


def test_backward_array(random):
    runs = [(words(random, (n, LANES)), words(random, 1 + n % LANES)) for n in (1, 2, 9, 3, 20)]
    runs += [(np.full((2, LANES), WORD_MIN), np.full(LANES, WORD_MIN))]
    bench = Bench(array := BackwardArray(CONFIG), random)
    dots = bench.collect(array.dots)

    async def load(ctx):
        for _, deltas in runs:
            columns = [
                {"delta": int(d), "last": j == len(deltas) - 1} for j, d in enumerate(deltas)
            ]
            await bench.send(ctx, array.columns, columns, gaps=0.3)

    async def feed(ctx):
        ctx.set(array.op, 1 << Op.BACKWARD)
        for matrix, _ in runs:
            await take(ctx, array.deltas_ready)
            await bench.send(ctx, array.rows, run_of(matrix, words(random, len(matrix))), gaps=0.3)
        await ctx.tick().repeat(10)

    bench.background(load)
    bench.run(feed)
    expected = []
    for matrix, deltas in runs:
        padded, reference = (
            np.pad(deltas, (0, LANES - len(deltas))),
            np.empty(len(matrix), np.int64),
        )
        matrix_ops.backward(
            matrix.astype("i2"), np.arange(len(matrix)), padded.astype("i2"), reference
        )
        assert reference.tolist() == (matrix @ padded).tolist()
        expected += reference.tolist()
    assert [dot.sum for dot in dots] == expected


def update(random, op, parts, steps, deltas, noise):
    """What the backward array and the updater write, when a row's words are ``parts``."""
    array, updater = BackwardArray(CONFIG), Updater(LANES)
    bench = Bench(updater, random)
    bench.top.submodules.array = array
    bench.top.d.comb += [
        updater.products.valid.eq(array.products.valid),
        updater.products.payload.eq(array.products.payload),
    ]
    writes, saturated = bench.collect(updater.writes), bench.total(updater.saturated)

    async def feed(ctx):
        ctx.set(array.op, 1 << op)
        ctx.set(updater.op, 1 << op)
        columns = [{"delta": int(d), "last": j == LANES - 1} for j, d in enumerate(deltas)]
        await bench.send(ctx, array.columns, columns)
        await ctx.tick().repeat(2)
        for row, step in enumerate(steps):
            visit = {"value": int(step), "noise": int(noise[row]), "place": {"opens_run": row == 0}}
            fetched = [
                {
                    "tag": {
                        "visit": visit,
                        "part": part,
                        "modify": op != Op.PULL or part == Part.WEIGHTS,
                    },
                    "word": matrix[row].tolist(),
                }
                for part, matrix in parts.items()
            ]
            await bench.send(ctx, array.rows, fetched, gaps=0.3)
        await ctx.tick().repeat(10)

    bench.run(feed)
    return np.array([list(write.word) for write in writes]), sum(saturated)


def test_weight_update(random):
    weights, steps = words(random, (80, LANES)).astype("i2"), words(random, 80).astype("i2")
    deltas, noise = np.array([WORD_MIN, 77, WORD_MAX], "i2"), words(random, 80) & WORD_MAX
    found, saturated = update(random, Op.OUTER, {Part.WEIGHTS: weights}, steps, deltas, noise)
    assert saturated == matrix_ops.outer(weights, np.arange(80), steps, deltas, noise) > 0
    assert found.tolist() == weights.tolist()


def test_pull(random):
    weights, stiffness, anchors = words(random, (3, 80, LANES)).astype("i2")
    noise, parts = (
        words(random, 80) & WORD_MAX,
        dict(zip(Part, (stiffness, anchors, weights), strict=True)),
    )
    found, saturated = update(random, Op.PULL, parts, words(random, 80), [1, 2, 3], noise)
    assert saturated == matrix_ops.pull(weights, stiffness, anchors, noise)
    assert found.tolist() == weights.tolist()


def test_path_integral(random):
    low, high = words(random, (2, 80, LANES)).astype("i2")
    steps, deltas = (words(random, 80) & WORD_MAX).astype("i2"), np.array([0, 300, WORD_MAX], "i2")
    noise = random.randint(256, size=80)
    found, saturated = update(
        random, Op.INTEGRATE, {Part.EVEN: low, Part.ODD: high}, steps, deltas, noise
    )
    matrix_ops.integrate(low, high, np.arange(80), steps, deltas, noise)
    assert (found[::2].tolist(), found[1::2].tolist(), saturated) == (
        low.tolist(),
        high.tolist(),
        0,
    )

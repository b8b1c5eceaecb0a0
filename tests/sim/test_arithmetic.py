import numpy as np
import pytest
from scipy import special, stats

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Op
from unfading.sim import arithmetic, matrix_ops, output_ops

GAIN = round(np.log2(np.e) * (1 << fmt.GAIN_POINT))


def test_the_softmax_stays_within_its_documented_error():
    random, worst, worst_relative = np.random.RandomState(0), 0, 0
    for outputs in (2, 10, 100):
        for spread in (30, 300, 1000, 3000, 32767):
            logits = random.randint(-spread - 1, spread + 1, (2000, outputs)).astype(np.int16)
            found = np.empty(logits.shape, np.int64)
            for row, result in zip(logits, found, strict=True):
                output_ops.softmax(row, GAIN, fmt.LOG_OF_CERTAIN, result)
            exact = special.softmax(logits / (1 << fmt.ACTIVATION_POINT), axis=1)
            error = abs(found / (1 << fmt.PROBABILITY_POINT) - exact)
            worst = max(worst, error.max())
            worst_relative = max(worst_relative, (error / exact)[exact > 1e-4].max())
    print(f"worst error {worst:.5f}; relative, above 1e-4, {worst_relative:.5f}")
    assert worst < 0.004
    assert worst_relative < 0.007


@pytest.mark.parametrize("over", ["steps", "rows"])
@pytest.mark.parametrize("low_bit", [0, 7, 16])
def test_the_dither_is_uniform_and_unrelated_to_its_neighbour(over, low_bit):
    places = [
        (n * fmt.KEY_INCREMENT % 2**32, 5) if over == "steps" else (7, n) for n in range(20000)
    ]
    noise = np.array([arithmetic.dither(key, Op.OUTER.value, 1, row) for key, row in places])
    byte = noise >> low_bit & 0xFF
    assert stats.chisquare(np.bincount(byte, minlength=256)).pvalue > 0.001
    assert abs(np.corrcoef(byte[1:], byte[:-1])[0, 1]) < 0.03


@pytest.mark.parametrize("step", [-3000, 1, 333])
def test_stochastic_rounding_is_unbiased_however_small_the_step(step):
    every_noise = np.arange(1 << fmt.STEP_SHIFT)
    weights, steps = np.zeros((len(every_noise), 1), "i2"), np.full(len(every_noise), step, "i2")
    matrix_ops.outer(weights, every_noise, steps, np.array([25], "i2"), every_noise)
    assert weights.sum() == -25 * step

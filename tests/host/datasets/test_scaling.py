import numpy as np
import pytest

from unfading.host import LearningWarning, UnfadingError
from unfading.host.datasets.readers import read_data
from unfading.host.datasets.scaling import Scaling
from unfading.host.datasets.summary import Summary
from unfading.host.settings.reading import Reading


def raw(x):
    return read_data(x, reading=Reading(series=False), labelled=False)


def fitted(x, **options):
    return Scaling.fit(raw(x), np.zeros(len(x), int), **options)[0]


def test_summaries_add_up_to_that_of_all_the_samples():
    random = np.random.RandomState(0)
    x, y = random.normal(1e6, [1, 100], (300, 2)), np.arange(300) % 3
    y[:100] %= 2
    summary = Summary.of(x[:100], y[:100], 2) + Summary.of(x[100:], y[100:], 3)
    for each, rows in (summary.overall(), x), (summary.alike().overall(), x.reshape(-1, 1)):
        assert each.mean == pytest.approx(rows.mean(axis=0), rel=1e-12)
        assert each.variance == pytest.approx(rows.var(axis=0))
        assert [*each.low, *each.high] == [*rows.min(axis=0), *rows.max(axis=0)]
    assert summary.variance[2] == pytest.approx(x[y == 2].var(axis=0))


def test_scaling_leaves_headroom_even_after_an_outlier():
    x = np.zeros((10_000, 2))
    x[0, 0], x[:, 1] = 1000, 0.1
    inputs = fitted(x, keep=True).apply(raw([[7900, 5.1]]))
    assert inputs[0].tolist() == pytest.approx([126.4, 5], abs=0.1)


def test_clipping_is_never_silent():
    with pytest.warns(LearningWarning, match=r"clipped \(1\).*feature 1.* from -3 to 5"):
        inputs = fitted([[0, 0], [2, 2]]).apply(raw([[3, -1e6]]))
    assert inputs.tolist() == [[2, -4]]


def test_pixels_stay_pixels():
    images = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    scaling = fitted(images)
    assert scaling.apply(raw(images * 1.0)).tolist() == images.reshape(2, 12).tolist()
    with pytest.raises(UnfadingError, match="Multiply them by 255"):
        scaling.apply(raw(images / 255))
    with pytest.raises(UnfadingError, match="have shape"):
        scaling.apply(raw(images.transpose(0, 2, 1)))


def series_scaling(x):
    data = read_data(x, reading=Reading(), labelled=False)
    return Scaling.fit(data, np.zeros(len(x), int))[0]


def test_series_are_scaled_by_channel():
    x = np.random.RandomState(0).normal([0, 50], [1, 10], (30, 8, 2)) + np.arange(8)[:, None]
    scaling = series_scaling(x)
    assert scaling.offset == pytest.approx(np.tile(x.mean(axis=(0, 1)), 8))
    assert scaling.spread == pytest.approx(np.tile(x.std(axis=(0, 1)), 8))


def test_a_tap_is_no_glitch_in_a_series_but_a_missing_value_is():
    x = np.random.RandomState(0).normal(0, 0.01, (10, 100, 2))
    x[range(10), range(0, 100, 10), 0] = 5
    x[3, 7] = -9999
    scaling = series_scaling(x)
    least, most = scaling.features(256 * np.array([scaling.least, scaling.most]))
    assert most[0] > 5 and least.min() > -5
    assert scaling.spread[1] == pytest.approx(0.01, rel=0.1)

"""Tells a glitch, and a file in the wrong units, from data that is merely new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..grouping import members
from .summary import FEWEST, Bounds, Floats, Summary, parts, some
from .wording import listed

#: A class is well known after this many samples, and this many can be judged together.
_ENOUGH = 20
#: A glitch lies this many widths of a feature's bulk outside that bulk.
_FENCE = 8
#: Where most values are the same, or few have been seen, the rest may lie so much farther out.
_SPARSE_FENCE, _LENIENCY = 64, 16
#: A repeated value this many widths beyond all others stands for a missing one, as -9999 does. So
#: does one this large that fills a row of so many features.
_SENTINEL_GAP, _LARGE, _FULL_ROW = 30, 999, 4
#: In a series, only these stand for a missing value.
_NINES = [10**digits - 1 for digits in range(3, 10)]
#: Values that are all so many times smaller than before have changed their unit.
_SHRUNK = 50


@dataclass(frozen=True)
class Screened:
    """Labelled samples, less their glitches."""

    #: Which rows are samples at all, and not glitches for the most part.
    sound: NDArray[np.bool_]
    #: Of those rows, with any single glitch moved to the edge of the other values.
    summary: Summary


def screen(
    x: np.ndarray,
    y: NDArray[np.int64],
    classes: int,
    known: Summary | None = None,
    *,
    keep: bool = False,
    shifted: bool = False,
    channels: int | None = None,
) -> Screened:
    """Find the glitches in the rows ``x``, unless told to ``keep`` them.

    A class that is well ``known`` is judged by what is known, unless it is said to have
    ``shifted``. Any other is judged by its own bulk, so it may lie anywhere. Rows that are series
    have ``channels``, each of which is judged and summed up over all its steps.
    """
    is_bytes = x.dtype == np.uint8
    if channels:
        series = x.reshape(len(x), -1, channels)
        return _screen_series(series, y, classes, known, keep or is_bytes, shifted)
    sound, bounds = np.ones(len(x), bool), None
    if not (keep or is_bytes):
        sound, bounds = _judged(x, y, known, shifted, _sentinels(x))
    if not sound.all():
        x, y = x[sound], y[sound]
    return Screened(sound, Summary.of(x, y, classes, bounds, roughly=is_bytes and x.shape[1] >= 64))


def _screen_series(
    x: np.ndarray,
    y: NDArray[np.int64],
    classes: int,
    known: Summary | None,
    keep: bool,
    shifted: bool,
) -> Screened:
    """A series is judged by its peaks, so a tap among many quiet steps is no glitch."""
    _, steps, channels = x.shape
    sound, bounds = np.ones(len(x), bool), None
    if not keep:
        peaks = np.concatenate([x.min(axis=1), x.max(axis=1)])
        # A sensor at the end of its range repeats a far value too, and that is what a tap is like.
        below, above = _sentinels(peaks)
        below = np.where(np.isin(-below, _NINES), below, -np.inf)
        above = np.where(np.isin(above, _NINES), above, np.inf)
        known = known and known.of_channels(channels)
        sound, bounds = _judged(peaks, np.tile(y, 2), known, shifted, (below, above))
        sound = sound.reshape(2, -1).any(axis=0)
    if not sound.all():
        x, y = x[sound], y[sound]
    summary = Summary.of(x.reshape(-1, channels), y.repeat(steps), classes, bounds)
    return Screened(sound, summary.repeated(steps, np.bincount(y, minlength=classes)))


def _judged(
    x: np.ndarray, y: NDArray[np.int64], known: Summary | None, shifted: bool, sentinels: Bounds
) -> tuple[NDArray[np.bool_], Bounds]:
    """Which rows are sound, and the range of each feature without its glitches."""
    sound = np.ones(len(x), bool)
    least, most = _fences(x, y, known, shifted)
    below, above = sentinels
    judged = (np.isfinite(least) | np.isfinite(below) | np.isfinite(above)).sum()
    low, high = np.full(x.shape[1], np.inf), np.full(x.shape[1], -np.inf)
    for rows, part in parts(x):
        inside = (least <= part) & (part <= most) & (below < part) & (part < above)
        filled = (part == part[:, :1]).all(axis=1) & (np.abs(part[:, 0]) >= _LARGE)
        sound[rows] = 2 * (~inside).sum(axis=1) <= judged
        sound[rows] &= ~filled | (x.shape[1] < _FULL_ROW)
        inside &= sound[rows, None]
        low = np.minimum(low, part.min(axis=0, where=inside, initial=np.inf))
        high = np.maximum(high, part.max(axis=0, where=inside, initial=-np.inf))
    # What most of a class's samples show is no glitch, as when a sensor is out of its range.
    sizes, spoilt = np.bincount(y), np.bincount(y, ~sound)
    sound |= ((sizes >= FEWEST) & (2 * spoilt > sizes))[y]
    if known is not None:
        overall = known.overall()
        low, high = np.minimum(low, overall.low), np.maximum(high, overall.high)
    return sound, (np.where(low <= high, low, -np.inf), np.where(low <= high, high, np.inf))


def _fences(x: np.ndarray, y: NDArray[np.int64], known: Summary | None, shifted: bool) -> Bounds:
    """Outside these, a value is a glitch. A feature with no width to its bulk has none."""
    groups, few, edges = [], [], []
    for label, rows in members(y):
        seen = known.count[label] if known and label < len(known.count) and not shifted else 0
        if len(rows) >= FEWEST and seen < _ENOUGH:
            groups.append(rows)
        elif not seen or (known and known.count.sum() < _ENOUGH):
            few.append(rows)
    for rows in groups + ([np.concatenate(few)] if few else []):
        ordered = np.sort(x[some(rows)], axis=0).astype(np.float64)
        trimmed = -(-len(ordered) // 10) if len(ordered) >= FEWEST else 0
        edges += [ordered[trimmed], ordered[-1 - trimmed]]

    if known is not None:
        overall = known.overall()
        edges += [overall.low, overall.high]
        sparse = _lopsided(overall)
    else:
        tenths = np.quantile(x[some(np.arange(len(x)))] * 1.0, [0.1, 0.5, 0.9], 0, method="nearest")
        sparse = (np.diff(tenths, axis=0) == 0).any(axis=0)
    low, high = np.min(edges, axis=0), np.max(edges, axis=0)
    room = np.where(low < high, (high - low) * _FENCE * np.where(sparse, _SPARSE_FENCE, 1), np.inf)
    return low - room, high + room


def _sentinels(x: np.ndarray) -> Bounds:
    """Each feature's least and greatest value, where that stands for a missing one."""
    values = x[some(np.arange(len(x)), 5000)].astype(np.float64)
    ends = values.min(axis=0), values.max(axis=0)
    between = (ends[0] < values) & (values < ends[1])
    low = values.min(axis=0, where=between, initial=np.inf)
    high = values.max(axis=0, where=between, initial=-np.inf)
    room = np.where(low < high, (high - low) * _SENTINEL_GAP, np.inf)
    below, above = (
        np.where((gap > room) & _repeated(values, end), end, none)
        for end, gap, none in ((ends[0], low - ends[0], -np.inf), (ends[1], ends[1] - high, np.inf))
    )
    return below, above


def _repeated(values: Floats, ends: Floats) -> NDArray[np.bool_]:
    """Down its column, or as the same end of another."""
    _, which, counts = np.unique(ends, return_inverse=True, return_counts=True)
    return ((values == ends).sum(axis=0) > 1) | (counts[which] > 1)


def _lopsided(summary: Summary) -> NDArray[np.bool_]:
    """Where the mean is near one end of the range, as it is when most values are the same."""
    nearer = np.minimum(summary.mean - summary.low, summary.high - summary.mean)
    return nearer <= (summary.high - summary.low) / 5


def strange_features(x: np.ndarray, y: NDArray[np.int64], known: Summary) -> NDArray[np.intp]:
    """Those in which samples of known classes lie nowhere near what is known of them.

    Samples of new classes may lie anywhere.
    """
    if not len(rows := _of_known_classes(y, known)):
        return rows
    overall = known.overall()
    values, labels = x[rows].astype(np.float64), y[rows]
    width = known.high - known.low
    # A feature that has not varied has only its size to go by, and no change of unit moves a zero.
    size = np.where(overall.low == 0, np.inf, np.maximum(np.abs(overall.low), 1))
    room = 4 * np.where(overall.low < overall.high, np.sqrt(overall.variance), size)
    little_known = (known.count < _ENOUGH)[:, None] | _lopsided(known)
    room = np.maximum(width, room) * np.where(little_known, _LENIENCY, 1)
    room[(known.low == 0) & (known.high == 0)] = np.inf
    far = (values < (known.low - room)[labels]) | (values > (known.high + room)[labels])
    strange = far.mean(axis=0) > 1 / 4
    if len(rows) >= _ENOUGH:
        typical = np.sqrt(known.variance + np.square(known.mean))[labels]
        tiny = (values != 0) & (np.abs(values) * _SHRUNK < typical) & ~little_known[labels]
        strange |= tiny.mean(axis=0) > 9 / 10
    elif 2 * strange.sum() <= len(strange) and far.sum(axis=0).max() < FEWEST:
        return rows[:0]  # A glitch could do as much.
    return np.flatnonzero(strange)


def describe_strange(
    x: np.ndarray, y: NDArray[np.int64], known: Summary, columns: np.ndarray, names: Sequence[str]
) -> str:
    """Those ``columns`` by their ``names``, with the first few's ranges now and before."""
    rows = _of_known_classes(y, known)
    firsts = {names[at]: at for at in columns[::-1]}  # A channel's steps share its name.
    columns = np.sort(list(firsts.values()))
    values, low, high = x[rows], known.low[y[rows]].min(axis=0), known.high[y[rows]].max(axis=0)
    shown = [
        f"{names[at]} runs from {values[:, at].min():.4g} to {values[:, at].max():.4g}, "
        f"where it ran from {low[at]:.4g} to {high[at]:.4g}"
        for at in columns[:3]
    ]
    others = [f"likewise {listed((names[at] for at in columns[3:]), 20)}"] * (len(columns) > 3)
    return "; ".join(shown + others)


def _of_known_classes(y: NDArray[np.int64], known: Summary) -> NDArray[np.intp]:
    rows = np.flatnonzero(np.isin(y, np.flatnonzero(known.count)))
    return some(rows) if len(rows) else rows

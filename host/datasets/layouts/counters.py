"""Tells columns that only count the rows or tell the time from features.

Where rows were recorded class after class, such a column gives the answer away, and the learner is
lost on the next recording. But a table may also be sorted by a real feature, so a column is left
out only if its name and its values agree, or if its values can be nothing else.
"""

import re
from enum import Enum
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..formats.table import are_numbered
from ..names import words

if TYPE_CHECKING:
    import pandas


class Verdict(Enum):
    """Why a column is no feature."""

    COUNTS = "counts the rows"
    TIME = "tells the time"
    NAMES = "names the rows"
    DOUBTFUL = "may be either"


#: Columns with these names are never features, whatever their values and the settings.
ROW_NUMBERS = re.compile(r"|id|index|unnamed: \d+", re.IGNORECASE)

_STAMPS = {"timestamp", "timestamps", "stamp", "datetime", "date", "unixtime"}
_STAMPS |= {"datum", "zeitstempel", "fecha", "horodatage"}
_CLOCKS = {"time", "t", "ts", "epoch", "unix", "millis", "micros", "elapsed", "clock", "seconds"}
_CLOCKS |= {"tick", "ticks", "zeit", "temps", "tiempo", "sec", "secs", "ms", "uptime", *_STAMPS}
_COUNTS = {"no", "nr", "sno", "row", "rownum", "line", "id", "idx", "index", "seq", "sequence"}
_COUNTS |= {"serial", "sample", "frame", "packet", "record", "counter", "obs", "observation"}
_COUNTS |= {"rownames"}
_CALENDAR = {"year", "month", "day", "hour", "minute", "second"}
#: These may stand beside one of the above, as in ``Time (s)`` and ``sample_number``.
_BESIDE = {"s", "us", "µs", "ns", "min", "h", "milliseconds", "utc", "local", "in", "since"}
_BESIDE |= {"start", "number", "num", "n", "sr", "sl", "rel", "relative", "abs", "absolute"}
_BESIDE |= {"sensor", "system", "sys", "device", "host", "pc", "arduino", "experiment", "gps"}
_SAVED_INDEX = re.compile(r"#|\.\.\.1|level_0|Unnamed: [\d.]+")
_IDENTIFIERS = {"id", "uuid", "name", "file", "filename", "path"}

_DAY = r"\d{1,4}[-/. ](\d{1,2}|[^\W\d]{3,9}\.?)[-/. ]\d{2,4}|[^\W\d]{3,9} \d{1,2},? \d{4}"
_HOUR = r"(\d+ days )?\d{1,2}:\d\d(:\d\d)?([.,:]\d+)?( ?[AP]M)? ?(Z|UTC|[-+]\d\d:?\d\d)?"
_MOMENT = re.compile(rf"(?!\d+[. ]\d\d\d)({_DAY})(,?[ T_]{_HOUR})?|\d{{4}}-\d\d-\d\d", re.I)
_TIME_OF_DAY = re.compile(_HOUR, re.IGNORECASE)

#: In fewer rows, real features rise in even steps by chance.
ENOUGH_ROWS = 12
#: Clocks count seconds, milliseconds, microseconds or nanoseconds.
_UNITS = (1, 1e3, 1e6, 1e9)


def names_a_clock(name: str) -> bool:
    """Whether it is a name such as ``timestamp`` or ``Time (s)``."""
    only = set(words(name)) - _BESIDE
    return bool(only & _STAMPS or (only & _CLOCKS and only <= _CLOCKS | _COUNTS))


def judge(name: str, column: pandas.Series, runs_on: NDArray[np.bool_]) -> Verdict | None:
    """``runs_on[n]`` says whether row ``n + 1`` is of the same recording as row ``n``."""
    said = set(words(name))
    only = said - _BESIDE
    is_clock = names_a_clock(name)
    is_count = bool(_SAVED_INDEX.fullmatch(name)) or (bool(only) and only <= _COUNTS)
    is_identifier = bool(said) and words(name)[-1] in _IDENTIFIERS
    if column.dtype.kind == "M":
        return Verdict.TIME
    if column.dtype.kind not in "iuf":
        return _judge_text(column, is_clock, is_identifier or is_count)

    values = column.to_numpy(np.float64, na_value=np.nan)
    is_stamp = said & _STAMPS and only <= _CLOCKS | _COUNTS
    if is_stamp or (said & _CLOCKS and _since_1970(values)):
        return Verdict.TIME
    if len(values) < 3 or not np.isfinite(values).all() or (low := values.min()) == values.max():
        return None
    steps = np.diff(values)
    # Rows that are not in the order of their classes have no recordings to tell apart.
    within = steps[runs_on] if 2 * runs_on.sum() > len(steps) else steps
    one_way = bool((within >= 0).all() or (within <= 0).all())
    few = len(values) < ENOUGH_ROWS
    if one_way and not few and _since_1970(values):
        return Verdict.TIME
    is_shuffled = values.max() - low == len(values) - 1 and _are_even(np.diff(np.sort(values)))

    if is_clock or is_count or is_identifier:
        if is_shuffled or _are_even(steps) or _are_even(within):
            sure = Verdict.TIME if is_clock else Verdict.COUNTS
            return Verdict.DOUBTFUL if len(values) < 6 else sure
        are_distinct = not few and len(np.unique(values)) == len(values)
        if are_distinct and is_identifier and not (values % 1).any():
            return Verdict.NAMES
        rises_mostly = (steps < 0).mean() < 0.1 and (steps > 0).mean() > 0.5
        shuffled_clock = are_distinct and _are_even(np.diff(np.sort(values)))
        is_ordered = (one_way and within.any()) or rises_mostly or shuffled_clock
        return Verdict.DOUBTFUL if is_ordered and not few else None
    if few:
        return None
    if are_numbered([name]) and values[0] in (0, 1) and (steps == 1).all():
        return Verdict.COUNTS
    if are_numbered([name]) and low >= 1e9 and _are_even(steps):  # Too large for a setting swept.
        return Verdict.TIME
    # A clock need not tick evenly. It may be spread over columns, or come first with no name.
    is_unnamed_clock = name == "column 1" and (steps > 0).all() and runs_on.mean() > 0.8
    may_be_a_clock = is_unnamed_clock or (only and only <= _CALENDAR and (within >= 0).all())
    runs = (one_way and _are_even(within)) or (may_be_a_clock and within.any())
    return Verdict.DOUBTFUL if is_shuffled or runs else None


def _judge_text(column: pandas.Series, is_clock: bool, is_identifier: bool) -> Verdict | None:
    some = [str(cell).strip() for cell in column.dropna().iloc[:50]]
    if some and all(map(_MOMENT.fullmatch, some)):
        return Verdict.TIME
    # Without such a name, 03:25 may be how long something took.
    if some and all(map(_TIME_OF_DAY.fullmatch, some)) and (is_clock or some[0].count(":") > 1):
        return Verdict.TIME
    return Verdict.NAMES if is_identifier and column.nunique() == len(column) > 2 else None


def _since_1970(values: NDArray[np.float64]) -> bool:
    """Whether they are Unix times of this century, within ten years of each other."""
    low, high = values.min(), values.max()
    return any(
        1e9 <= low / unit <= high / unit <= min(2.5e9, low / unit + 3.2e8) for unit in _UNITS
    )


def _are_even(steps: NDArray[np.float64]) -> bool:
    """Whether nearly all are alike. Between the sorted values of a measurement, few are."""
    usual = np.median(steps)
    return bool(usual and (np.abs(steps - usual) <= abs(usual) / 2).mean() >= 0.9)

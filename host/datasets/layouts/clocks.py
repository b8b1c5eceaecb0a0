"""A column that tells the time: its readings as numbers, and the gaps between them."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..summary import Floats
from .cells import holds_words, parsed

if TYPE_CHECKING:
    import pandas

#: A gap is longer than so many usual steps, and than the usual step with so much of its jitter.
_STEPS, _JITTERS = 2.5, 8
#: Pauses are no gaps if they come this often, as between the packets of a radio link; and at
#: least so many of them show that.
_ROWS_A_PACKET, _FEWEST_PACKETS = 12, 5
_TIME_OF_DAY = (
    r"^(?P<day>.*?)(?:(?P<h>\d\d?):)?(?P<m>\d\d?):(?P<s>\d\d)(?:[.,:](?P<part>\d+))?"
    r" ?(?P<half>[AaPp][Mm])?"
)


def readings(column: pandas.Series, decimal: str) -> Floats | None:
    """Numbers as they are, and dates and times in seconds. None if it holds neither."""
    import pandas

    if column.dtype.kind == "M":
        column = column - column.min()
    if column.dtype.kind == "m":
        values = column.dt.total_seconds()
    elif not holds_words(column, decimal):
        values = parsed(column, decimal)
    elif _as_iso(column.dropna().iloc[:20]).notna().all():
        moments = _as_iso(column)
        values = (moments - moments.min()) / pandas.Timedelta(seconds=1)
    elif _seconds(column.dropna().iloc[:20]).notna().all():
        values = _seconds(column)
    else:
        return None
    if 2 * values.count() < len(values):
        return None
    return values.ffill().bfill().to_numpy(np.float64)


def shown(column: pandas.Series) -> np.ndarray:
    """Its cells, to tell the user when a window starts. A date keeps its local time."""
    return (column.dt.tz_localize(None) if hasattr(column.dtype, "tz") else column).to_numpy()


def _as_iso(column: pandas.Series) -> pandas.Series:
    import pandas

    return pandas.to_datetime(column.astype(str), format="ISO8601", utc=True, errors="coerce")


def _seconds(column: pandas.Series) -> pandas.Series:
    """Each new date counts as the next day, so it does not matter how dates are written."""
    import pandas
    import pyarrow

    cells = column.astype(str).astype(pandas.ArrowDtype(pyarrow.string()))
    found = cells.str.extract(_TIME_OF_DAY)
    hours, minutes, seconds = (("0" + found[name]).astype("float64") for name in "hms")
    half = found["half"].fillna("").str.lower()
    hours = hours.where((half == "").to_numpy(bool), hours % 12) + 12 * (half == "pm").astype(int)
    days, part = found["day"].factorize()[0], ("0." + found["part"] + "0").astype("float64")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds + part


def gaps(steps: Floats, longest: float | None) -> NDArray[np.bool_]:
    """Which steps of a clock jump ahead or back. ``longest`` is the setting ``gap``."""
    if longest is None:
        if not len(ticks := steps[steps > 0]):  # Several rows may share a coarse stamp.
            return steps < 0
        longest = _longest_usual(ticks)
        pauses = ticks[ticks > longest]
        if len(pauses) >= max(len(steps) / _ROWS_A_PACKET, _FEWEST_PACKETS):
            longest = _longest_usual(pauses)
    return np.abs(steps) > longest


def _longest_usual(ticks: Floats) -> float:
    usual = np.quantile(ticks, 0.5, method="lower")
    return float(max(_STEPS * usual, usual + _JITTERS * np.median(np.abs(ticks - usual))))

"""Finds the recordings in a table whose rows are the steps of series."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..names import names_a_recording, names_a_subject
from ..raw_data import Break, RawData, are_recordings
from ..summary import Floats
from ..wording import quoted
from . import clocks
from .columns import Header
from .counters import ENOUGH_ROWS, Verdict, names_a_clock

if TYPE_CHECKING:
    import pandas

#: A clock goes one way at least this many times as often as the other, as it may start again.
_ONE_WAY = 4
#: A column that tells recordings apart stays the same for so many rows, on average.
_LONG_RUN = 5
_INDEX = "the index"

type Mask = NDArray[np.bool_]
type Order = NDArray[np.intp] | slice


@dataclass(frozen=True, eq=False)
class Recordings:
    """How a table's rows belong together."""

    #: The table's rows in the order of time.
    order: NDArray[np.intp]
    #: What ``RawData`` holds for each row in that order, by its names there.
    marks: dict[str, Any]
    #: The columns that are no channels, and why not.
    aside: dict[str, str]
    #: The columns that tell recordings apart, though their names do not say so.
    dividers: tuple[str, ...]

    def steps_of(self, rows: RawData, unwanted: Mask) -> RawData:
        """The table's ``rows`` as steps, but for those that are ``unwanted``."""
        decided = {"series": True, "recording": self.dividers or None}
        ordered = rows if (np.diff(self.order) == 1).all() else rows.rows(self.order)
        return replace(ordered, decided=decided, **self.marks).without(unwanted[self.order])


@dataclass(frozen=True, eq=False)
class _Clock:
    """A column that tells the time or counts the steps."""

    name: str
    readings: Floats
    #: The greatest is the one to go by.
    merit: tuple[int, ...]
    is_shuffled: bool


def find_recordings(
    header: Header, y: NDArray[np.str_] | None, taken: set[str | None]
) -> Recordings | None:
    """None if each row is a sample. ``taken`` are the columns of labels and parts."""
    reading = header.reading
    if reading.wants_series:
        for name in () if header.wanted else reading.recording or ():
            header.find(name)
        return _Rows(header, taken).recordings(y)
    if reading.series is False or reading.rows_are_samples or header.wanted or y is None:
        return None
    rows = _Rows(header, taken)
    return rows.recordings(y) if rows.come_in_blocks(y) else None


class _Rows:
    """Masks here have an entry between each row and the next."""

    def __init__(self, header: Header, taken: set[str | None]) -> None:
        self.header, self.frame, self.reading = header, header.frame, header.reading
        self.spoken_for, self.spare = header.spoken_for(), header.spare(taken)
        self.time = self.reading.time and header.given(self.reading.time)
        if self.frame.index.dtype.kind in "Mm":  # As pandas' users keep their times.
            self.frame = self.frame.assign(**{_INDEX: self.frame.index})
            self.spare.append(_INDEX)
        self.file_ends = header.table.file_ends()
        self.ends = self.file_ends | _empty_lines(self.frame.index)

    def come_in_blocks(self, y: NDArray[np.str_]) -> bool:
        """Whether each class has many blocks of rows, and each block one label."""
        ends = self.ends
        if numbers := [x for x in self.spare if names_a_recording(x) and self._runs_long(x)]:
            # Without a clock, the rows of a trial may as well be so many samples.
            finer = ends | self._changes(numbers)
            is_timed = any(not x.is_shuffled for x in self._clocks(~finer, but=numbers))
            ends = finer if is_timed else ends
        if not ends.any() or (y[1:] != y[:-1])[~ends].any():
            return False
        lengths = np.diff(np.flatnonzero(np.r_[True, ends, True]))
        return are_recordings(lengths, len(np.unique_values(y)))

    def recordings(self, y: NDArray[np.str_] | None) -> Recordings:
        files, blocks = (np.append(0, np.cumsum(ends)) for ends in (self.file_ends, self.ends))
        dividers = [name for name in self.spare if self._divides(name)]
        # Where several subjects wrote in turn, the rows of each come together.
        in_turn = (self.frame[x].factorize()[0] for x in dividers if not self._runs_long(x))
        order = np.lexsort([*in_turn, files])
        ends = (np.diff(blocks[order]) != 0) | self._changes(dividers, order)
        runs_on = ~ends if y is None else ~ends & (y[order[1:]] == y[order[:-1]])
        breaks, marks = ends * np.int8(Break.RECORDING), {}

        if found := self._clocks(runs_on, order, but=dividers):
            clock = max(found, key=lambda each: each.merit)
            self._refuse_shuffled(clock)
            steps = np.diff(clock.readings)
            if np.sign(steps[runs_on]).sum() < 0:  # The newest row comes first.
                order, steps = order[::-1], -steps[::-1]
                runs_on, breaks = runs_on[::-1], breaks[::-1]
            # Each file by itself, as their clocks may differ.
            for part in np.split(np.arange(len(steps)), np.flatnonzero(np.diff(files[order]))):
                rows = part[runs_on[part]]
                breaks[rows[clocks.gaps(steps[rows], self.reading.gap)]] = Break.GAP
            marks["times"] = clocks.shown(self.frame[clock.name])[order]

        index, firsts = self.frame.index, np.flatnonzero(np.append(True, self.file_ends))
        origins = [
            index[n][0] if index.nlevels > 1 else self.header.origin for n in firsts.tolist()
        ]
        marks["breaks"] = np.append(np.int8(Break.RECORDING), breaks)
        marks["starts"] = order - firsts[files[order]]
        marks["files"] = np.array(origins, object)[files[order]]
        aside = dict.fromkeys(dividers, "tells recordings apart")
        aside |= {clock.name: Verdict.TIME.value for clock in found}
        unnamed = (x for x in dividers if not (names_a_recording(x) or names_a_subject(x)))
        return Recordings(order, marks, aside, tuple(unnamed))

    def _divides(self, name: str) -> bool:
        reading, header = self.reading, self.header
        if name in {header.given(x) for x in (*(reading.recording or ()), reading.group) if x}:
            return True
        is_no_channel = name in self.spoken_for or bool(header.is_numbered and header.wanted)
        if name == self.time or (reading.keep_counters and not is_no_channel):
            return False
        if names_a_subject(name):
            return self._runs_long(name) or self.frame[name].nunique() * _LONG_RUN <= len(
                self.frame
            )
        # A column called `sample` may count the steps, and stamps of whole seconds run long too.
        may_divide = names_a_recording(name) or (is_no_channel and not self._tells_time(name))
        return may_divide and self._runs_long(name)

    def _tells_time(self, name: str) -> bool:
        column = self.frame[name]
        if column.dtype.kind in "iuf":
            return names_a_clock(name) or bool(column.min() >= 1e9)
        return column.dtype.kind in "Mm" or bool(re.search(r"\d:\d\d", str(column.iloc[0])))

    def _runs_long(self, name: str) -> bool:
        return (int(self._changes([name]).sum()) + 1) * _LONG_RUN <= len(self.frame)

    def _changes(self, names: Sequence[str], order: Order = slice(None)) -> Mask:
        changes = np.zeros(len(self.frame) - 1, bool)
        for name in names:
            changes |= np.diff(self.frame[name].factorize()[0][order]) != 0
        return changes

    def _clocks(
        self, runs_on: Mask, order: Order = slice(None), *, but: Sequence[str]
    ) -> list[_Clock]:
        found = (self._clock(name, runs_on, order) for name in self.spare if name not in but)
        return [clock for clock in found if clock]

    def _clock(self, name: str, runs_on: Mask, order: Order) -> _Clock | None:
        header, column = self.header, self.frame[name]
        is_no_channel = name in self.spoken_for or name in header.row_numbers
        if self.reading.keep_counters and not is_no_channel and column.dtype.kind in "iuf":
            return None
        if (readings := clocks.readings(column, header.table.decimal)) is None:
            return None
        steps = np.diff(readings := readings[order])[runs_on]
        fewer, more = sorted([int((steps > 0).sum()), int((steps < 0).sum())])
        runs = more > _ONE_WAY * fewer
        is_named = self._tells_time(name) or names_a_clock(name)
        is_sure = name == self.time or (is_named and column.dtype.kind not in "iuf")
        is_sure |= is_named and "stamp" in name.lower()
        counts = len(steps) >= _LONG_RUN - 1 and (steps == 1).mean() >= 0.9
        # With no name to go by, a column that only ever rises is no sensor's.
        is_unnamed = header.is_numbered and (header.wanted or name == header.names[0])
        rises = runs and len(steps) >= ENOUGH_ROWS and bool((steps > 0).mean() >= 0.9)
        rises = rises and bool(is_no_channel or is_unnamed or "time" in name.lower())
        if not (is_sure or counts or rises or (is_named and runs)):
            return None
        merit = name == self.time, more > 0, is_named, not counts, more
        return _Clock(name, readings, merit, is_shuffled=more >= ENOUGH_ROWS and not runs)

    def _refuse_shuffled(self, clock: _Clock) -> None:
        if clock.is_shuffled:
            raise UnfadingError(
                f"The rows of {self.header.origin} are not in the order of {quoted(clock.name)}. "
                "Sort them or, if a column tells recordings apart, add --set recording=NAME."
                + " If each row is a sample, add --set rows_are_samples=true."
                * (not self.reading.wants_series)
            )


def _empty_lines(index: pandas.Index) -> Mask:
    """Between which rows there are any. Some programs write one after every row."""
    if index.names[-1] not in ("line", "row") or len(index) < 2:
        return np.zeros(len(index) - 1, bool)
    steps = np.diff(index.get_level_values(-1))
    return steps > max(np.quantile(steps, 0.5, method="lower"), 1)

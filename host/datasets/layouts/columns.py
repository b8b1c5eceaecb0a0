"""Decides which of a table's columns holds the labels, and which are features."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..formats.table import Table, are_numbered
from ..labels import same_division
from ..names import (
    column_name,
    find_name,
    matching,
    names_a_fold,
    names_a_subject,
    speaks_of_labels,
    usual_label,
    words,
)
from ..wording import listed_names, quoted
from .cells import changes_often, holds_words, parsed
from .counters import ENOUGH_ROWS, ROW_NUMBERS, Verdict, judge

if TYPE_CHECKING:
    import pandas

#: The features that a learner wants of a table, in order; or None, for all that can be.
type Columns = Sequence[str] | None

_SURE = (Verdict.COUNTS, Verdict.TIME, Verdict.NAMES)
_ONE_HOT = re.compile(r"(?:label|class|target)_(.+)", re.IGNORECASE)
#: Words in the name of a column that may hold the labels once more, as ``label_encoded`` does.
_CODES = {"label", "class", "target", "category", "id", "code", "encoded"}
_REMARKS = {"note", "notes", "comment", "comments", "remark", "remarks", "description"}


class Header:
    """A table under tidy names, with the settings that speak of its columns."""

    def __init__(
        self, table: Table, reading: Reading, wanted: Columns, one_hot: bool = True
    ) -> None:
        """With ``one_hot``, columns such as ``label_cat`` and ``label_dog`` become one."""
        if not table.frame.shape[1]:
            raise UnfadingError(f"{table.origin} has no columns. Check the file.")
        written = [str(name).strip() for name in table.frame.columns.tolist()]
        names = list(map(column_name, written))
        names = names if len(set(names)) == len(set(written)) else written
        if twice := [name for name, count in Counter(names).items() if name and count > 1]:
            raise UnfadingError(
                f"{table.origin} has two columns called {quoted(twice[0])}. Rename one."
            )
        is_tidy = names == table.frame.columns.tolist()
        self.frame = table.frame if is_tidy else table.frame.set_axis(names, axis="columns")
        if one_hot and not (reading.label or usual_label(names)):
            self.frame = _with_one_label_column(self.frame, wanted)
        self.table = replace(table, frame=self.frame)
        self.origin, self.names = table.origin, self.frame.columns.tolist()
        self.reading, self.wanted = reading, wanted
        self.is_numbered = are_numbered(names)
        self.row_numbers = [
            name
            for name, cell in zip(names, written, strict=True)
            if ROW_NUMBERS.fullmatch(cell if reading.keep_counters else name)
        ]

    def find(self, setting: str) -> str:
        """The column that a setting gives by its name or its number."""
        return self.given(setting) or find_name(self.origin, self.names, setting)

    def given(self, setting: str) -> str | None:
        """As ``find``, but None if there is no such column."""
        name = matching(self.names, setting)
        place = setting.strip().removeprefix("column ")
        if name is None and place.isdecimal() and 1 <= int(place) <= len(self.names):
            return self.names[int(place) - 1]
        return name

    def _but(self, taken: Set[str | None]) -> list[str]:
        return [name for name in self.names if name not in taken]

    def spoken_for(self) -> set[str]:
        """The columns that are ignored, or that divide recordings or split off the test set."""
        given = (*self.reading.keys, *self.reading.ignore, *(self.reading.recording or ()))
        return {name for setting in given if (name := self.given(setting))}

    def spare(self, taken: Set[str | None]) -> list[str]:
        """The columns that are not ``taken``, and not known to be among the wanted features."""
        rest = self._but({*taken, *(self._wanted_by_name() or ())})
        are_all_wanted = self.wanted and len(self._but(taken)) <= len(self.wanted)
        return [] if are_all_wanted else rest

    def _wanted_by_name(self) -> list[str] | None:
        """The wanted features, unless a header is lacking here or was lacking at first."""
        if not self.wanted:
            return None
        if not are_numbered(self.wanted):
            return (
                None
                if self.is_numbered
                else [find_name(self.origin, self.names, x) for x in self.wanted]
            )
        fits = set(self.wanted) < set(self.names)
        return list(self.wanted) if fits else None

    def certain_label(self) -> str | None:
        """As ``label``, but not a column that is only guessed at because of its whole numbers."""
        name = self.label()
        is_guessed = self.is_numbered and not (self.wanted or self.reading.label)
        if name and is_guessed and not holds_words(self.frame[name], self.table.decimal):
            return None
        return name

    def label(self) -> str | None:
        """The column of labels, if the settings, its name or its cells tell."""
        wanted = self.wanted or ()
        free = self._but(self.spoken_for())
        if wanted and len(free) <= len(wanted) and self.is_numbered:
            return None
        setting = self.reading.label
        if setting and (name := self.given(setting)):
            # A number that was given for the first files may not fit a file with a header.
            if name == matching(self.names, setting) or not wanted or self.is_numbered:
                return name
            return usual_label(free) or (name if len(free) > len(wanted) else None)
        if self.is_numbered:
            told_otherwise = self.reading.labels_from or self.reading.name_pattern or setting
            name = self._guessed_label() if wanted or not told_otherwise else None
            # The label of a series lasts, where a clock or a channel changes from row to row.
            is_restless = name and self.reading.wants_series and changes_often(self.frame[name])
            return None if is_restless else name
        if setting:
            return None
        name = self.table.label or usual_label(self._but({*wanted, *self.spoken_for()}))
        return None if self.may_be_a_coordinate(name) else name

    def may_be_a_coordinate(self, name: str | None) -> bool:
        """Whether it is ``y`` beside ``x``."""
        return name in ("y", "Y") and matching(self.names, "x") is not None

    def like_labels(self) -> list[str]:
        """The columns whose cells could be labels: a few words, or a few whole numbers."""
        taken = self.spoken_for() | set(self.row_numbers)
        if self.wanted:
            taken |= set(self.wanted)
        free = self._but(taken)
        return [name for name in free if _like_labels(self.frame[name], self.table.decimal)]

    def _guessed_label(self) -> str | None:
        if self.wanted:  # A later week may have one class, or a row of each.
            features = self._wanted_by_name() or ()
            rest = self._but({*features, *self.spoken_for()})
            if len(rest) == 1:
                return None if self._verdict(rest[0], None) else rest[0]
        alike = self.like_labels()
        in_words = [name for name in alike if holds_words(self.frame[name], self.table.decimal)]
        varied = [name for name in alike if self.frame[name].nunique() > 1]
        first, last = self.names[0], self.names[-1]
        if in_words == [last] or (self.wanted and len(in_words) == 1):
            return in_words[0]
        # A word first may be who was measured, if a lone column of whole numbers comes last.
        if in_words == [first]:
            return None if varied == [first, last] else first
        ends = [name for name in (first, last) if name in alike]
        if self.wanted and not ends and len(self.names) == len(self.wanted) + 1:
            whole = (x for x in (first, last) if _is_whole(self.frame[x], self.table.decimal))
            ends = [name for name in whole if not self._verdict(name, None)]
        return ends[0] if len(ends) == 1 and (self.wanted or varied == ends) else None

    def no_label(self) -> UnfadingError:
        """The error for a table whose labels were not found."""
        if self.may_be_a_coordinate(name := usual_label(self.names)) and not self.reading.label:
            return UnfadingError(
                f"In {self.origin}, '{name}' may be a coordinate or the labels. "
                "Name the labels' column with --set label=NAME."
            )
        alike = self.like_labels()
        hint = f" It could be {listed_names(alike, 6)}." if alike else ""
        if self.is_numbered:
            return UnfadingError(
                f"{self.origin} has no header, and it is not clear which of its {len(self.names)} "
                f"columns holds the labels.{hint} Give its number with --set label=N, and those of "
                "any others that are no features with --set ignore=N,N."
            )
        lacking = f" It has no {quoted(self.reading.label)}." if self.reading.label else ""
        return UnfadingError(
            f"Cannot tell which of {listed_names(self.names)} holds the labels of {self.origin}."
            f"{lacking}{hint} Name it with --set label=NAME. If a file's name is the label of all "
            "its rows, add --set labels_from=name."
        )

    def features(
        self, not_features: set[str | None], y: NDArray[np.str_] | None, aside: Mapping[str, str]
    ) -> tuple[list[str], list[str]]:
        """The features in order, and a line for each reason that other columns are left out.

        Those set ``aside`` already come with their reasons.
        """
        if named := self._wanted_by_name():
            others: dict[str, list[str]] = {}
            for name in self._but({*named, *not_features, ""}):
                others.setdefault(aside.get(name, "not among the learner's"), []).append(name)
            return named, _left_out(others)

        reasons = dict.fromkeys(self.row_numbers, Verdict.COUNTS.value) | dict(aside)
        reasons |= {self.find(name): "ignored" for name in self.reading.ignore}
        reasons |= {self.find(name): "splits off the test set" for name in self.reading.keys}
        free = self._but({*reasons, *not_features})
        if not self.wanted or len(free) != len(self.wanted):
            reasons |= self._no_features(free, y)
        features = [name for name in free if name not in reasons]
        if self.wanted and len(features) != len(self.wanted):
            raise UnfadingError(
                f"The learner has {len(self.wanted)} features ({listed_names(self.wanted, 6)}), "
                f"but {self.origin} seems to have {len(features)} ({listed_names(features, 6)}). "
                "Give the same columns, or name the others with --set label=N and ignore=N,N."
            )
        grouped: dict[str, list[str]] = defaultdict(list)
        for name, reason in reasons.items():
            grouped[reason] += [name] if name else []
        by_place = (
            ["The columns are matched by their order"]
            if self.wanted and [*self.wanted] != features
            else []
        )
        return features, [*by_place, *_left_out(grouped)]

    def _verdict(self, name: str, runs_on: NDArray[np.bool_] | None) -> Verdict | None:
        column, decimal = self.frame[name], self.table.decimal
        if column.dtype.kind != "M" and not holds_words(column, decimal):
            if self.reading.keep_counters:
                return None
            column = parsed(column, decimal)
        return judge(name, column, np.ones(len(column) - 1, bool) if runs_on is None else runs_on)

    def _divides_rows(self, name: str) -> str | None:
        """Why a column such as ``subject`` or ``kfold`` is no feature."""
        if self.reading.keep_counters or not (names_a_subject(name) or names_a_fold(name)):
            return None
        column, decimal = self.frame[name], self.table.decimal
        if not (holds_words(column, decimal) or _is_whole(column, decimal)):
            return None
        return "numbers the folds" if names_a_fold(name) else "says who was measured"

    def _no_features(self, names: list[str], y: NDArray[np.str_] | None) -> dict[str, str]:
        runs_on = ~self.table.file_ends() & (y is None or y[1:] == y[:-1])
        reasons = {name: why for name in names if (why := self._divides_rows(name))}
        verdicts = {name: self._verdict(name, runs_on) for name in names if name not in reasons}
        reasons |= {name: each.value for name, each in verdicts.items() if each in _SURE and each}
        if doubtful := [name for name, each in verdicts.items() if each is Verdict.DOUBTFUL]:
            with_it, without = (
                f"--set ignore='{','.join([*self.reading.ignore, *more])}'"
                for more in (doubtful[:1], reasons)
            )
            raise UnfadingError(
                f"In {self.origin}, {quoted(doubtful[0])} runs in order, as a counter or a clock "
                f"does. If it is one, add {with_it}. If it is a feature, add "
                f"--set keep_counters=true{f' {without}' if reasons else ''}."
            )
        of_labels = _CODES.union(() if self.is_numbered else words(self.label() or "")) - {"y"}
        for name in names:
            column = self.frame[name]
            may_repeat = speaks_of_labels(name) or of_labels.intersection(words(name))
            if (
                may_repeat
                and not self.reading.keep_counters
                and y is not None
                and same_division(column.to_numpy(), y)
            ):
                reasons[name] = "repeats the labels"
            elif _is_a_remark(name, column, self.table.decimal):
                reasons.setdefault(name, "is a remark")
        return reasons


def _with_one_label_column(frame: pandas.DataFrame, wanted: Columns) -> pandas.DataFrame:
    """In place of one-hot columns such as ``label_cat`` and ``label_dog``."""
    found = {x: match[1] for x in frame.columns.tolist() if (match := _ONE_HOT.fullmatch(x))}
    if len(found) < 2 or found.keys() & set(wanted or ()):
        return frame
    flags = frame[list(found)].rename(columns=found)
    if not flags.isin((0, 1)).all(axis=None) or (flags.sum(axis="columns") != 1).any():
        return frame
    return frame.drop(columns=list(found)).assign(label=flags.idxmax(axis="columns"))


def _is_a_remark(name: str, column: pandas.Series, decimal: str) -> bool:
    return name.casefold() in _REMARKS and (not column.count() or holds_words(column, decimal))


def _left_out(groups: dict[str, list[str]]) -> list[str]:
    return [f"Left out: {listed_names(each, 6)} ({why})" for why, each in groups.items() if each]


def _is_whole(column: pandas.Series, decimal: str) -> bool:
    return bool((parsed(column.iloc[:1000], decimal).astype(float) % 1 == 0).all())


def _like_labels(column: pandas.Series, decimal: str) -> bool:
    rows = len(column)
    if holds_words(column, decimal):
        is_time = judge("", column, np.zeros(0, bool)) is not None
        return not is_time and (rows < ENOUGH_ROWS or 2 * column.nunique() <= rows)
    return _is_whole(column, decimal) and column.nunique() <= min(2 * rows**0.5, max(rows - 1, 1))

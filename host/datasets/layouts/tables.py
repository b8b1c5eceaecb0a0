"""Makes samples of a table's rows, or the steps of series."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..formats.table import Table
from ..labels import same_division
from ..names import LABEL_NAMES, Part, matching, other_words, part_named, tested_part
from ..raw_data import RawData, check_size
from ..wording import listed_names, quoted
from .cells import holds_words, numbers, texts
from .columns import Columns, Header
from .counters import Verdict
from .recordings import find_recordings

if TYPE_CHECKING:
    import pandas

#: Not ``is_valid``, which may say whether a reading is sound.
_FLAG = re.compile(r"is_(train|training|val|validation|test)", re.IGNORECASE)


def from_table(
    table: Table,
    reading: Reading,
    wanted: Columns,
    labelled: bool,
    y: NDArray[np.str_] | None = None,
) -> RawData:
    """``y`` are labels from outside the table. Unless ``labelled``, there may be none at all."""
    header = Header(table, reading, wanted)
    origin = table.origin
    if header.frame.empty:
        raise UnfadingError(f"{origin} has no rows. Check the file.")
    label = header.label() if labelled else header.certain_label()
    if y is not None and label and (header.is_numbered or _is_a_feature(header, table, label, y)):
        header, label = Header(table, reading, wanted, one_hot=False), None
    frame = header.frame
    if y is None and label is None and labelled:
        raise header.no_label()
    for place in {0, header.names.index(label) if label else 0}:
        _refuse_total(origin, frame.iloc[:, place])
    notes = list(table.notes)
    unlabelled = np.zeros(len(frame), bool)
    if y is None and label is not None and (labelled or frame[label].notna().all()):
        cells = frame[label]
        if reading.wants_series and 0 < cells.count() < len(cells):  # As between two gestures.
            unlabelled, cells = cells.isna().to_numpy(), cells.ffill().bfill()
            notes.append(f"Passed over: {unlabelled.sum():,} rows (no label)")
        y = texts(origin, cells)
        _refuse_doubtful_header(table, y)
        notes.append(f"Labels: {label if header.is_numbered else f'the column {quoted(label)}'}")

    split = split_column(header.table, {label, *(wanted or ()), *header.spoken_for()})
    recordings = find_recordings(header, y, {label, split})
    features, left_out = header.features({label, split}, y, recordings.aside if recordings else {})
    if not features:
        raise UnfadingError(
            f"{origin} has no features. If it lists images, give --data the folder with both."
        )
    check_size(origin, 8 * len(frame) * len(features))
    x = np.empty((len(frame), len(features)))
    for place, name in enumerate(features):
        x[:, place] = numbers(origin, frame[name], table.decimal)
    keys = texts(origin, frame[header.find(reading.keys[0])]) if reading.keys else None
    data = RawData(origin, x, y, keys=keys, columns=tuple(wanted or features))
    if split and not reading.keys:
        parts = row_parts(frame[split])
        if tested := tested_part(set(parts)):
            data = replace(data, is_test=(parts == tested).to_numpy(bool))
        notes.append(f"The column {quoted(split)} says which rows are for testing")
    if recordings:
        data = recordings.steps_of(data, unlabelled)
    elif not wanted and any(Verdict.TIME.value in line for line in left_out):
        notes.append("Each row is a sample (for series, set window=N or series=true)")
    return data.noting(*notes, *left_out)


def _is_a_feature(header: Header, table: Table, label: str, y: NDArray[np.str_]) -> bool:
    """Beside labels from elsewhere, ``category_id`` or ``class_1`` and ``class_2`` may be one."""
    is_plain = label.casefold() in LABEL_NAMES and matching(map(str, table.frame.columns), label)
    return not (header.reading.label or is_plain or same_division(header.frame[label].tolist(), y))


def split_column(table: Table, taken: set[str | None]) -> str | None:
    """The column that says nothing but ``train``, ``val`` and ``test``, or flags one of them."""
    parts = {Part.TRAINING, Part.VALIDATION, Part.TEST}
    for name, column in table.frame.items():
        if name in taken:
            continue
        if _FLAG.fullmatch(str(name)) and set(column.unique()) == {0, 1}:
            return str(name)
        if column.dtype.kind == "O" and holds_words(column, table.decimal):
            if not part_named(str(column.iloc[0])):
                continue
            cells = list(map(str, column.unique()[:7]))
            others = {word for cell in cells for word in other_words(cell)} - {"public", "private"}
            if Part.TRAINING in set(map(part_named, cells)) <= parts and not others:
                return str(name)
    return None


def row_parts(column: pandas.Series) -> pandas.Series:
    """The part of each row, from the column that ``split_column`` found."""
    if column.dtype.kind == "O" and isinstance(column.iloc[0], str):
        return column.map({cell: part_named(cell) for cell in column.unique()})
    flagged = part_named(str(column.name))
    others = Part.TEST if flagged is Part.TRAINING else Part.TRAINING
    return column.astype(bool).map({True: flagged, False: others})


def stacked(origin: str, tables: Sequence[Table], reading: Reading) -> Table:
    """One table of the rows of several that have the same columns."""
    import pandas

    if len(tables) == 1:
        return tables[0]
    headers = [Header(table, reading, None) for table in tables]
    names = [name for name in headers[0].names if name]
    frames = []
    for header in headers:
        found = [matching(header.names, name) for name in names]
        if None in found or len(names) != sum(map(bool, header.names)):
            raise UnfadingError(
                f"{header.origin} has the columns {listed_names(header.names, 6)}, but "
                f"{tables[0].origin} has {listed_names(names, 6)}. Give --data files that belong "
                "together, or pass over some with --set exclude=NAME,NAME."
            )
        frame = header.frame
        frames.append(frame if header.names == names else frame[found].set_axis(names, axis=1))
    frame = pandas.concat(frames, keys=[table.origin for table in tables], names=["file"])
    notes = tuple(note for table in tables for note in table.notes)
    return replace(tables[0], origin=origin, frame=frame, notes=notes)


def _refuse_total(origin: str, column: pandas.Series) -> None:
    last = column.iloc[-1]
    if str(last).strip().lower() in ("total", "sum") and (column == last).sum() == 1:
        raise UnfadingError(f"The last row of {origin} is a total, not a sample. Remove it.")


def _refuse_doubtful_header(table: Table, y: NDArray[np.str_]) -> None:
    if table.guessed_no_header and y[0] not in y[1:] and len(y) >= 5 * len(np.unique(y)):
        raise UnfadingError(
            f"Only the first row of {table.origin} has the label {quoted(y[0])}. If that row names "
            "the columns, add --set header=true. If it is a sample, add --set header=false."
        )

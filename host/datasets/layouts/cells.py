"""A table's column as numbers or as text, with a message that names any cell that is neither."""

import re
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..labels import as_text
from ..wording import quoted

if TYPE_CHECKING:
    import pandas


def parsed(column: pandas.Series, decimal: str) -> pandas.Series:
    """The column's numbers, with NaN for each cell that is none."""
    import pandas

    if column.dtype.kind in "buif":
        return column
    # Swapping the marks leaves the wrong one as a comma, which is then refused.
    marks = str.maketrans(",.\N{MINUS SIGN}", ".,-" if decimal == "," else ",.-")
    return pandas.to_numeric(column.astype(str).str.translate(marks).str.strip(), "coerce")


def holds_words(column: pandas.Series, decimal: str) -> bool:
    """Whether most of its first cells are something other than numbers."""
    if column.dtype.kind in "buif":
        return column.dtype.kind == "b"
    some = column.iloc[:200].dropna()
    return bool(2 * parsed(some, decimal).isna().sum() > len(some))


def changes_often(column: pandas.Series) -> bool:
    """Whether most of its cells differ from the one above."""
    return bool(2 * np.count_nonzero(np.diff(column.factorize()[0])) > len(column))


def numbers(origin: str, column: pandas.Series, decimal: str) -> NDArray[np.float64]:
    """Every cell must be a finite number."""
    values = parsed(column, decimal).to_numpy(np.float64, na_value=np.nan)
    if not (finite := np.isfinite(values)).all():
        row = int(np.argmin(finite))
        found = "empty" if column.isna().iloc[row] else f"{quoted(column.iloc[row])}, not a number"
        remedy = "Correct or remove the row, or leave the column out: "
        remedy += f"--set ignore={quoted(column.name)}"
        if re.search(r"\d[,.]\d", found):
            remedy = f"Remove any units and thousands marks; the decimal mark is set to '{decimal}'"
            remedy += " (--set decimal=...)"
        raise UnfadingError(f"{_cell(origin, column, row)} is {found}. {remedy}.")
    return values


def texts(origin: str, column: pandas.Series) -> NDArray[np.str_]:
    """No cell may be empty."""
    which, distinct = column.factorize()
    names = as_text(origin, np.array([*map(str, distinct), ""], object))  # -1 is an empty cell.
    if (empty := (names == "")[which]).any():
        row = int(np.argmax(empty))
        raise UnfadingError(f"{_cell(origin, column, row)} is empty. Fill it or remove the row.")
    return names[which]


def _cell(origin: str, column: pandas.Series, row: int) -> str:
    place = column.index[row]
    if column.index.nlevels > 1:  # Several files' rows.
        origin, place = place
    return f"In {origin}, {quoted(column.name)} in {column.index.names[-1] or 'row'} {place}"

"""Finds a table's header, if it has one, among the titles and notes in its first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from ..names import column_name, speaks_of_labels
from .images import IMAGE_SUFFIXES

NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_NO_NUMBER = re.compile(r"|\?|na|n/a|nan|null|[-+]?inf", re.IGNORECASE)

type Row = Sequence[str]


@dataclass(frozen=True)
class Start:
    """Where a table begins. Rows count from 0."""

    #: The row that names the columns.
    header: int | None
    #: The row from which on there are only samples.
    samples: int


def find_start(rows: Sequence[Row], has_header: bool | None, expected: Sequence[str]) -> Start:
    """``expected`` are names that a header would hold. Some row must not be empty."""
    filled = [len(row) - row.count("") for row in rows]
    widths = list(map(width, rows))
    usual, last = (Counter(filter(None, x[::-1])).most_common(1)[0][0] for x in (filled, widths))
    # Titles and notes fill fewer cells. A header may leave those above an index empty.
    enough = max(usual - 1, min(usual, 2))
    full = [n for n, count in enumerate(filled) if count >= enough or widths[n] == last]
    cells = _Cells([rows[number] for number in full], expected)
    first = next((n for n in range(len(full)) if cells.is_a_sample(n)), None)
    if has_header is False or (first == 0 and not has_header):
        return Start(None, full[first or 0])

    above = range(first or 1) if cells.numeric else range(1)
    header = max(
        above, key=lambda n: (filled[full[n]] >= enough and cells.names_columns(n), filled[full[n]])
    )
    below = full[header] + 1
    has_units = first and below < full[first] and cells.are_units(rows[below])
    return Start(full[header], below + bool(has_units))


def width(row: Row) -> int:
    """How many cells it has, but for empty ones at its end."""
    count = len(row)
    while count and not row[count - 1]:
        count -= 1
    return count


class _Cells:
    """The rows that are wide enough to belong to the table."""

    def __init__(self, rows: Sequence[Row], expected: Sequence[str]) -> None:
        self.rows = rows
        self.expected = {column_name(name).casefold() for name in expected}
        later = rows[len(rows) // 2 :]
        columns = zip_longest(*later, fillvalue="")
        numbers = (len(list(filter(NUMBER.fullmatch, column))) for column in columns)
        #: The columns that hold numbers.
        self.numeric = {place for place, count in enumerate(numbers) if 2 * count > len(later)}

    def is_a_sample(self, number: int) -> bool:
        row = self.rows[number]
        if any(cell.lower().endswith(IMAGE_SUFFIXES) for cell in row):
            return True
        if not self.numeric:
            return self.recurs(row) and not self.names_columns(number)
        cells = [cell for place, cell in enumerate(row) if place in self.numeric]
        numbers = [cell for cell in cells if not _NO_NUMBER.fullmatch(cell)]
        if not numbers or not all(map(NUMBER.fullmatch, numbers)):
            return False
        if len(self.expected) > 1 and self.expected <= set(row):
            return False
        if self.recurs(row):
            return True
        # A header may be of numbers: wavelengths, or what pandas calls columns that have no names.
        counts_from_0 = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
        counts_from_1 = len(numbers) > 3 and numbers == [str(n + 1) for n in range(len(numbers))]
        return not (number == 0 and (counts_from_0 or counts_from_1)) and not (
            self.names_columns(number)
        )

    def names_columns(self, number: int) -> bool:
        names = (column_name(x) for x in self.rows[number] if not NUMBER.fullmatch(x))
        return any(speaks_of_labels(name) or name.casefold() in self.expected for name in names)

    def are_units(self, row: Row) -> bool:
        words = [x for place, x in enumerate(row) if place in self.numeric and x]
        return not (any(map(NUMBER.fullmatch, row)) or self.recurs(row)) and not all(
            map(_NO_NUMBER.fullmatch, words)
        )

    def recurs(self, row: Row) -> bool:
        """Whether one of the row's words stands again in its column, as a label does."""
        others = [other for other in self.rows if other is not row]
        return any(
            cell and place not in self.numeric and any(cell in x[place : place + 1] for x in others)
            for place, cell in enumerate(row)
        )

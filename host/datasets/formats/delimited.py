"""Tables in text files, divided by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TextIO

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..names import matching, speaks_of_labels, usual_label
from ..wording import passed_over, quoted, shortened
from .archives import File
from .arff import read_arff
from .headers import NUMBER, Row, find_start, width
from .images import IMAGE_SUFFIXES
from .table import Table, numbered_columns

_DELIMITERS = "\t;|,"
_SPACES = " "
_FIRST_LINES = 100
#: What Arduino's serial monitor puts before each line.
_TIME_RECEIVED = re.compile(r"(?m)^(\d\d:\d\d:\d\d[.:]\d{3} -> ?)+")
_NAMED_VALUES = re.compile(r"(?:\w[\w ]*+[:=] ?-?[\d.]++[,;\s]++){2}")


def read_delimited(file: File, reading: Reading, expected: Sequence[str] = ()) -> Table:
    """``expected`` are names that its header would hold."""
    with file.text(reading.encoding) as text:
        start = text.read(4096)
        if start.count("\0") > len(start) // 4:
            raise file.wrong_encoding(reading.encoding)
        if start.lstrip().startswith("<"):
            raise UnfadingError(f"{file} is a web page, not a table. Download the file itself.")
        if start.lstrip().lower().startswith("@relation"):  # KEEL calls such files .dat.
            return read_arff(file, reading)
        text.seek(0)
        if _TIME_RECEIVED.search(start):
            text = io.StringIO(_TIME_RECEIVED.sub("", text.read()))
        return parse_table(str(file), text, reading, expected)


def parse_table(
    origin: str, text: TextIO, reading: Reading, expected: Sequence[str], delimiter: str = ""
) -> Table:
    """Read a table from the start of ``text``. By default its lines decide the delimiter."""
    import pandas

    try:
        with warnings.catch_warnings(action="error", category=pandas.errors.ParserWarning):
            return _parse(origin, text, reading, expected, delimiter)
    except UnicodeError:
        raise
    except (ValueError, csv.Error) as error:
        raise UnfadingError(
            f"{origin} is not a table ({shortened(str(error).strip(), 120)}). "
            "Give every row the header's columns."
        ) from error
    except pandas.errors.ParserWarning as error:
        raise UnfadingError(
            f"Rows of {origin} are longer than its header. Name every column, or remove the first "
            "line if it was cut short."
        ) from error


def _parse(
    origin: str, text: TextIO, reading: Reading, expected: Sequence[str], delimiter: str
) -> Table:
    import pandas

    lines = list(islice(text, _FIRST_LINES))
    if 2 * sum(bool(_NAMED_VALUES.match(line)) for line in lines) > len(lines):
        raise UnfadingError(
            f"{origin} has a name before each value, as in 'x:1.5'. Write the names once, as a "
            "header, and only the values below it."
        )
    delimiter = delimiter or _delimiter(lines)
    text.seek(0)
    if delimiter != ";" and 2 * sum(x.rstrip().endswith(";") for x in lines) > len(lines):
        text = io.StringIO(re.sub(r"(?m)[;,]*;[ \t]*$", "", text.read()))  # It ends each record.
        return _parse(origin, text, reading, expected, delimiter)
    rows = _split(lines, delimiter)
    if not any(map(any, rows)):
        raise UnfadingError(f"{origin} is empty. Check the file.")

    named = [name for name in (reading.label, *reading.keys) if name]
    start = find_start(rows, reading.header, [*expected] or named)
    samples = [row for row in rows[start.samples :] if any(row)]
    if start.header is None:
        names = numbered_columns(len(samples[0]))
    else:
        names = list(rows[start.header])
        names = ["", *names][: len(samples[0])] if _has_row_names(names, samples) else names
    decimal = reading.decimal or _decimal_mark(origin, delimiter, samples)
    as_text = {matching(names, name) for name in named} | {
        None if reading.label else usual_label(names)
    }

    for _ in range(start.samples):
        text.readline()
    frame = pandas.read_csv(
        text,
        sep=r"\s+" if delimiter == _SPACES else delimiter,
        decimal=decimal,
        header=None,
        names=range(len(names)),
        index_col=False,
        dtype={place: str for place, name in enumerate(names) if name in as_text} or None,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    first = start.samples + 1
    frame.columns, frame.index = names, pandas.RangeIndex(first, first + len(frame), name="line")
    leading = frame.iloc[:, 0]  # It nearly always shows that the slower checks are needless.
    frame = frame.dropna(how="all") if leading.hasnans else frame
    if leading.dtype.kind == "O" and len(frame) and all(x.kind == "O" for x in frame.dtypes):
        frame = frame[(frame != names).any(axis="columns")]  # Joined logs repeat their header.
    skipped = (n for n in range(start.samples) if n != start.header and any(rows[n]))
    notes = tuple(passed_over([f"line {n + 1}" for n in skipped], "neither header nor sample"))
    if start.header is None:  # A delimiter at the end of each line makes no column.
        frame = frame.iloc[:, :-1] if frame.iloc[:, -1].isna().all() else frame
    guessed = start.header is None and reading.header is None
    return Table(origin, frame, decimal, guessed_no_header=guessed, notes=notes)


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == _SPACES:
        lines = [line.replace("\t", " ").strip().removeprefix("# ") for line in lines]
    # Line by line where there are quotation marks, as one that is left open would join the rest.
    lots = [[line] for line in lines] if '"' in "".join(lines) else [lines]
    rows = (row for x in lots for row in csv.reader(x, delimiter=delimiter, skipinitialspace=True))
    return [list(map(str.strip, row)) for row in rows]


def _delimiter(lines: list[str]) -> str:
    """That which divides the most lines into the same number of cells."""

    def evenness(rows: list[list[str]]) -> int:
        widths = Counter(len(row) for row in rows if sum(map(bool, row)) > 1)
        return max(widths.values(), default=0)

    def is_data(cell: str) -> bool:
        return bool(NUMBER.fullmatch(cell)) or cell.lower().endswith(IMAGE_SUFFIXES)

    text = "".join(lines)
    if [x for x in _DELIMITERS + _SPACES if x in text] == [","]:
        return ","
    scores = {x: evenness(_split(lines, x)) if x in text else 0 for x in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    # Spaces also divide the words of titles and labels, so they must do far better.
    spaced = evenness([row for row in _split(lines, _SPACES) if any(map(is_data, row))])
    # But where tabs line the columns up, two may stand for one.
    is_spaced = spaced > (1 if best == "\t" else 2) * scores[best]
    return _SPACES if is_spaced else best if scores[best] else ","


def _has_row_names(header: Row, samples: Sequence[Row]) -> bool:
    """Whether each row starts with a name that has no cell in the header, as R writes them."""
    named = width(header)
    if len(samples) < 3 or set(map(width, samples)) != {named + 1}:
        return False
    # A spreadsheet pads the header, which then may as well end in a column that has no name.
    if header[named:] and not (
        speaks_of_labels(header[named - 1]) and _are_measured([row[named - 1] for row in samples])
    ):
        return False
    names = {row[0] for row in samples}
    return len(names) == len(samples) and not _are_measured(names)


def _are_measured(cells: Iterable[str]) -> bool:
    return any(re.search(r"[.,]\d*[1-9]", cell) and NUMBER.fullmatch(cell) for cell in cells)


def _decimal_mark(origin: str, delimiter: str, samples: Sequence[Row]) -> str:
    """Spreadsheets write semicolons where the decimal mark is a comma, but so do other programs."""
    if delimiter != ";" and not any("," in "".join(row) for row in samples):
        return "."
    cells = [cell.lstrip("+-") for row in samples for cell in row]
    commas = [cell for cell in cells if re.fullmatch(r"\d+,\d+([eE][-+]?\d+)?", cell)]
    dotted = [cell for cell in cells if re.fullmatch(r"\d+\.\d+", cell)]
    if delimiter != ";":
        are_thousands = all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell) for cell in commas)
        in_most_rows = 2 * len(commas) > len(samples)
        return "," if in_most_rows and not dotted and not are_thousands else "."
    if commas:
        return ","
    if dotted and all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted):
        raise UnfadingError(
            f"In {origin}, the point in {quoted(dotted[0])} may mark decimals or thousands. "
            "If decimals, add --set decimal=. and otherwise remove the points."
        )
    return "."

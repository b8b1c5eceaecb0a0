"""Which reader a file goes to, by its suffix. A new format is one more line here."""

from collections.abc import Callable, Sequence

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from .archives import File
from .arff import read_arff
from .arrays import Arrays
from .delimited import read_delimited
from .matlab import read_matlab
from .numpy_files import read_numpy
from .parquet import read_parquet
from .records import read_json
from .spreadsheets import read_workbook
from .table import Table
from .ts import read_ts

#: What a file holds. A workbook holds a table for each sheet, by the sheet's name.
type Content = Table | Arrays | dict[str, Table]
#: Takes a file, the settings, and the names that a header would hold.
type _Reader = Callable[[File, Reading, Sequence[str]], Content]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: Of files with one name and several of these suffixes, the first is read.
_READERS: dict[str, _Reader] = {
    ".ts": lambda file, reading, _: read_ts(file, reading),
    ".csv .tsv .tab .data .train .test .tra .tes .trn .tst .dat .txt .log": read_delimited,
    ".npz .npy": lambda file, *_: Arrays(str(file), read_numpy(file)),
    ".parquet .pq .feather": lambda file, *_: read_parquet(file),
    " ".join(WORKBOOK_SUFFIXES): read_workbook,
    ".arff": lambda file, reading, _: read_arff(file, reading),
    ".mat": lambda file, *_: Arrays(str(file), read_matlab(file), by_column=True),
    ".jsonl .ndjson .json": lambda file, reading, _: read_json(file, reading),
}
#: The reader for each suffix of a table or of arrays.
READERS = {suffix: reader for suffixes, reader in _READERS.items() for suffix in suffixes.split()}

_AS_ARRAYS = "Save the samples in an .npz file, as x and y."
_UNREAD = {
    ".wav .flac": f"is a sound file, which cannot be read. {_AS_ARRAYS}",
    ".pkl .pickle .p .pt .pth .joblib": f"is pickled, so loading it could run code. {_AS_ARRAYS}",
    ".h5 .hdf5": f"is in HDF5, which cannot be read. {_AS_ARRAYS}",
    ".7z .rar": "is an archive of a kind that cannot be read. Unpack it first.",
}
#: For the suffixes of data that has no reader, why not.
UNREAD = {suffix: why for suffixes, why in _UNREAD.items() for suffix in suffixes.split()}


def read_content(file: File, reading: Reading, expected: Sequence[str] = ()) -> Content:
    """``expected`` are names that a table's header would hold."""
    if file.suffix in READERS:
        return READERS[file.suffix](file, reading, expected)
    unknown = (
        "is of no known kind. Give a table (.csv, .xlsx, .parquet, .jsonl, .arff), arrays (.npz, "
        ".mat, IDX), series (.ts) or images, alone or in a folder or a .zip or .tar archive."
    )
    raise UnfadingError(f"{file} {UNREAD.get(file.suffix, unknown)}")

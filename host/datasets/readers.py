"""The one way in for a user's data, whatever its form."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from unfading.rtl.errors import UnfadingError

from ..settings.reading import Reading
from .formats import idx
from .formats.archives import ARCHIVE_SUFFIXES, File
from .formats.arrays import Arrays, as_labels, from_arrays
from .formats.images import IMAGE_SUFFIXES, decode_images
from .formats.kinds import READERS
from .formats.table import from_frame
from .layouts.collections import read_collection
from .layouts.columns import Columns
from .layouts.named_arrays import from_named
from .layouts.sample_files import read_sample_files
from .layouts.sources import label_files_beside
from .layouts.tables import from_table
from .raw_data import RawData
from .series import Learned, as_samples
from .wording import without_controls

#: A path, an array, a data frame, a pair ``(x, y)``, or arrays by name as in an ``.npz`` file.
Data = Any


def read_data(
    source: Data,
    y: ArrayLike | None = None,
    *,
    reading: Reading,
    columns: Columns = None,
    learned: Learned | None = None,
    labelled: bool = True,
) -> RawData:
    """``columns`` are the features wanted of a table, and series are made like any ``learned``.

    Unless ``labelled``, labels may be absent.
    """
    if isinstance(source, tuple) and len(source) == 2 and y is None and labelled:
        source, y = source
    if isinstance(source, RawData) and y is None:
        return source
    is_frame = "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)
    if is_frame:
        table = from_frame(source)
        y = None if y is None else as_labels(table.origin, y, len(source))
        data = from_table(table, reading, columns, labelled and y is None, y)
    else:
        data = _read(source, reading, columns, labelled and y is None)
    if y is not None and not is_frame:
        data = replace(data, y=as_labels(data.origin, y, len(data.x)), as_written=None)
    data = replace(data, exact_labels=reading.exact_labels).spelt_like(())
    return data if isinstance(source, RawData) else as_samples(data, reading, learned, labelled)


def _read(source: Data, reading: Reading, columns: Columns, labelled: bool) -> RawData:
    if isinstance(source, RawData):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        try:
            return _read_path(path, reading, columns, labelled)
        except OSError as error:
            name = without_controls(str(error.filename or path))
            raise UnfadingError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    if isinstance(source, Mapping):
        return from_named(Arrays("the data", source), reading, labelled)
    return from_arrays("the data", source, None, reading.channels)


def _read_path(path: Path, reading: Reading, columns: Columns, labelled: bool) -> RawData:
    path.stat()  # So that a missing path is called missing, whatever its name.
    if path.is_dir() or path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return read_collection(path, reading, columns, labelled)
    file = File.at(path)
    if idx.is_idx(path.name):
        start = re.sub(r"images[-.]idx\d-ubyte.*", "labels", path.name)
        beside = sorted(idx.idx_files_in(path.parent), key=lambda x: x.name.endswith(".gz"))
        labels = next((x for x in beside if x.name.startswith(start) and x.name != path.name), None)
        return idx.read_idx_images(file, labels, reading, labelled)
    if file.suffix in IMAGE_SUFFIXES:
        data = decode_images(path, [file], reading)
        if labelled:
            raise UnfadingError(f"{file} is one image, with no label. Give a folder of classes.")
        return data
    beside = label_files_beside(file) if labelled and file.suffix in READERS else []
    return read_sample_files(str(file), [file, *beside], reading, columns, labelled)

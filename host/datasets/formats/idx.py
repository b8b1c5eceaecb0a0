"""The IDX file format, in which MNIST and its relatives are published.

A file is two zero bytes, the element type, the number of dimensions, the size of each dimension
as a big-endian 32-bit integer, and then the elements.
"""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..raw_data import RawData, joined
from .archives import File
from .arrays import from_arrays

MAX_BYTES = 1 << 30  # MNIST's largest file holds 47 MB.

_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTE = 0x08
_NAME = re.compile(r".*[-.]idx\d-ubyte(\.gz)?", re.IGNORECASE)
_ROLE = re.compile(r"(.*?)(train|t10k|test|)-?(images|labels)[-.]idx\d-ubyte(\.gz)?")

#: The files of one set, by whether they are for testing and by ``images`` or ``labels``.
type IdxSet = dict[tuple[bool, str], File]


def is_idx(name: str) -> bool:
    """Whether a file is named as IDX files are."""
    return "-ubyte" in name.lower() and bool(_NAME.fullmatch(name))


def idx_sets(files: Iterable[File]) -> dict[str, IdxSet]:
    """The sets among the files, by what their paths start with."""
    sets: dict[str, IdxSet] = {}
    # The later one wins, and a plain file is quicker to read.
    for file in sorted(files, key=lambda file: not file.name.endswith(".gz")):
        if role := _ROLE.fullmatch(file.name):
            sets.setdefault(role[1], {})[role[2] in ("t10k", "test"), role[3]] = file
    return sets


def idx_files_in(folder: Path) -> list[File]:
    """Those directly in a folder, if there is one."""
    return [File.at(path) for path in folder.glob("*-ubyte*") if path.is_file()]


def read_idx_set(files: IdxSet, reading: Reading, labelled: bool = True) -> RawData:
    """Its training images and then its test images. Either may be absent, but not both."""
    parts = read_idx_parts(files, reading, labelled)
    return parts[0] if len(parts) == 1 else joined(parts, [False, True])


def read_idx_parts(files: IdxSet, reading: Reading, labelled: bool = True) -> list[RawData]:
    """The same, without the copy that joins them."""
    tested = sorted(is_test for is_test, role in files if role == "images")
    parts = [
        read_idx_images(files[is_test, "images"], files.get((is_test, "labels")), reading, labelled)
        for is_test in tested
    ]
    if (pixels := [part.x[0].size for part in parts])[0] != pixels[-1]:
        raise UnfadingError(
            f"The images in {parts[0].origin} have {pixels[0]} pixels but the test images have "
            f"{pixels[1]}. Give --data a folder whose files belong together."
        )
    return parts


def read_idx_images(file: File, labels: File | None, reading: Reading, labelled: bool) -> RawData:
    """One file of images, upright, with the labels in another."""
    if labels is None and labelled:
        wanted = re.sub(r"images[-.]idx\d-ubyte.*", "labels", Path(file.name).name)
        raise UnfadingError(f"{file} has no labels. Put {wanted}-idx1-ubyte[.gz] beside it.")
    x, y = read_idx(file), None if labels is None else read_idx(labels, dimensions=1)
    if y is not None and len(x) != len(y):
        raise UnfadingError(
            f"{file} has {len(x):,} images but {labels} has {len(y):,} labels. "
            "Give --data a folder whose files belong together."
        )
    data = from_arrays(str(file), x[..., None] if x.ndim == 3 else x, y, reading.channels)
    is_emnist = Path(file.name).name.lower().startswith("emnist")
    if x.ndim == 3 and (is_emnist if reading.transposed is None else reading.transposed):
        data = replace(data, x=np.ascontiguousarray(data.x.swapaxes(1, 2)))
        return data.noting("The images were stored transposed, and are turned upright")
    return data


def read_idx(file: File, dimensions: int | None = None) -> NDArray[np.uint8]:
    """Read an array of unsigned bytes from a plain or gzipped file, checking ``dimensions``."""
    try:
        with file.open() as stream:
            # The name is no guide: browsers unpack a download and leave it called ".gz".
            gzipped = stream.read(2) == _GZIP_MAGIC
            stream.seek(0)
            return _parse(cast(IO[bytes], gzip.open(stream)) if gzipped else stream, dimensions)
    except EOFError:
        problem = "is truncated"
    except gzip.BadGzipFile, zlib.error:
        problem = "is a damaged gzip archive"
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except ValueError as error:
        problem = str(error)
    raise UnfadingError(f"{file} {problem}. Replace it, or give --data another folder.")


def _parse(stream: IO[bytes], dimensions: int | None) -> NDArray[np.uint8]:
    magic = _read_exactly(stream, 4)
    if magic.lstrip().startswith(b"<"):
        raise ValueError("is a web page, not an IDX file")
    dimensions = dimensions or min(max(magic[3], 1), 4)
    if magic != bytes([0, 0, _UNSIGNED_BYTE, dimensions]):
        raise ValueError(f"is not a {dimensions}-dimensional IDX file of bytes")

    shape = struct.unpack(f">{dimensions}I", _read_exactly(stream, 4 * dimensions))
    size = math.prod(shape)
    if size == 0:
        raise ValueError("holds no samples")
    if size > MAX_BYTES:
        raise ValueError(f"claims {size:,} bytes, over the limit of {MAX_BYTES >> 30} GiB")

    elements = _read_exactly(stream, size)
    if stream.read(1):  # Reaching the end also makes gzip check its CRC.
        raise ValueError("is longer than its header says")
    return np.frombuffer(elements, dtype=np.uint8).reshape(shape)


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    content = stream.read(size)
    if len(content) < size:
        raise EOFError
    return content

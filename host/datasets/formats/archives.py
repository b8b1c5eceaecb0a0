"""The files in a folder, a tar archive or a zip archive, read alike. Nothing is extracted."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Self, TextIO

from unfading.rtl.errors import UnfadingError

from ..raw_data import check_size
from ..wording import without_controls

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
#: What the standard library raises on a damaged, encrypted or unreadable archive.
ARCHIVE_ERRORS = (
    *(OSError, EOFError, RuntimeError, ValueError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
#: Left by operating systems, and by Excel beside a workbook that is open.
_HIDDEN = (".", "__MACOSX", "~$")

#: A member's name, its size, and a way to read it.
type _Member = tuple[str, int, Callable[[], bytes]]


@dataclass(frozen=True, eq=False)
class File:
    """A file on disk or in an archive."""

    #: The folder or archive that the user gave, or the folder of the file that they gave.
    root: Path
    #: Its path from there, with forward slashes.
    name: str
    #: What it holds, if it is in an archive.
    content: bytes | None = None

    @classmethod
    def at(cls, path: Path) -> Self:
        """The file on disk."""
        return cls(path.parent, path.name)

    def __str__(self) -> str:
        return without_controls(str(self.root / self.name))

    @cached_property
    def suffix(self) -> str:
        """That which tells its kind: ``.csv`` for ``a.CSV.gz``."""
        return suffix_of(self.name)

    @cached_property
    def size(self) -> int:
        """In bytes, as it is stored."""
        return (self.root / self.name).stat().st_size if self.content is None else len(self.content)

    def open(self) -> IO[bytes]:
        """Its bytes, as they are stored."""
        if self.content is None:
            return (self.root / self.name).open("rb")
        return io.BytesIO(self.content)

    def read(self) -> bytes:
        """All of its bytes."""
        return (self.root / self.name).read_bytes() if self.content is None else self.content

    @contextmanager
    def text(self, encoding: str | None) -> Iterator[TextIO]:
        """Its text, decompressed if its name says so."""
        check_size(self, self.size)
        decompress = _DECOMPRESSORS.get(Path(self.name).suffix.lower())
        with self.open() as stream:
            try:
                unpacked = decompress(stream) if decompress else stream
                yield io.TextIOWrapper(unpacked, encoding or "utf-8-sig")
            except UnicodeError as error:
                raise self.wrong_encoding(encoding) from error
            except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
                if not decompress:
                    raise
                raise UnfadingError(
                    f"{self} is truncated, or something else under that name, such as a web page. "
                    "Replace it."
                ) from error

    def wrong_encoding(self, encoding: str | None) -> UnfadingError:
        """The error for text that is not in the encoding that it was read in."""
        return UnfadingError(
            f"{self} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding: "
            "--set encoding=cp1252 for Latin-1 and Excel's plain CSV, or --set encoding=utf-16 "
            "for PowerShell's UTF-16 and Excel's 'Unicode Text'."
        )


def suffix_of(name: str) -> str:
    """A file's suffix in lower case, apart from any that says how it is compressed."""
    stem, dot, suffix = name.rpartition("/")[2].lower().rpartition(".")
    return suffix_of(stem) if dot + suffix in _DECOMPRESSORS else dot + suffix if dot else ""


def stem_of(name: str) -> str:
    """A file's name without its folders and its suffixes."""
    name = name.rpartition("/")[2]
    return name[: name.lower().rindex(suffix)] if (suffix := suffix_of(name)) else name


def files_in(path: Path, wanted: Callable[[str], bool]) -> list[File]:
    """The files whose names are ``wanted``, but for hidden ones, in the order of their names."""
    if path.is_dir():
        return [File(path, name) for name in sorted(filter(wanted, _in_folder(path)))]
    files, total = {}, 0
    try:
        for stored, size, read in (_in_zip if zipfile.is_zipfile(path) else _in_tar)(path):
            # Old tools on Windows store backslashes.
            parts = [x for x in stored.replace("\\", "/").split("/") if x not in ("", ".")]
            if not any(x.startswith(_HIDDEN) for x in parts) and wanted(name := "/".join(parts)):
                check_size(path, total := total + size)
                files[name] = File(path, name, read())
    except ARCHIVE_ERRORS as error:
        cause = error if isinstance(error, OSError) else "it is truncated, damaged or no archive"
        cause = "it needs a password" if "encrypted" in str(error) else cause
        raise UnfadingError(f"Cannot read {path}: {cause}. Replace it.") from error
    return [files[name] for name in sorted(files)]


def _in_folder(root: Path) -> Iterator[str]:
    def fail(error: OSError) -> None:
        raise error

    for folder, inner, names in os.walk(root, onerror=fail, followlinks=True):
        inner[:] = [name for name in inner if not name.startswith(_HIDDEN)]
        above = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (above + name for name in names if not name.startswith(_HIDDEN))


def _in_zip(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, member.file_size, partial(archive.read, member)


def _in_tar(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for member in archive:
            if not member.isdir() and (file := archive.extractfile(member)):
                yield member.name, member.size, file.read
        # `tarfile` takes a cut or spoilt header for the end. The real end is a block of zeros.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError
        while archive.fileobj.read(1 << 20):  # Reaching the end makes gzip check its CRC.
            pass

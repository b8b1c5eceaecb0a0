"""Keeps large sets of images decoded, under a hash of all that their reading depends on."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from unfading.rtl.errors import UnfadingError
from unfading.soc import cache

from ...settings.reading import Reading
from ..formats.archives import File
from ..raw_data import RawData

#: Fewer images than this decode in a moment, and would only litter the cache.
WORTH_CACHING = 1000
#: Raise this when the same files come to be read another way.
_VERSION = 3
_ARRAYS = ("x", "y", "is_test", "files")


def cached(
    origin: Path,
    files: Iterable[File],
    reading: Reading,
    labelled: bool,
    read: Callable[[], RawData],
) -> RawData:
    """What ``read`` makes of these files: from the cache, if it is there."""
    import PIL

    settings = reading.model_dump(include=set(Reading.model_fields))
    digest = hashlib.sha256(repr((_VERSION, PIL.__version__, settings, labelled)).encode())
    for file in files:
        digest.update(repr((file.name, file.size)).encode())
        with file.open() as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
    entry = cache.entry_for("images", digest.digest())
    if cache.is_whole(entry):
        arrays = {path.stem: np.load(path) for path in entry.glob("*.npy")}
        notes, decided, around = json.loads((entry / "reading.json").read_text())
        return RawData(str(origin), **arrays, decided=decided, around=around).noting(*notes)

    data = read()
    if (
        data.x.ndim == 4
        and data.files is not None
        and len(data.x) >= WORTH_CACHING
        and not data.guessed_from
    ):
        with suppress(UnfadingError):  # A cache is optional.
            cache.fill(entry, lambda folder: _store(data, folder))
    return data


def _store(data: RawData, folder: Path) -> None:
    for name in _ARRAYS:
        if (array := getattr(data, name)) is not None:
            np.save(folder / f"{name}.npy", array)
    (folder / "reading.json").write_text(json.dumps([data.notes, data.decided, data.around]))

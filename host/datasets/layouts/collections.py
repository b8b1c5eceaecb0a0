"""A folder or an archive: which kind of data it holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..formats import cifar, idx
from ..formats.archives import ARCHIVE_SUFFIXES, File, files_in, suffix_of
from ..formats.images import IMAGE_SUFFIXES, decode_images
from ..formats.kinds import READERS, UNREAD
from ..formats.ts import is_ts
from ..names import is_data, is_excluded
from ..raw_data import RawData
from ..wording import listed_names, passed_over, quoted
from . import image_cache
from .columns import Columns
from .folders import given_name
from .image_lists import read_lists
from .image_sets import read_image_set
from .sample_files import are_parts, highest, read_sample_files
from .sources import OFTEN_NOTES

_FOLDERS_OF_FIGURES = {"", "figures", "figs", "plots", "docs", "assets", "images", "img"}


def read_collection(path: Path, reading: Reading, wanted: Columns, labelled: bool) -> RawData:
    """``wanted`` are the features to take of tables. Unless ``labelled``, labels may be absent."""
    if path.is_dir():
        data = _read(path, reading, wanted, labelled)
    else:  # Its own bytes name an archive, so a cached one is never unpacked.
        data = image_cache.cached(
            path, [File.at(path)], reading, labelled, lambda: _read(path, reading, wanted, labelled)
        )
    if data.around == "":  # Only now, as the cache does not go by that name.
        data = replace(data, around=given_name(path))
    return data.of_one_class() if reading.labels_from and data.are_occasions() else data


def _read(path: Path, reading: Reading, wanted: Columns, labelled: bool) -> RawData:
    unread: list[str] = []

    def is_wanted(name: str) -> bool:
        if is_excluded(name, reading.exclude):
            return False
        suffix = suffix_of(name)
        if suffix in UNREAD or name.lower().endswith(ARCHIVE_SUFFIXES):
            unread.append(name)
        is_table = suffix in READERS and is_data(name)
        return is_table or suffix in IMAGE_SUFFIXES or idx.is_idx(name) or cifar.is_batch(name)

    files = files_in(path, is_wanted)
    images = [file for file in files if file.suffix in IMAGE_SUFFIXES]
    # The archives of series hold each set once more as .arff and .txt files.
    tables = [file for file in files if file.suffix == ".ts" and is_ts(file, reading)] or [
        file for file in files if file.suffix in READERS and file.suffix != ".ts"
    ]
    if any(cifar.is_batch(file.name) for file in files):
        return cifar.read_batches(str(path), (x for x in files if cifar.is_batch(x.name)))
    idx_files = [file for file in files if idx.is_idx(file.name)]
    if (found := _idx_set(path, idx_files)) and not are_parts(highest(tables)):
        return idx.read_idx_set(found, reading, labelled)
    if tables and (not images or wanted or _are_illustrations(images, tables, reading)):
        data = read_sample_files(str(path), tables, reading, wanted, labelled)
        return data.noting(*passed_over([image.name for image in images], "images beside tables"))
    if not images:
        raise _nothing_in(path, unread)

    def read_images() -> RawData:
        if labelled:
            return read_image_set(path, images, tables, reading)
        return decode_images(path, images, reading)

    if path.is_dir() and len(images) >= image_cache.WORTH_CACHING:
        return image_cache.cached(path, images + tables, reading, labelled, read_images)
    return read_images()


def _idx_set(path: Path, files: Sequence[File]) -> idx.IdxSet | None:
    """The one that lies highest in the folders."""
    sets = {
        start: found
        for start, found in idx.idx_sets(files).items()
        if any(role == "images" for _, role in found)
    }
    highest = min((start.count("/") for start in sets), default=0)
    starts = sorted(start for start in sets if start.count("/") == highest)
    if len(starts) > 1:
        raise UnfadingError(
            f"{path} holds several sets of IDX files ({listed_names(starts)}). "
            "Give a folder with only one, or pass over the others with --set exclude=NAME*."
        )
    return sets[starts[0]] if starts else None


def _are_illustrations(images: Sequence[File], tables: Sequence[File], reading: Reading) -> bool:
    """Whether the tables are the data: they list no images, which are a few in one folder."""
    folders = {image.name.rpartition("/")[0] for image in images}
    beside_data = any(table.suffix not in OFTEN_NOTES for table in tables)
    is_no_class = len(folders) == 1 and (
        folders <= {table.name.rpartition("/")[0] for table in tables}
        or min(folders).rpartition("/")[2].lower() in _FOLDERS_OF_FIGURES
    )
    are_few = is_no_class and len(images) <= 2 * len(tables) + 2 and beside_data
    if not (are_few or are_parts(highest(tables))):
        return False
    listing = read_lists(tables, images, reading)
    return not (listing.labels or listing.parts)


def _nothing_in(path: Path, unread: Sequence[str]) -> UnfadingError:
    if name := min(unread, default=None):
        if name.lower().endswith(ARCHIVE_SUFFIXES):
            return UnfadingError(
                f"The data in {path} is in an archive. Give --data {quoted(name)} itself."
            )
        return UnfadingError(f"{File(path, name)} {UNREAD[suffix_of(name)]}")
    return UnfadingError(
        f"{path} holds no tables, arrays or images of a known kind. Check the path."
    )

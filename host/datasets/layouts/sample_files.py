"""Tables and arrays, in one file or several, read with their parts and their labels."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..formats.archives import File, stem_of
from ..formats.arrays import Arrays
from ..formats.table import Table
from ..names import Part, is_generic, names_parts, other_words, part_named, tested_part
from ..raw_data import RawData, are_recordings, joined
from ..wording import listed_names, passed_over, quoted
from .cells import changes_often, holds_words
from .columns import Columns, Header
from .counters import names_a_clock
from .file_names import NAMES, asks_for_names, find_cut, refuse_crossed, rival_folders, shared_name
from .folders import FOLDERS, either, folder_around, folder_labels, given_name, in_parts, placed
from .image_lists import names_images
from .image_sets import read_listed_images
from .named_arrays import from_named
from .sources import Source, of_samples, sources_in
from .tables import from_table, stacked

_WAYS = {"folder": FOLDERS, "name": NAMES}
_EITHER_WAY = "labels_from=folder", "labels_from=name"
#: A table that is saved in parts has folders such as ``label=cat``. Recording apps add the date.
_AROUND_LABEL = re.compile(r".*=|[-_ ]\d{4}-\d\d-\d\d[-_ T\d]*$")


def read_sample_files(
    origin: str, files: Sequence[File], reading: Reading, wanted: Columns, labelled: bool
) -> RawData:
    """``wanted`` are the features to take of tables. Unless ``labelled``, labels may be absent."""
    chosen = top if are_parts(top := highest(files)) else files
    places, notes = in_parts(placed(chosen))
    found = [source for place in places for source in sources_in(place, reading, wanted)]
    groups = _by_part(of_samples(found))
    data = _Job(origin, reading, wanted, labelled).read(groups)

    used = {x for group in groups.values() for each in group for x in (each, each.label_file)}
    looked_at = set(chosen)
    unused = [source.name for source in found if source not in used]
    unused += [file.name for file in files if file not in looked_at]
    return data.noting(*notes, *passed_over(unused, "not among the samples"))


def highest(files: Sequence[File]) -> list[File]:
    """Those that lie in the fewest folders."""
    depth = min((file.name.count("/") for file in files), default=0)
    return [file for file in files if file.name.count("/") == depth]


def are_parts(files: Sequence[File]) -> bool:
    """Whether the files lie side by side, with names such as ``train.csv`` and ``test.csv``."""
    folders = {file.name.rpartition("/")[0] for file in files}
    return len(folders) == 1 and names_parts([part_named(stem_of(x.name)) for x in files])


def _by_part(sources: Sequence[Source]) -> dict[Part, list[Source]]:
    """In the order of the parts."""
    parts = {source: source.part for source in sources}
    are_named = names_parts(parts.values())
    if not are_named and not any(source.place.part for source in sources):
        # Beside data.csv, data_test.csv is a test set. But train.csv or stress_test.csv, beside
        # files of other names, is a class.
        plain = {other_words(x.place.stem) for x in sources if not x.part}
        for source in sources:
            is_a_part = plain and other_words(source.place.stem) in {(), *plain}
            parts[source] = (source.part if is_a_part else None) or Part.TRAINING
    groups = {}
    for part in Part:
        group = [source for source in sources if parts[source] is part]
        if are_named and not any(x.place.folders or x.place.part for x in group):
            # Such as train.csv, beside train_old.csv.
            group = [x for x in group if not other_words(x.place.stem)] or group
        if group:
            groups[part] = group
    return groups


def _union_of_others(sources: Sequence[Source]) -> Source | None:
    """Such as ``all.csv``, whose rows would be both learned and tested on after a split."""
    frames = {x: x.content.frame for x in sources if isinstance(x.content, Table)}
    if len(frames) < 2:
        return None
    whole = max(frames, key=lambda source: len(frames[source]))
    if 2 * len(frames[whole]) != sum(map(len, frames.values())):
        return None
    rows = {
        x: Counter(frame.to_csv(header=False, index=False).splitlines())
        for x, frame in frames.items()
    }
    return whole if rows.pop(whole) == sum(rows.values(), Counter()) else None


def _without_tested(data: RawData) -> RawData:
    """Where ``data.csv`` is the whole set, the rows of ``test.csv`` are not learned from it."""
    if data.is_test is None or data.y is None or data.x.ndim == 1:
        return data
    labels = np.unique(data.y, return_inverse=True)[1].tolist()
    rows = [(label, row.tobytes()) for label, row in zip(labels, data.x, strict=True)]
    learned, tested = (Counter(compress(rows, mask)) for mask in (~data.is_test, data.is_test))
    # Where few different rows are possible, both sets have them by chance.
    if not tested < learned or 2 * len(learned) < learned.total():
        return data
    again = np.array([row in tested for row in rows]) & ~data.is_test
    return data.without(again).noting(f"Not learned: {again.sum():,} rows that are in the test set")


@dataclass(frozen=True)
class _Job:
    origin: str
    reading: Reading
    wanted: Columns
    labelled: bool

    def read(self, groups: dict[Part, list[Source]]) -> RawData:
        first, learned = next(iter(groups.items()))
        is_alone = len(groups) == len(learned) == 1
        if is_alone and (images := self._listed_images(learned[0])):
            return images
        notes, guessed_from, around = [], None, None
        labelled = [x for x in learned if x.holds_labels(self.wanted, for_certain=True)]
        if learned[0].label_file:
            notes = [f"Labels: {listed_names(x.label_file.name for x in learned if x.label_file)}"]
        elif labelled and self.labelled:
            notes = passed_over([x.name for x in learned if x not in labelled], "no labels")
            if whole := _union_of_others(labelled):
                notes += passed_over([whole.name], "repeats the other files")
            groups = groups | {first: [x for x in labelled if x is not whole]}
        elif not labelled and (way := self._label_by_paths(groups)):
            notes = [f"Labels: {_WAYS[way]}"]
            is_told = self.reading.labels_from or self.reading.name_pattern
            guessed_from = way if len({x.label for x in learned}) == 1 and not is_told else None
            if way == "folder":
                around = folder_around(learned[0].place.file, learned[0].label, self.reading)

        read: dict[Part, RawData] = {}
        job, wanted = self, self.wanted
        for part, group in groups.items():
            if read and self.labelled:
                has_labels = all(x.label or x.label_file or x.holds_labels(wanted) for x in group)
                if not has_labels or part is Part.UNLABELLED:
                    notes += passed_over([source.name for source in group], "no labels")
                    continue
            read[part] = job._read_group(group, wanted)
            wanted = read[part].columns
            job = replace(job, reading=job.reading.model_copy(update=read[part].decided))
        tested = tested_part(read.keys())
        data = joined([*read.values()], [part is tested for part in read])
        if tested and not any(source.part for source in learned):
            data = _without_tested(data)
        if not is_alone:
            names = [source.name for part in read for source in groups[part]]
            notes.insert(0, f"Files read ({len(names):,}): {listed_names(names, 6)}")
        data = replace(data, origin=self.origin, guessed_from=guessed_from, around=around)
        return data.noting(*notes)

    def _listed_images(self, source: Source) -> RawData | None:
        """A table that names image files stands for them, unless it holds their features."""
        file, table = source.place.file, source.content
        if self.wanted or not self.labelled or file.content or not isinstance(table, Table):
            return None
        has_features = sum(kind.kind == "f" for kind in table.frame.dtypes) > 1
        example = None if has_features or self.reading.ignore else names_images(table)
        return read_listed_images(file, example, self.reading) if example else None

    def _label_by_paths(self, groups: dict[Part, list[Source]]) -> str | None:
        """Give each file the label that its ``folder`` or its ``name`` holds, and say which."""
        reading = self.reading
        learned, *others = groups.values()
        sources = [*learned, *(source for group in others for source in group)]
        paths = {source.place.folders for source in learned}
        stems = [source.place.stem for source in learned]
        are_named = any(not is_generic(name) for path in paths for name in path)
        # A later week may be of one class. What a first file is called is no reason to learn it.
        may_be_one = self.labelled and (self.wanted or reading.series) and not others
        cut = None if reading.labels_from == "folder" else find_cut(stems, reading, False)
        if cut and not asks_for_names(reading) and self._may_count_recordings(learned):
            if not may_be_one:
                raise either(self.origin, FOLDERS, NAMES, _EITHER_WAY)
            cut = None
        by_folder = (are_named and len(paths) > 1) or reading.labels_from == "folder"
        if not asks_for_names(reading) and (by_folder or (may_be_one and are_named and not cut)):
            folders = folder_labels(self.origin, [x.place for x in sources], reading)
            way, labels = "folder", [_AROUND_LABEL.sub("", folder) for folder in folders]
        elif cut:
            way, labels = "name", [cut(source.place.stem) for source in sources]
            if len(set(labels)) == 1 < len(set(stems)) and not (may_be_one or reading.name_pattern):
                labels = [source.place.stem for source in sources]  # Such as gesture1 and gesture2.
        else:
            way, labels = "name", [shared_name(stems) or "" if may_be_one else ""] * len(sources)
        root = learned[0].place.file.root
        if not any(labels) and self.origin == str(root) and not asks_for_names(reading):
            is_likely = may_be_one and not is_generic(given_name(root))
            if is_likely or reading.labels_from == "folder":  # As in walk/log.csv, given walk/.
                way, labels = "folder", [given_name(root)] * len(sources)
        if not all(labels[: len(learned)]):
            return None
        if self.labelled and not (reading.labels_from or reading.name_pattern):
            if cut and way == "name":
                refuse_crossed(self.origin, cut, stems)
            elif cut and rival_folders(cut, stems, labels[: len(learned)]):
                raise either(self.origin, FOLDERS, NAMES, _EITHER_WAY)
            self._refuse_rival_column(learned, way)
        classes = set(labels[: len(learned)])
        for source, label in zip(sources, labels, strict=True):
            source.label = label if label in classes or not is_generic(label) else ""  # test.csv
        return way

    def _may_count_recordings(self, learned: Sequence[Source]) -> bool:
        """Whether ``1.csv`` and ``2.csv`` may be series of the class that their folder names."""
        place, paths = learned[0].place, {source.place.folders for source in learned}
        if (
            not self.labelled
            or len(paths) > 1
            or not all(x.place.stem.isdecimal() for x in learned)
        ):
            return False
        header = learned[0].header()
        is_timed = header and any(map(names_a_clock, header.names))
        is_named = not all(map(is_generic, place.folders or [given_name(place.file.root)]))
        wants = self.reading.wants_series
        return is_named and bool(is_timed if wants is None else wants)

    def _refuse_rival_column(self, learned: Sequence[Source], way: str) -> None:
        tables = [source.content for source in learned if isinstance(source.content, Table)]
        if all(table.frame.empty for table in tables):
            return
        header = Header(stacked(self.origin, tables, self.reading), self.reading, self.wanted)
        ends = header.names[0], header.names[-1]
        lengths, classes = [len(x.frame) for x in tables], len({x.label for x in learned})
        are_series = self.reading.wants_series or are_recordings(lengths, classes)
        for name in header.like_labels():
            column = header.frame[name]
            is_measured = are_series and changes_often(column) and column.nunique() > 10
            is_likely = holds_words(column, header.table.decimal)
            is_likely |= name in ends and not is_measured
            if is_likely and (column.nunique() > 1 or len(tables) == 1):
                settings = f"labels_from={way}", f"label={quoted(name)}"
                raise either(self.origin, _WAYS[way], quoted(name), settings)

    def _read_group(self, group: Sequence[Source], wanted: Columns) -> RawData:
        outside = [y for source in group if (y := source.outside_labels()) is not None]
        y = np.concatenate(outside) if len(outside) == len(group) else None
        tables = [source.content for source in group if isinstance(source.content, Table)]
        if len(tables) == len(group):
            table = stacked(self.origin, tables, self.reading)
            return from_table(table, self.reading, wanted, self.labelled, y)
        arrays = [source.content for source in group if isinstance(source.content, Arrays)]
        if tables:
            raise UnfadingError(
                f"{self.origin} holds tables and arrays ({listed_names(x.name for x in group)}). "
                "Give --data one of them, or pass over some with --set exclude=NAME,NAME."
            )
        if y is None:
            parts = [from_named(each, self.reading, self.labelled) for each in arrays]
            return _as_recordings(parts) if self._are_recordings(group, parts) else joined(parts)
        parts = [source.arrays for source in group]
        if self._are_recordings(group, parts):
            return replace(_as_recordings(parts), y=y)
        are_alike = group[0].label and len({part.x.shape for part in parts}) == 1
        if are_alike and len(group) > len(set(y)) and not self.reading.rows_are_samples:
            raise UnfadingError(
                f"Each of the {len(group):,} arrays in {self.origin} may be one sample. If so, "
                "save them in one .npz file, as x[sample, ...] and y. If each row of each array is "
                "a sample, add --set rows_are_samples=true. For series, add --set series=true."
            )
        return replace(joined(parts), y=y)

    def _are_recordings(self, group: Sequence[Source], parts: Sequence[RawData]) -> bool:
        """Whether each of these files holds one series, as ``x[step, channel]``."""
        reading, labels = self.reading, {source.label for source in group}
        has_no_labels = all(x.y is None for x in parts) and not group[0].label_file
        if not has_no_labels or any(part.x.ndim != 2 for part in parts):
            return False
        if reading.wants_series is not None or reading.rows_are_samples:
            return bool(reading.wants_series)
        lengths = [len(part.x) for part in parts]
        return all(labels) and parts[0].x.dtype != np.uint8 and are_recordings(lengths, len(labels))


def _as_recordings(parts: Sequence[RawData]) -> RawData:
    named = [replace(x, files=np.full(len(x.x), x.origin, object)) for x in parts]
    return replace(joined(named), decided={"series": True})

"""Samples as a user's files or arrays hold them, before they are split, numbered and scaled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.config import LIMITS
from unfading.rtl.errors import UnfadingError

from .labels import as_text, class_names, common_spellings, mapped, meaning, numbered, written
from .names import is_an_occasion
from .wording import listed, quoted, shortened, without_controls

#: The most that a file may unpack to. All of CIFAR-10 is 184 MB.
MAX_BYTES = 4 << 30

#: From the wide letters that East Asian keyboards type to ASCII.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
#: So many labels may be fractions, however few samples each has.
_MOST_FRACTIONS = 20
#: Blocks of rows are recordings where each class has so many, usually of at least so many rows.
_BLOCKS_A_CLASS, _ROWS_A_BLOCK = 3, 5

#: Where a sample of a series came from: its recording, and the steps from ``first`` up to ``end``,
#: which are counted through all the recordings.
SPAN = np.dtype([("recording", np.int64), ("first", np.int64), ("end", np.int64)])


class Break(IntEnum):
    """What lies between a step of a series and the one before it."""

    NONE = 0
    GAP = 1
    RECORDING = 2


def is_series(shape: Sequence[int]) -> bool:
    """Whether samples of this shape are series, ``(steps, channels)``. Images have 3 axes."""
    return len(shape) == 2


def are_recordings(lengths: Sequence[int] | np.ndarray, classes: int) -> bool:
    """Whether blocks of so many rows, each with one label, look like series."""
    return len(lengths) >= _BLOCKS_A_CLASS * classes and bool(np.median(lengths) >= _ROWS_A_BLOCK)


def ragged(series: Iterable[np.ndarray]) -> np.ndarray:
    """An array that holds each of these as an object, as their lengths may differ."""
    return np.fromiter(series, object)


@dataclass(frozen=True, eq=False)
class RawData:
    """Samples in their own units, with their labels as text."""

    #: What to call the data in a message.
    origin: str
    #: Numbers, a sample first. Images are ``x[sample, row, column, channel]``, and series
    #: ``x[sample, step, channel]``. Until ``as_samples`` has cut them, series may instead be
    #: ``ragged``, or have a row here, and in each other array, for each step.
    x: np.ndarray
    #: Each sample's label, as text.
    y: NDArray[np.str_] | None = None
    #: Which samples the data itself sets aside for testing, if it does.
    is_test: NDArray[np.bool_] | None = None
    #: Each sample's group or time, to split by.
    keys: np.ndarray | None = None
    #: A table's name for each feature, or for each channel of its series.
    columns: tuple[str, ...] | None = None
    #: The file that each image or series came from.
    files: NDArray[np.str_] | None = None
    #: The step of its file or array at which each series starts, from 0.
    starts: NDArray[np.intp] | None = None
    #: What the clock of a table says at that step.
    times: np.ndarray | None = None
    #: Each series' ``SPAN``. Samples that overlap must not lie on both sides of a split.
    spans: np.ndarray | None = None
    #: Where the rows are steps that are still to be cut, the ``Break`` before each.
    breaks: NDArray[np.int8] | None = None
    #: What the reader decided: where labels and test set came from, and what it left out.
    notes: tuple[str, ...] = ()
    #: Each sample's label as it was written, where ``y`` spells some another way.
    as_written: NDArray[np.str_] | None = None
    #: Whether labels that are spelt differently are different classes.
    exact_labels: bool = False
    #: The classes that ``spelt_like`` was given.
    known: tuple[str, ...] = ()
    #: Set where the one label is only a file's ``name`` or ``folder``, which need not be a class.
    guessed_from: str | None = None
    #: Where folders gave the labels, the folder around them, which may be the class instead.
    around: str | None = None
    #: Reading settings that this data decided, and that later data should be read with.
    decided: dict[str, Any] = field(default_factory=dict)

    def labels(self) -> NDArray[np.str_]:
        """Each sample's label. It is an error if there are none."""
        if self.y is None:
            raise UnfadingError(f"{self.origin} has no labels. Give data with a label a sample.")
        return self.y

    @property
    def groups(self) -> NDArray[np.int64] | None:
        """Each series' recording. Samples of different groups never overlap."""
        return None if self.spans is None else self.spans["recording"]

    def noting(self, *notes: str) -> RawData:
        """The same data, with more for ``understood`` to say."""
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def rows(self, chosen: np.ndarray) -> RawData:
        """The samples that a mask or an array of indices chooses."""
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        changes: dict = {name: each[chosen] for name, each in arrays.items()}
        return replace(self, **changes)

    def without(self, unwanted: NDArray[np.bool_]) -> RawData:
        """All the rows but these. If they are steps, a recording ends where any are missing."""
        if not unwanted.any():
            return self
        breaks = self.breaks
        if breaks is not None:
            breaks = np.where(np.append(True, unwanted[:-1]), np.int8(Break.RECORDING), breaks)
        return replace(self, breaks=breaks).rows(~unwanted)

    def training_part(self) -> RawData:
        """The samples that are not set aside for testing."""
        if self.is_test is None:
            return self
        if self.is_test.all():
            raise UnfadingError(f"{self.origin} holds only test samples. Add some to learn from.")
        return replace(self.rows(~self.is_test), is_test=None)

    def spelt_like(self, known: Sequence[str]) -> RawData:
        """The same data with one spelling for each label: that in ``known``, if it is there."""
        if self.y is None:
            return self
        if self.around in known and self.are_occasions(known):
            return self.of_one_class().spelt_like(known)
        labels = self.y if self.as_written is None else self.as_written
        names = class_names(labels)
        spelling = dict(zip(names, names, strict=True))
        if not self.exact_labels:
            spelling = common_spellings(names)
            # Beside 1.1, the label 1.10 is not a way of spelling it.
            meanings = Counter(map(meaning, set(spelling.values())))
            alike = {meaning(name): name for name in sorted(known, key=len, reverse=True)}
            for name in names:
                if meanings[meaning(name)] == 1:
                    spelling[name] = alike.get(meaning(name), spelling[name])
        spelling |= {written(name): name for name in known} | {name: name for name in known}
        if all(spelling[name] == name for name in names):
            return replace(self, y=labels, as_written=None, known=tuple(known))
        y = mapped(labels, spelling.__getitem__)
        return replace(self, y=y, as_written=labels, known=tuple(known))

    def are_occasions(self, known: Sequence[str] = ()) -> bool:
        """Whether its labels are folders such as ``day1/``, of which none is a known class."""
        names = class_names(self.labels()) if self.around is not None else []
        return bool(names) and all(is_an_occasion(x) and x not in known for x in names)

    def of_one_class(self) -> RawData:
        """The same samples, all of the class that the folder ``around`` names."""
        y = as_text(self.origin, [str(self.around)]).repeat(len(self.x))
        return replace(self, y=y, as_written=None, around=None, guessed_from=None)

    def understood(self) -> list[str]:
        """A few lines that say how the data was read."""
        is_test = np.zeros(len(self.x), bool) if self.is_test is None else self.is_test
        lines = []
        if self.y is not None:
            names = class_names(self.y)
            counts = np.bincount(numbered(self.y, names)[~is_test], minlength=len(names))
            shown = (f"{shortened(x, 30)} ({n:,})" for x, n in zip(names, counts, strict=True))
            lines.append(f"Classes found ({len(names):,}): {listed(shown)}")
        if self.y is not None and self.as_written is not None:
            _, first = np.unique(self.as_written, return_index=True)
            pairs = zip(self.as_written[first].tolist(), self.y[first].tolist(), strict=True)
            respelt = (f"{shortened(a, 30)!r} as {shortened(b, 30)!r}" for a, b in pairs if a != b)
            lines.append(f"Labels read: {listed(respelt, 5)} (exact_labels=true keeps them apart)")
        if self.columns:
            shown = (shortened(name, 30) for name in self.columns)
            lines.append(f"Columns used ({len(self.columns):,}): {listed(shown)}")
        if is_series(shape := self.x.shape[1:]):
            lines.append(f"Each sample: {shape[0]:,} steps x {shape[1]:,} channels")
        elif not self.columns:
            lines.append(f"Each sample: {' x '.join(map(str, self.x.shape[1:]))} values")
        lines += map(without_controls, self.notes)
        return [*lines, f"Test set: {f'{is_test.sum():,} samples' if is_test.any() else 'none'}"]


def joined(parts: Sequence[RawData], tested: Sequence[bool] | None = None) -> RawData:
    """The parts one after another. ``tested`` says which of them are test sets."""
    if parts[1:]:
        parts = _joinable(parts)
    first = parts[0]
    if other := next((part for part in parts if part.x.shape[1:] != first.x.shape[1:]), None):
        raise UnfadingError(
            f"Samples of {first.origin} have shape {first.x.shape[1:]}, but some of "
            f"{other.origin} have {other.x.shape[1:]}. Give --data files that belong together."
        )
    check_size(first.origin, sum(part.x.nbytes for part in parts))

    def together(name: str) -> Any:
        arrays = [getattr(part, name) for part in parts]
        if any(array is None for array in arrays):
            return None
        return np.concatenate(arrays) if arrays[1:] else arrays[0]

    is_test = np.concatenate(
        [
            np.full(len(part.x), is_tested) | (False if part.is_test is None else part.is_test)
            for part, is_tested in zip(parts, tested or [False] * len(parts), strict=True)
        ]
    )
    names = "x", "y", "keys", "files", "starts", "times", "breaks"
    arrays = {name: together(name) for name in names}
    data = replace(first, is_test=is_test if is_test.any() else None, **arrays)
    return data.noting(*(note for part in parts for note in part.notes))


def _joinable(parts: Sequence[RawData]) -> Sequence[RawData]:
    """Series may differ in length. Rows may be steps, which do not run on into the next part."""
    if all(part.x.ndim == 2 for part in parts):
        return [_as_one_recording(part) if part.breaks is None else part for part in parts]
    shapes = {part.x.shape[1:] for part in parts}
    are_series = all(part.x.ndim in (1, 3) and part.x.dtype != np.uint8 for part in parts)
    if not are_series or shapes == {parts[0].x[0].shape}:
        return parts
    channels = {part.x[0].shape[1]: part.origin for part in parts}
    if len(channels) > 1:
        found = listed(f"{origin} has {count}" for count, origin in channels.items())
        raise UnfadingError(
            f"The series differ in their channels: {found}. Give --data files that belong "
            "together, or pass over some with --set exclude=NAME*."
        )
    return [replace(part, x=ragged(part.x)) for part in parts]


def _as_one_recording(data: RawData) -> RawData:
    starts = np.arange(len(data.x))
    return replace(data, starts=starts, breaks=(starts == 0) * np.int8(Break.RECORDING))


def check_size(origin: object, size: int) -> None:
    """Refuse to hold more than ``MAX_BYTES``."""
    if size > MAX_BYTES:
        raise UnfadingError(
            f"{origin} would take {size:,} bytes, over the limit of {MAX_BYTES >> 30} GiB. "
            "Use fewer or smaller samples."
        )


def check_classes(data: RawData, names: list[str]) -> None:
    """Refuse too many classes, and two that may be one. ``names`` include any known before."""
    if len(names) > LIMITS["outputs"]:
        raise UnfadingError(
            f"With {data.origin} there are {len(names):,} classes, over the limit of "
            f"{LIMITS['outputs']}. Check that the labels name classes, not quantities or samples."
        )
    fractions = [n for n in map(meaning, names) if not isinstance(n, str) and n != int(n)]
    if len(fractions) > max(len(data.x) / 3, _MOST_FRACTIONS) and not (
        data.exact_labels or data.known
    ):
        raise UnfadingError(
            f"The labels of {data.origin} look like measurements, such as {fractions[0]}: few "
            "samples share one. Name the classes' column with --set label=NAME or, if these are "
            "classes, add --set exact_labels=true."
        )
    # Beside a known class day1, the folder day2/ is one more.
    if data.are_occasions(data.known) and not any(map(is_an_occasion, data.known)):
        raise UnfadingError(
            f"In {data.origin}, folders such as {quoted(data.labels()[0])} may be classes, or "
            f"recordings of one class {quoted(data.around)}. For classes, add --set class_level=1. "
            "For one class, add --set labels_from=folder."
        )
    if data.around in data.known and set(data.known).isdisjoint(class_names(data.labels())):
        raise UnfadingError(
            f"In {data.origin}, {quoted(data.around)} is a known class, but it holds folders such "
            f"as {quoted(data.labels()[0])}. If they are new classes, add --set class_level=1. If "
            f"not, move their files up into {quoted(data.around)}."
        )
    if data.guessed_from and (name := str(data.labels()[0])) not in data.known:
        raise UnfadingError(
            f"{data.origin} holds no labels. If all of it is of a new class {quoted(name)}, add "
            f"--set labels_from={data.guessed_from}. If not, give the labels in a column, "
            "in folders, in the files' names or in a list of the files."
        )
    spellings: dict[object, str] = {}
    for name in names:
        folded = name.translate(_FULL_WIDTH).casefold()
        # Single letters may well be classes in both cases.
        first = spellings.setdefault(folded.rstrip(".") if name[1:] else (name,), name)
        if first != name:
            raise UnfadingError(
                f"With {data.origin} there are labels {quoted(first)} and {quoted(name)}. "
                "Spell one class one way, or give two classes clearly different names."
            )
    numbers: dict[object, str] = {}
    for name in () if data.exact_labels else names:
        first = numbers.setdefault(meaning(name), name)
        if first != name and not {first, name} <= set(data.known):
            raise UnfadingError(
                f"With {data.origin} there are labels {quoted(first)} and {quoted(name)}. If they "
                "are two classes, add --set exact_labels=true. If not, spell them one way."
            )

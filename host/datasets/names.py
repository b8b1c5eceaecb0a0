"""What the names of columns, arrays, files and folders say."""

import re
from collections.abc import Collection, Iterable, Sequence, Set
from enum import Enum
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from unfading.rtl.errors import UnfadingError

from .labels import visible
from .wording import listed_names, quoted

#: What a column or an array of labels is usually called.
LABEL_NAMES = ("label", "labels", "class", "target", "y")
#: Words in the name of a file or an array that holds features, and of one that holds labels.
INPUT_WORDS = {"x", "xs", "data", "features", "fea", "images", "imgs", "inputs", "samples"}
LABEL_WORDS = {*LABEL_NAMES, "ys", "targets", "classes", "gnd", "lbl"}

#: Names that say nothing of what is inside.
_GENERIC = {
    *("image", "images", "img", "imgs", "im", "photo", "photos", "picture", "pictures", "pic"),
    *("pics", "jpg", "jpeg", "png", "dsc", "dscn", "pxl", "frame", "frames", "screenshot", "scan"),
    *("data", "dataset", "set", "split", "raw", "file", "files", "sample", "samples", "csv"),
    *("part", "batch", "chunk", "shard", "of", "fold", "sheet", "tabelle", "export", "log", "copy"),
    *("day", "week", "month", "session", "subject", "user", "trial", "rec", "recording", "capture"),
    *("cam", "camera", "video", "vid", "aug", "augmented", "original", "orig"),
}
_OCCASION = re.compile(
    r"(day|week|month|session|take|trial|run|batch|part|rec|recording|capture)[-_ ]?\d+"
    r"|20\d\d([-_.]?)[01]\d\2[0-3]\d([-_ T][-_.\d]+)?",
    re.IGNORECASE,
)
_NOT_DATA = {"readme", "license", "licence", "changelog", "citation", "submission", "requirements"}

_WORD = re.compile(r"[A-Z]?[a-z]+(?![^\W\dA-Z_])|[A-Z]+(?![^\W\dA-Z_])|[^\W\d_]+|\d+")
_ALSO_LABELS = re.compile(r"(class|label|target|category)(id|name|index|idx)|classes|targets")
_SUBJECT = re.compile(
    r"(subject|subj|participant|person|user|volunteer|patient|wearer)(id|no|nr|num|number|name)?"
)
_RECORDING = re.compile(
    r"(recording|record|rec|trial|take|rep|repetition|run|session|segment|series|sequence|seq"
    r"|sample|window|instance|example|event|capture|file)(id|no|nr|num|number|index|idx|name)?|id"
)
_FOLD = re.compile(r"(k|cv)?fold(id|no|nr|num|number)?")


class Part(Enum):
    """A part of a data set."""

    TRAINING = "train training trainset trainval tra trn tr"
    VALIDATION = "val valid validation valset dev"
    TEST = "test testing testset tes tst te eval evaluation holdout"
    UNLABELLED = "unlabelled unlabeled unsup pred predict prediction predictions inference"


_PARTS = {word: part for part in Part for word in part.value.split()}
_GLUED = re.compile(r"([xy])(train|test|valid|val|tr|te)|(train|test|valid|val)([xy])", re.I)
#: As in ``datatest`` and ``trainimages``, but not ``contest`` or ``trainers``.
_PART = "train(?:ing)?|test(?:ing)?|val(?:id|idation)?"
_HOLDER = "data(?:set)?|daten|images|imgs|labels|features|samples|files?|list"
_COMPOUND = re.compile(rf"({_PART})s?({_HOLDER})|({_HOLDER})({_PART})")


@lru_cache(1 << 14)
def words(name: str) -> tuple[str, ...]:
    """The words and numbers in a name such as ``X_train``, ``trainX`` or ``Time (s)``."""
    if glued := _GLUED.fullmatch(name):
        return tuple(word.lower() for word in glued.groups() if word)
    found = (word.lower() for word in _WORD.findall(name))
    split = (x.groups() if (x := _COMPOUND.fullmatch(word)) else [word] for word in found)
    return tuple(word for pieces in split for word in pieces if word)


def part_named(name: str) -> Part | None:
    """The part that a name such as ``training_set`` or ``x_test`` speaks of."""
    return next((_PARTS[word] for word in reversed(words(name)) if word in _PARTS), None)


def other_words(name: str) -> tuple[str, ...]:
    """The words of a name, but for those that name a part."""
    return tuple(word for word in words(name) if word not in _PARTS)


def column_name(name: object) -> str:
    """A header's cell, without the mark that makes its line a comment."""
    text = visible(str(name))
    return text.removeprefix("#").strip() or text


def matching(names: Iterable[str], wanted: str) -> str | None:
    """How the data spells the name of a column or an array, which may differ in case."""
    names = list(names)
    if wanted in names:
        return wanted
    folded = column_name(wanted).casefold()
    return next((name for name in names if column_name(name).casefold() == folded), None)


def find_name(origin: object, names: Sequence[str], wanted: str) -> str:
    """As ``matching``, but it is an error if there is none."""
    if (name := matching(names, wanted)) is None:
        raise UnfadingError(
            f"{origin} has no {quoted(wanted)}, only {listed_names(names)}. Check the names."
        )
    return name


def speaks_of_labels(name: str) -> bool:
    """Whether it is a name such as ``label`` or ``ClassId``."""
    name = column_name(name)
    return name.casefold() in LABEL_NAMES or bool(_ALSO_LABELS.fullmatch("".join(words(name))))


def names_a_subject(name: str) -> bool:
    """Whether a column such as ``subject`` or ``user_id`` says who was measured."""
    return bool(_SUBJECT.fullmatch("".join(words(name))))


def names_a_recording(name: str) -> bool:
    """Whether a column such as ``trial`` or ``series_id`` may number recordings."""
    return bool(_RECORDING.fullmatch("".join(words(name))))


def names_a_fold(name: str) -> bool:
    """Whether a column such as ``kfold`` was added for cross-validation."""
    return bool(_FOLD.fullmatch("".join(words(name))))


def usual_label(names: Sequence[str]) -> str | None:
    """The column or array that is named as labels usually are, if just one is."""
    found = [name for name in names if speaks_of_labels(name)]
    # Beside a better name, `y` is a coordinate.
    for better in set(LABEL_NAMES) - {"y"}, {"y"}:
        if best := [name for name in found if name.casefold() in better]:
            return best[0] if len(best) == 1 else None
    in_words = [name for name in found if "name" in words(name)] or found
    return in_words[0] if len(in_words) == 1 else None


def is_excluded(name: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern matches a path or the name of its file, or is a folder above it."""
    if not patterns:
        return False
    path = PurePosixPath(name.lower())
    folders = {*path.parent.parts, *map(str, path.parents)}
    return any(
        pattern.rstrip("/") in folders
        or any(fnmatchcase(each, pattern) for each in (str(path), path.name))
        for pattern in (pattern.strip().lower() for pattern in patterns)
    )


def is_data(name: str) -> bool:
    """Whether a table of this name could hold samples or their labels."""
    return not _NOT_DATA & set(words(PurePosixPath(name).name))


@lru_cache(1 << 14)
def is_generic(name: str) -> bool:
    """Whether a name such as ``images_2`` or ``IMG`` tells nothing of a class."""
    said = {word for word in other_words(name) if not word.isdecimal()}
    return said <= _GENERIC and bool(said or part_named(name))


def is_an_occasion(name: str) -> bool:
    """Whether a name such as ``day2`` or ``2025-03-01`` says when something was recorded."""
    return bool(_OCCASION.fullmatch(name))


def tested_part(parts: Set[Part | None]) -> Part | None:
    """The part to test on. Beside a test set, the validation set is learned from."""
    return next((part for part in (Part.TEST, Part.VALIDATION) if part in parts), None)


def names_parts(parts: Collection[Part | None]) -> bool:
    """Whether names that speak of these mean parts. Alone, ``train`` may be a class."""
    return Part.TRAINING in parts and len(set(parts) - {None}) > 1


def is_plain_part(name: str) -> bool:
    """Whether a name such as ``train`` or ``test_set`` speaks of a part and of nothing else."""
    return part_named(name) is not None and is_generic(name)

"""The benchmark data sets: bundled, read from a folder, or downloaded."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..settings.reading import Reading
from .downloads import download
from .formats import cifar
from .formats.archives import File
from .formats.idx import IdxSet, idx_files_in, idx_sets, read_idx_parts
from .labels import class_names, mapped, numbered
from .readers import read_data


@dataclass(frozen=True, eq=False)
class Samples:
    """Inputs `x[sample, feature]`, where a byte stands for `x / 256`, and labels `y[sample]`."""

    x: NDArray[np.uint8 | np.float32]
    y: NDArray[np.int64]
    #: Where each sample lies in its recording, if they are series.
    spans: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)


@dataclass(frozen=True)
class Dataset:
    """Training and test samples, with labels in `range(classes)`."""

    train: Samples
    test: Samples
    classes: int
    #: Of one sample, whose features are flattened in this order. An image's is
    #: `(height, width, channels)`, and a series' `(steps, channels)`. By default `(features,)`.
    shape: tuple[int, ...] = ()
    #: The name of each class. By default it is its number.
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", self.shape or self.train.x.shape[1:])
        object.__setattr__(self, "labels", self.labels or tuple(map(str, range(self.classes))))


@dataclass(frozen=True)
class Source:
    """Where a set that is published as four IDX files can be found."""

    title: str
    folders: tuple[str, ...]  # Its usual places in a folder that holds several sets.
    first_labels: tuple[int, ...]  # These tell the sets apart, as their file names do not.
    mirrors: tuple[str, ...]
    sha256: Mapping[str, str]  # Of each gzipped file.


TRAIN_IMAGES = "train-images-idx3-ubyte"
TRAIN_LABELS = "train-labels-idx1-ubyte"
TEST_IMAGES = "t10k-images-idx3-ubyte"
TEST_LABELS = "t10k-labels-idx1-ubyte"
FILES = (TRAIN_IMAGES, TRAIN_LABELS, TEST_IMAGES, TEST_LABELS)
_ROLES = {name: (name.startswith("t10k"), name.split("-")[1]) for name in FILES}

SOURCES = {
    "mnist": Source(
        title="MNIST",
        folders=("MNIST/raw", "MNIST", "mnist"),
        first_labels=(5, 0, 4, 1, 9, 2, 1, 3, 1, 4),
        mirrors=(
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        sha256={
            TRAIN_IMAGES: "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            TRAIN_LABELS: "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            TEST_IMAGES: "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            TEST_LABELS: "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
    "fashion": Source(
        title="Fashion-MNIST",
        folders=("FashionMNIST/raw", "FashionMNIST", "fashion-mnist", "fashion"),
        first_labels=(9, 0, 0, 3, 0, 2, 7, 2, 5, 5),
        mirrors=(
            "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        ),
        sha256={
            TRAIN_IMAGES: "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            TRAIN_LABELS: "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            TEST_IMAGES: "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            TEST_LABELS: "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
    ),
}
DATASETS = ("digits", *SOURCES, "cifar10")

_CLASSES = 10


def load_dataset(name: str, path: str | os.PathLike[str] | None = None) -> Dataset:
    """Load one of `DATASETS`, from the folder `path` if given, else from the download cache."""
    if name not in DATASETS:
        raise UnfadingError(f"There is no data set '{name}'. Choose from {', '.join(DATASETS)}.")
    if name == "digits":
        if path is not None:
            raise UnfadingError("The digits set comes with scikit-learn. Leave out --data.")
        return _load_digits()
    folder = None if path is None else Path(path).expanduser()
    return _load_cifar(folder) if name == "cifar10" else _load_idx(name, folder)


def _load_idx(name: str, path: Path | None) -> Dataset:
    source = SOURCES[name]
    files = _download(name) if path is None else _locate(source, path)
    parts = read_idx_parts(files, Reading())
    train, test = (Samples(p.x.reshape(len(p.x), -1), mapped(p.labels(), int)) for p in parts)
    folder, y = Path(parts[0].origin).parent, np.concatenate([train.y, test.y])
    if y.max() >= _CLASSES:
        raise UnfadingError(
            f"The files in {folder} have the label {y.max()}, but the classes are 0 to "
            f"{_CLASSES - 1}. Give --data another folder."
        )
    for other in SOURCES.values():
        if other is not source and tuple(y[: len(other.first_labels)]) == other.first_labels:
            raise UnfadingError(
                f"{folder} holds {other.title}, not {source.title}. "
                "Change the benchmark, or give --data another folder."
            )
    return Dataset(train, test, _CLASSES, parts[0].x.shape[1:])


def _load_cifar(path: Path | None) -> Dataset:
    if path is None:
        path = download("cifar10", cifar.ARCHIVE, cifar.SHA256, cifar.MIRRORS)
    if not path.exists():
        raise UnfadingError(f"{path} does not exist. Check --data, or leave it out to download.")
    path = next((path / place for place in cifar.PLACES if (path / place).exists()), path)
    data = read_data(path, reading=Reading(image_bits=8))
    names = class_names(data.labels())  # The published order is the alphabet's.
    if data.is_test is None or len(names) != _CLASSES or data.x.dtype != np.uint8:
        raise UnfadingError(
            f"{path} is not CIFAR-10. Give --data {cifar.ARCHIVE}, or ten class folders of images "
            "in each of train/ and test/. For other images, use the benchmark 'split' or "
            "'permuted'."
        )
    x, y = data.x.reshape(len(data.x), -1), numbered(data.labels(), names)
    return Dataset(*divide(x, y, data.is_test), _CLASSES, data.x.shape[1:], tuple(names))


def divide(x: np.ndarray, y: np.ndarray, is_test: NDArray[np.bool_]) -> tuple[Samples, Samples]:
    """The training samples and the test samples."""
    if is_test[(first := len(y) - is_test.sum()) :].all():  # Then nothing need be copied.
        return Samples(x[:first], y[:first]), Samples(x[first:], y[first:])
    return Samples(x[~is_test], y[~is_test]), Samples(x[is_test], y[is_test])


def _load_digits() -> Dataset:
    from sklearn.datasets import load_digits  # Takes a second, which other sets need not pay.

    shades, labels = load_digits(return_X_y=True)
    x = np.rint(shades * 255 / 16).astype(np.uint8, order="C")
    y = labels.astype(np.int64)
    is_test = np.zeros(len(y), dtype=bool)
    for label in range(_CLASSES):
        every_fifth = np.flatnonzero(y == label)[4::5]
        is_test[every_fifth] = True
    return Dataset(*divide(x, y, is_test), _CLASSES, (8, 8, 1))


def _locate(source: Source, root: Path) -> IdxSet:
    """Find the four files, all in one folder so that two sets are never mixed."""
    try:
        if not root.is_dir():
            raise UnfadingError(
                f"{root} is not a folder. Give --data the folder with {source.title}'s IDX files."
            )
        # Folders named after the set come first: the last two could hold either set.
        folders = (root / folder for folder in (*source.folders, "raw", "."))
        candidates = [idx_sets(idx_files_in(folder)).get("", {}) for folder in folders]
    except OSError as error:
        raise UnfadingError(
            f"{root} cannot be read ({error.strerror}). Give --data a folder that you can read."
        ) from error

    files = max(candidates, key=len)
    if missing := [name for name, role in _ROLES.items() if role not in files]:
        raise UnfadingError(
            f"{root} lacks {source.title}'s {missing[0]}[.gz]. Give --data the folder with all "
            "four IDX files, or leave it out to download them."
        )
    return files


def _download(name: str) -> IdxSet:
    source = SOURCES[name]
    return {
        role: File.at(download(name, f"{file}.gz", source.sha256[file], source.mirrors))
        for file, role in _ROLES.items()
    }

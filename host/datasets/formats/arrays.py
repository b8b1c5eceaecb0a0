"""Arrays of samples and labels: their shapes, and their values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.rtl.errors import UnfadingError

from ..labels import as_text
from ..raw_data import RawData, ragged
from ..wording import shortened

#: An axis of at most this length may count an image's channels.
_MOST_CHANNELS = 4


@dataclass(frozen=True, eq=False)
class Arrays:
    """Arrays by name, as in an ``.npz`` file."""

    #: What to call them in a message.
    origin: str
    named: Mapping[str, ArrayLike]
    #: Whether the last axis may count the samples, as is MATLAB's habit.
    by_column: bool = False


def from_arrays(
    origin: str, x: ArrayLike, y: ArrayLike | None, channels: str | None = None
) -> RawData:
    """Check the arrays, and put the channels of images last. ``channels`` is the setting."""
    if (series := unequal_series(x)) is not None:
        for number, steps in enumerate(series):
            _check_finite(origin, steps, f"x[{number}]")
        return RawData(origin, series, None if y is None else as_labels(origin, y, len(series)))
    try:
        x = np.asarray(x)
        x = x if x.dtype.kind in "buifc" else x.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise UnfadingError(
            f"In {origin}, x is not an array of numbers ({shortened(error)}). Convert it first."
        ) from error
    if x.ndim < 2 or not x.size or x.dtype.kind == "c":
        raise UnfadingError(
            f"In {origin}, x has shape {x.shape} and type {x.dtype}. "
            "It needs a row of real numbers for each sample, even for a single one."
        )
    _check_finite(origin, x, "x")
    notes = []
    looks_first = x.ndim == 4 and x.shape[1] <= _MOST_CHANNELS < min(x.shape[2:])
    if x.ndim == 4 and (channels == "first" if channels else looks_first):
        x = np.ascontiguousarray(x.transpose(0, 2, 3, 1))
        notes = ["The channels came first, and are put last (channels=last leaves them)"]
    return RawData(origin, x, None if y is None else as_labels(origin, y, len(x))).noting(*notes)


def without_padding(steps: np.ndarray) -> np.ndarray:
    """A series up to where all its channels are NaN for good."""
    filled = np.flatnonzero(~np.isnan(steps).all(axis=1))
    return steps[: filled[-1] + 1] if len(filled) else steps


def unequal_series(x: Any) -> np.ndarray | None:
    """Those of a list of ``[step, channel]`` arrays, or of a 3-D array that is padded with NaN."""
    if isinstance(x, np.ndarray) and x.dtype.kind == "f":
        is_padded = x.ndim == 3 and x.size and np.isnan(x[:, -1]).all(axis=1).any()
        return ragged(map(without_padding, x)) if is_padded else None
    are_objects = isinstance(x, np.ndarray) and x.dtype.kind == "O" and x.ndim == 1
    if not (are_objects or isinstance(x, list | tuple)):
        return None
    try:
        if not len(x) or np.ndim(x[0]) != 2 or not (are_objects or len(set(map(len, x))) > 1):
            return None
        series = [np.asarray(steps, np.float64) for steps in x]
    except TypeError, ValueError:
        return None
    are_alike = all(each.size and each.shape[1:] == series[0].shape[1:] for each in series)
    return ragged(series) if are_alike else None


def _check_finite(origin: str, x: np.ndarray, name: str) -> None:
    if x.dtype.kind == "f" and not (finite := np.isfinite(x)).all():
        place = np.unravel_index(np.argmin(finite), x.shape)
        raise UnfadingError(
            f"In {origin}, {name}[{', '.join(map(str, place))}] is {x[place]}. "
            "Fill in such values, or drop their samples."
        )


def as_labels(origin: str, y: ArrayLike, samples: int) -> NDArray[np.str_]:
    """A label for each sample, from a row or a column of labels or from one-hot rows."""
    y = _as_array(y)
    y = y.T if y.ndim == 2 and len(y) != samples == y.shape[1] else y
    if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y = y.argmax(axis=1)  # One-hot.
    return per_sample(origin, "y", y, samples)


def per_sample(origin: str, name: str, values: ArrayLike, samples: int) -> NDArray[np.str_]:
    """One value for each sample, as text."""
    values = _as_array(values)
    if values.shape not in ((samples,), (samples, 1), (1, samples)):
        raise UnfadingError(
            f"In {origin}, x has {samples:,} samples but {name} has shape {values.shape}. "
            "Give one value for each sample."
        )
    values = values.ravel()
    texts = as_text(
        origin, np.char.decode(values, "utf-8", "replace") if values.dtype.kind == "S" else values
    )
    missing = np.isin(texts, ("", "nan", "NaT", "<NA>"))
    if values.dtype.kind == "O":
        missing |= [value is None for value in values]
    if missing.any():
        raise UnfadingError(
            f"In {origin}, {name}[{np.argmax(missing)}] is missing. Fill it in, or drop the sample."
        )
    return texts


def _as_array(values: ArrayLike) -> np.ndarray:
    # In an array of text, each label would take as much room as the longest.
    are_text = isinstance(values, list | tuple) and all(isinstance(x, str) for x in values)
    return np.asarray(values, object if are_text else None)

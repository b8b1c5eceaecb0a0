"""Gives labels back in the type that they came in. Inside a learner they are text."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from ..datasets.labels import as_text
from ..datasets.raw_data import RawData
from ..datasets.readers import Data


class LabelType(BaseModel):
    """Labels from files stay text, unless others came as an array."""

    #: NumPy's name for it.
    dtype: str = "str"
    #: How a label was given, where that was text and the learner spells it otherwise.
    spellings: dict[str, str] = {}

    def following(self, x: Data, y: Any, data: RawData) -> Self:
        """After the labels of ``data``, which was read from ``x`` and ``y``."""
        if (given := _given(x, y, data)) is None:
            return self
        names, first = np.unique(data.labels(), return_index=True)
        values = np.array(given[first].tolist()) if given.dtype.kind in "OT" else given[first]
        if values.dtype.kind in "biufmM":
            return self.model_copy(update={"dtype": str(values.dtype)})
        pairs = zip(names.tolist(), values.astype(str).tolist(), strict=True)
        spellings = {name: text for name, text in pairs if text != name} | self.spellings
        return self.model_copy(update={"dtype": "str", "spellings": spellings})

    def values(self, labels: Sequence[str]) -> np.ndarray:
        """The labels in this type, a wider one if they need it, or else as text."""
        if self.dtype == "bool" and set(labels) <= {"False", "True"}:
            return np.array(labels) == "True"
        for dtype in () if self.dtype in ("str", "bool") else (self.dtype, "int64", "float64"):
            with suppress(ValueError, OverflowError):
                values = np.array(labels).astype(dtype)
                if as_text("", values).tolist() == list(labels):
                    return values
        return np.array([self.spellings.get(label, label) for label in labels])


def _given(x: Data, y: Any, data: RawData) -> np.ndarray | None:
    """The array or the column that the labels were read from."""
    if y is None and isinstance(x, tuple) and len(x) == 2:
        x, y = x
    if y is not None and data.spans is not None:
        return _of_series(np.asarray(y), data)
    if y is not None:
        return np.ravel(y) if np.size(y) == len(data.x) else None
    is_frame = "pandas" in sys.modules and isinstance(x, sys.modules["pandas"].DataFrame)
    for name, each in x.items() if is_frame or isinstance(x, Mapping) else ():
        is_spare = data.spans is not None and name not in (data.columns or ())
        if is_spare and (given := _of_series(np.asarray(each), data)) is not None:
            return given
        may_be = name not in (data.columns or ()) and np.shape(each) == (len(data.x),)
        if may_be and np.array_equal(as_text(data.origin, each), data.labels()):
            return np.asarray(each)
    return None


def _of_series(values: np.ndarray, data: RawData) -> np.ndarray | None:
    """Each window's label, if all are among these, which are those of recordings or of steps."""
    if not values.ndim or values.size != len(values):
        return None
    values = values.ravel()
    values = values[np.append(True, values[1:] != values[:-1])]
    known = dict(zip(as_text(data.origin, values).tolist(), range(len(values)), strict=True))
    labels = data.labels().tolist()
    return values[[known[label] for label in labels]] if known.keys() >= set(labels) else None

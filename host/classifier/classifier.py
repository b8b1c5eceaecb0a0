"""A learner as a scikit-learn classifier."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_array, check_X_y
from sklearn.utils.multiclass import check_classification_targets

from unfading.rtl.errors import UnfadingError

from ..datasets.formats.arrays import unequal_series
from ..datasets.raw_data import RawData
from ..datasets.readers import Data
from ..portable import Floats
from ..saved.folders import LEARNER
from .keeper import Keeper
from .shelves import MemoryShelf

_PARAMETERS = ("folder", "device", "methods", "plugins")


class InvalidDataError(UnfadingError, ValueError):
    """What scikit-learn's own checks of an array have found."""


class NothingLearnedError(UnfadingError, NotFittedError):
    """A question to a classifier that has no samples yet."""


class Classifier(ClassifierMixin, Keeper, BaseEstimator):
    """Opens the learner in ``folder``, or makes one from the first data it is given.

    ``device``, ``methods`` and ``plugins`` are as for ``Learner``. Other keywords are settings,
    which the folder remembers. Nothing else can learn in the folder until this is closed. Without
    a folder the learner is kept in memory, as are those of all clones and unpickled copies.
    """

    _nothing_learned = NothingLearnedError
    #: Whether arrays are checked as scikit-learn checks them, as they are from ``fit`` on.
    _strict = False
    #: The classes that ``partial_fit`` has been told of.
    _declared: np.ndarray | None = None

    def fit(self, x: Data, y: ArrayLike | None = None) -> Self:
        """Start afresh, and learn these samples as one task."""
        x, y = self._checked(x, y)
        if self.folder is None:
            self._suspend()
            self._shelf = MemoryShelf()
        elif self._unsaved or self._shelf.has(LEARNER):
            raise UnfadingError(
                f"{self.folder} already holds a learner, which fit would replace. To add to it, "
                "call partial_fit or learn_task. To start afresh, choose a new folder or none."
            )
        self._suspend()
        self._closed, self._strict, self._declared = False, True, None
        self._open(deepcopy(self.methods))
        self.learn_task(x, y)
        return self

    def partial_fit(
        self, x: Data, y: ArrayLike | None = None, classes: ArrayLike | None = None
    ) -> Self:
        """As ``learn``. Labels may be new at any time: ``classes`` only adds to ``classes_``."""
        x, y = self._checked(x, y)
        if self.__sklearn_is_fitted__():
            self._check_features(x)
        self._strict = True
        self.learn(x, y)
        if classes is not None:
            self._declared = np.asarray(classes)
        return self

    @override
    def predict_proba(self, x: Data) -> Floats:
        known, classes = super().predict_proba(x), self.classes_
        probabilities = np.zeros((len(known), len(classes)))
        probabilities[:, classes.searchsorted(self._answerer().classes)] = known
        return probabilities

    def score(self, x: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of samples that are right. A recording may have a label for each step."""
        if not self._existing().description.scaling.of_series:
            return float(super().score(x, y, sample_weight))
        data = self.read(x, y)
        answers = self.spelt(self.predict(data))
        return float(accuracy_score(data.y, answers, sample_weight=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted, as the columns of ``predict_proba`` are."""
        adaptive = self._existing()
        known = np.sort(adaptive.label_type.values(adaptive.description.labels))
        return known if self._declared is None else np.union1d(known, self._declared)

    @property
    def n_features_in_(self) -> int:
        """The length of a sample's first axis."""
        return self._existing().description.scaling.shape[0]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """All that it was made with, settings too."""
        return {name: getattr(self, name) for name in _PARAMETERS} | self._settings

    def set_params(self, **changes: Any) -> Self:
        """They hold from the next call on. One that a learner cannot change needs a new ``fit``."""
        self._suspend()
        if "folder" in changes and changes["folder"] is not self.folder:
            self._place(changes["folder"])
        for name in changes.keys() & _PARAMETERS[1:]:
            setattr(self, name, changes[name])
        self._settings |= {name: changes[name] for name in changes if name not in _PARAMETERS}
        return self

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params()
        parameters.update(folder=None, methods=deepcopy(self.methods))
        return type(self)(**parameters)

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.labels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        shelf, device = MemoryShelf(), self.device if isinstance(self.device, str) else "model"
        if self._unsaved:
            self.save()
        if self._shelf.has(LEARNER):
            shelf.write(LEARNER, self._shelf.read(LEARNER))
        parameters = self.get_params() | {"folder": None, "device": device}
        return {"parameters": parameters, "rest": (shelf, self._strict, self._declared)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Keeper.__init__(self, **state["parameters"])
        self._shelf, self._strict, self._declared = state["rest"]

    @override
    def _reading(self) -> dict[str, Any]:
        return ({"exact_labels": True} if self._strict else {}) | super()._reading()

    @override
    def _unlabelled(self, x: Data) -> RawData:
        if self._strict and _is_array(x) and self._existing():
            with _as_ours():
                x = check_array(x, allow_nd=True, estimator=self, input_name="X")
            self._check_features(x)
        return super()._unlabelled(x)

    def _checked(self, x: Data, y: Any) -> tuple[Data, Any]:
        with _as_ours():
            if _is_array(x):
                x, y = check_X_y(x, y, allow_nd=True, estimator=self)
            if y is not None:
                check_classification_targets(y)
        return x, y

    def _check_features(self, x: Data) -> None:
        shape = self._existing().description.scaling.shape
        if _is_array(x) and x.ndim == 2 and len(shape) == 1 and x.shape[1:] != shape:
            raise InvalidDataError(
                f"X has {x.shape[1]} features, but Classifier is expecting {shape[0]} features as "
                "input."
            )


def _is_array(x: Data) -> bool:
    """Paths, tables and recordings of several lengths are left to the readers."""
    if isinstance(x, np.ndarray):
        return unequal_series(x) is None
    if isinstance(x, list | tuple):
        return len(set(map(np.shape, x))) < 2
    is_named = isinstance(x, str | os.PathLike | RawData) or hasattr(x, "columns")
    return not is_named and (not isinstance(x, Mapping) or hasattr(x, "shape"))


@contextmanager
def _as_ours() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidDataError(str(error)) from None

"""The questions that a ``Classifier`` and a ``Predictor`` both answer."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..datasets.raw_data import RawData
from ..datasets.readers import Data
from ..datasets.series import places
from ..portable import Floats
from .answers import Answerer, Scores

if TYPE_CHECKING:
    import pandas


class Answers(ABC):
    """``x`` is anything that can be learned from, with or without labels."""

    def predict(self, x: Data) -> np.ndarray:
        """The likeliest label of each sample, in the type that labels were given in."""
        return self._answerer().labels(self._unlabelled(x))

    def predict_proba(self, x: Data) -> Floats:
        """For each sample, the calibrated probability of each of ``classes_``."""
        return self._answerer().probabilities(self._unlabelled(x))

    def score_samples(self, x: Data) -> Floats:
        """How familiar each sample is: 0 at most, and lower the less it is like those learned."""
        return self._answerer().familiarity(self._unlabelled(x))

    def predict_scores(self, x: Data) -> Scores:
        """Each sample's ``label``, the ``confidence`` in it, and whether it is ``known``."""
        return self._answerer().scores(self._unlabelled(x))

    def predict_windows(self, x: Data) -> pandas.DataFrame:
        """A row for each window of a recording, with its ``label``, ``start`` and ``time``."""
        import pandas

        data = self._unlabelled(x)
        files = {} if data.files is None else {"file": data.files}
        return pandas.DataFrame({"label": self.predict(data)} | places(data) | files)

    def spelt(self, labels: np.ndarray) -> NDArray[np.str_]:
        """Predicted labels as text, spelt as in ``labels`` and in what ``read`` returns."""
        return self._answerer().spelt(labels)

    @abstractmethod
    def _answerer(self) -> Answerer: ...

    @abstractmethod
    def _unlabelled(self, x: Data) -> RawData: ...

"""Labels, probabilities and familiarity for new samples, in a user's own terms."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..datasets.raw_data import RawData
from ..datasets.scaling import LEAST, MOST
from ..errors import LearningWarning
from ..learning.learner import Learner
from ..methods.discriminant import ONE
from ..portable import Floats, softmax
from ..saved.description import Description
from ..saved.snapshots import Snapshot
from .familiarity import Familiarity
from .heads import Head, own_head
from .label_types import LabelType


class Scores(NamedTuple):
    """An entry for each sample."""

    label: np.ndarray
    #: The probability that the label is right, if the sample is of a known class at all.
    confidence: Floats
    #: Whether it is as familiar as 95% of the known classes' samples are.
    known: NDArray[np.bool_]


@dataclass
class Answering:
    """All that a learner answers with, beside its trained weights."""

    head: Head
    label_type: LabelType
    #: Multiplies the logits, so that their softmax is calibrated.
    gain: float = 1
    #: What finds the samples to compare with, and whether those are a hidden layer's features.
    compare: Callable[[], Familiarity | None] | None = None
    deep: bool = False
    threshold: float | None = None

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """A run, or a learner of an earlier version, has only its network."""
        if not (facts := snapshot.facts.get("answering")):
            return cls(Head("network", []), LabelType())
        layers, known = snapshot.part("head"), snapshot.part("familiar")
        return cls(
            Head(facts["head"], [layers[name] for name in sorted(layers)]),
            LabelType.model_validate(facts["label_type"]),
            facts["gain"],
            (lambda: Familiarity(**known)) if known else None,
            facts["deep"],
            facts["threshold"],
        )

    @cached_property
    def familiarity(self) -> Familiarity | None:
        """Found only when it is needed, which it is not for labels."""
        return self.compare() if self.compare else None

    def capture(self, snapshot: Snapshot) -> None:
        """Add it to a snapshot."""
        known = vars(self.familiarity) if self.familiarity else {}
        snapshot.arrays.update({f"familiar/{name}": each for name, each in known.items()})
        snapshot.arrays.update({f"head/{n}": each for n, each in enumerate(self.head.layers)})
        snapshot.facts["answering"] = {
            "head": self.head.kind,
            "label_type": self.label_type.model_dump(),
            **{name: getattr(self, name) for name in ("gain", "deep", "threshold")},
        }


@dataclass(frozen=True)
class Answerer:
    """Labels come from the device. The model finds the same logits for the probabilities."""

    description: Description
    answering: Answering
    #: Holds the network that predicts.
    learner: Learner
    outputs: range

    @cached_property
    def classes(self) -> np.ndarray:
        """The possible answers, sorted."""
        return np.sort(self._values)

    def labels(self, data: RawData) -> np.ndarray:
        """The likeliest of each sample."""
        return self._values[self._best(self.description.scaling.apply(data))]

    def spelt(self, labels: np.ndarray) -> NDArray[np.str_]:
        """Such labels as the learner's own text."""
        names = np.array(self.description.labels)[self.outputs][np.argsort(self._values)]
        return names[self.classes.searchsorted(labels)]

    def probabilities(self, data: RawData) -> Floats:
        """A column for each of the ``classes``."""
        codes = self.learner.encode(self.description.scaling.apply(data))
        return self._probabilities(codes)[:, np.argsort(self._values)]

    def familiarity(self, data: RawData) -> Floats:
        """Higher for a sample that is more like those learned."""
        if (known := self.answering.familiarity) is None:
            raise UnfadingError(
                "This folder does not say which samples are familiar. Use one that `learn` has "
                "added a task to, with a method such as replay or lda."
            )
        # Holding a value near the range seen would hide how strange it is.
        scaling = self.description.scaling.model_copy(update={"least": [LEAST], "most": [MOST]})
        with warnings.catch_warnings(action="ignore", category=LearningWarning):
            codes = self.learner.encode(scaling.apply(data))
        return known.scores(self.learner.frozen().features(codes) if self.answering.deep else codes)

    def scores(self, data: RawData) -> Scores:
        """Each sample's label, and how far to trust it."""
        inputs, threshold = self.description.scaling.apply(data), self.answering.threshold
        known = self.familiarity(data) >= (-np.inf if threshold is None else threshold)
        confidence = self._probabilities(self.learner.encode(inputs)).max(axis=1)
        return Scores(self._values[self._best(inputs)], confidence, known)

    @cached_property
    def _values(self) -> np.ndarray:
        return self.answering.label_type.values(self.description.labels)[self.outputs]

    def _best(self, inputs: np.ndarray) -> NDArray[np.int64]:
        return self.learner.predict(inputs, outputs=self.outputs) - self.outputs.start

    def _probabilities(self, codes: np.ndarray) -> Floats:
        network = own_head(self.learner).frozen(self.learner)
        logits = network.logits(codes)[:, self.outputs].astype(np.float64)
        # A tie goes to the first output, as on the device, however the columns are then sorted.
        logits[np.arange(len(logits)), logits.argmax(axis=1)] += 1 / ONE
        return softmax(logits * (self.answering.gain / ONE))

"""What testing a learner on samples that it had not learned has shown."""

from collections import Counter
from math import ceil, floor
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ..portable import Floats, softmax
from .heads import Kind

#: The share of familiar samples that are to be called known.
_PASSING = 0.95
_SHARPNESS_RANGE, _HALVINGS = (1e-4, 1e3), 20


class Verdict(BaseModel):
    """Which head predicts, and how far its answers can be trusted."""

    head: Kind = "network"
    #: What the samples were to the networks that answered. Only `training` ones had been learned.
    source: Literal["held-out", "cross-validation", "training"] = "training"
    #: A class, what its samples were taken for, and how many of them.
    confusion: list[tuple[int, int, int]] = []
    #: Multiplies the logits, once those are in units of their typical lead.
    sharpness: float = 3
    #: The least familiarity of a known sample, if any sample could be tested.
    threshold: float | None = None
    #: How many samples the learner had been given by then, and how many classes.
    seen: int = 0
    classes: int = 0

    def calibrated(self, y: NDArray[np.int64], logits: Floats, familiarity: Floats) -> Self:
        """With what these answers show."""
        if not len(y):
            return self
        answers = logits.argmax(axis=1)
        pairs = Counter(zip(y.tolist(), answers.tolist(), strict=True))
        # A new sample ranks anywhere among these with equal chance.
        rank = min(max((len(y) + 1) * (1 - _PASSING) - 1, 0), len(y) - 1)
        lower, upper = np.sort(familiarity)[[floor(rank), ceil(rank)]]
        found = {
            "confusion": sorted((*pair, count) for pair, count in pairs.items()),
            "sharpness": _sharpness(logits, int((answers == y).sum())),
            "threshold": float(lower + (upper - lower) * (rank % 1)),
        }
        return self.model_copy(update=found)


def _sharpness(logits: Floats, right: int) -> float:
    """The factor at which mean confidence is the accuracy. A few right answers prove little, so
    half a wrong one is added."""
    wanted, (low, high) = (right + 1 / 2) / (len(logits) + 1), _SHARPNESS_RANGE
    for _ in range(_HALVINGS):
        middle = float(np.sqrt(low * high))
        confident = softmax(logits * middle).max(axis=1).mean() > wanted
        low, high = (low, middle) if confident else (middle, high)
    return middle

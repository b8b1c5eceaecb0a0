"""Tests each head on samples that it was not made from, and chooses the one that predicts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from ..datasets.overlaps import found_spans
from ..datasets.splits import are_windows, window_folds
from ..grouping import rank_within
from ..learning.learner import Learner
from ..learning.samples import Inputs
from ..portable import Floats
from .examples import Examples
from .familiarity import Familiarity
from .heads import ON_INPUTS, Kind, make_head, typical_lead
from .verdict import Verdict

_FOLDS = 5
#: No more folds are tried once this many samples are tested: the first figure while each fold
#: trains a network, and otherwise the second.
_ENOUGH_TO_TRAIN, _ENOUGH = 100, 300
#: Another head replaces the favourite if it is better by this many standard errors.
MARGIN = 1.5

#: Trains a network like the learner's own from the start, on these samples alone.
type Trainer = Callable[[Examples], Learner]


@dataclass(frozen=True)
class _Round:
    """Samples to make heads of and to test them on, and a network that has not seen the latter."""

    learner: Learner
    taught: Examples
    tested: Examples

    def logits(self, kind: Kind) -> Floats:
        network = make_head(kind, self.learner, self.taught).frozen(self.learner)
        return network.logits(self.tested.codes) / typical_lead(network, self.taught)

    def familiarity(self, kind: Kind) -> Floats:
        known = familiar(kind, self.learner, self.taught)
        return known.scores(compared_as(kind, self.learner, self.tested.codes))


def compared_as(kind: Kind, learner: Learner, codes: Inputs) -> Inputs:
    """What familiarity is judged by: the inputs or, after convolutions, what those make of them."""
    return learner.frozen().features(codes) if is_deep(kind, learner) else codes


def is_deep(kind: Kind, learner: Learner) -> bool:
    """Whether the head sees its samples through convolutions."""
    return kind not in ON_INPUTS and bool(learner.network.body)


def familiar(kind: Kind, learner: Learner, examples: Examples) -> Familiarity:
    """What is familiar to a head that was made of these samples."""
    if is_deep(kind, learner):
        examples = examples.seen_as(compared_as(kind, learner, examples.codes))
    return Familiarity.of(examples)


def on_held_out(kinds: Sequence[Kind], learner: Learner, kept: Examples, held: Examples) -> Verdict:
    """``kinds`` are the heads to choose among, with the favourite first."""
    only = _Round(learner, kept, held)
    logits = {kind: [only.logits(kind)] for kind in kinds}
    return _decided(Verdict(source="held-out"), [only], logits, MARGIN)


def cross_validated(
    kinds: Sequence[Kind],
    learner: Learner,
    kept: Examples,
    train: Trainer,
    channels: int | None,
    margin: float,
) -> Verdict:
    """The same without samples to spare. Heads that need a network get a new one for each fold,
    and so stay in the running only while they lead. Series have ``channels``."""
    rounds: list[_Round] = []
    logits: dict[Kind, list[Floats]] = {kind: [] for kind in kinds}
    for taught, tested in _folds(kept, learner.random("folds"), channels):
        trains = any(kind not in ON_INPUTS for kind in logits)
        if sum(len(each.tested) for each in rounds) >= (_ENOUGH_TO_TRAIN if trains else _ENOUGH):
            break
        rounds.append(latest := _Round(train(taught) if trains else learner, taught, tested))
        for kind, found in logits.items():
            found.append(latest.logits(kind))
        right = {kind: each.sum() for kind, each in _right(rounds, logits).items()}
        logits = {
            kind: found
            for kind, found in logits.items()
            if kind in ON_INPUTS or kinds[0] not in ON_INPUTS or right[kind] > right[kinds[0]]
        }
    verdict = Verdict(head=kinds[0], source="cross-validation")
    return _decided(verdict, rounds, logits, margin) if rounds else verdict


def _folds(
    kept: Examples, random: np.random.RandomState, channels: int | None
) -> Iterator[tuple[Examples, Examples]]:
    """Each holds a share of every class, but never a class's only sample."""
    if channels and are_windows(spans := found_spans(kept.codes, channels)):
        return ((kept[a], kept[b]) for a, b in window_folds(spans, kept.y, _FOLDS, random))
    ranks = rank_within(kept.y, random.permutation(len(kept)))
    folds = np.where(np.bincount(kept.y)[kept.y] > 1, ranks % _FOLDS, -1)
    return ((kept[folds != fold], kept[folds == fold]) for fold in range(folds.max() + 1))


def _right(rounds: Sequence[_Round], logits: dict[Kind, list[Floats]]) -> dict[Kind, np.ndarray]:
    y = np.concatenate([each.tested.y for each in rounds])
    return {kind: np.concatenate(found).argmax(axis=1) == y for kind, found in logits.items()}


def _decided(
    verdict: Verdict, rounds: Sequence[_Round], logits: dict[Kind, list[Floats]], margin: float
) -> Verdict:
    right = _right(rounds, logits)
    favourite, *rivals = right

    def is_better(kind: Kind) -> bool:
        lead = right[kind].sum() - right[favourite].sum()
        return bool(lead > margin * sqrt((right[kind] != right[favourite]).sum()))

    head = max(filter(is_better, rivals), key=lambda kind: right[kind].sum(), default=favourite)
    return verdict.model_copy(update={"head": head}).calibrated(
        np.concatenate([each.tested.y for each in rounds]),
        np.concatenate(logits[head]),
        np.concatenate([each.familiarity(head) for each in rounds]),
    )

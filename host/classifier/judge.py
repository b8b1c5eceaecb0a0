"""Puts a learner on trial when that is due, and works out what it answers with."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from unfading.rtl.errors import UnfadingError

from ..datasets.summary import Summary, some
from ..learning.learner import Learner
from ..learning.samples import Indices, Inputs
from ..learning.suiting import suited_training
from ..methods.discriminant import ONE, deviations
from ..methods.lda import StreamingDiscriminant
from ..methods.replay import Replay
from ..portable import Floats
from ..saved.description import Description
from .answers import Answering
from .examples import Examples
from .familiarity import Familiarity
from .heads import Kind, make_head, own_head, typical_lead
from .held_out import HeldOut
from .label_types import LabelType
from .options import Policy
from .plain import trained
from .prototypes import neurons
from .trial import MARGIN, cross_validated, familiar, is_deep, on_held_out
from .verdict import Verdict

#: A costly trial is repeated once there are this many times as many samples.
_GROWTH = 1.2
#: Up to this many samples a trial is cheap; and none uses more than the second figure.
_FEW, _MOST_TRIED = 1000, 10_000
#: The most hidden neurons and weights that prototypes may take.
_MOST_NEURONS, _MOST_WEIGHTS = 544, 1 << 20
#: With up to this many samples a class, each is favoured over a dense network.
_FEW_FOR_PROTOTYPES, _FEW_FOR_LDA = 100, 20
#: With up to this many, convolutions that start from nothing are only narrowly the favourite.
_SCANT = 5
#: On more inputs than this, a dense network is slow to try, and does not beat prototypes.
_WIDE = 256


@dataclass(frozen=True)
class Judge:
    """For a learner as it is now. It changes nothing."""

    learner: Learner
    description: Description
    seen: Summary
    #: The settings that the user gave.
    chosen: Collection[str]
    policy: Policy
    held: HeldOut
    #: Whether samples have been repeated, so that they count for more.
    has_repeats: bool

    @cached_property
    def units(self) -> Floats:
        """What one of each of the device's inputs is worth in the user's own units."""
        inputs = self.learner.network.inputs
        if self.learner.settings.network == "resnet18":
            return np.ones(inputs)
        scaling = self.description.scaling
        nought, one = scaling.features(np.array([[0], [ONE]]).repeat(inputs, axis=1))
        return np.maximum(one - nought, 1e-100)

    @cached_property
    def kept(self) -> Examples | None:
        """The samples that the learner's method keeps, if it keeps any."""
        if (remembered := self.learner.remembered()) is None or not len(remembered[1]):
            return None
        return Examples.of(*remembered, self.units, merged=self.has_repeats).at_most(_MOST_TRIED)

    def is_due(self, last: Verdict | None, *, task_ends: bool) -> bool:
        """Whether to test again. A long stream of small lessons is tested ever more rarely."""
        classes, samples = len(self.seen.count), int(self.seen.count.sum())
        if not last or last.classes != classes or not last.seen <= samples < _GROWTH * last.seen:
            return True
        if last.head == "prototypes" and self.kept and last.head not in self._contenders(self.kept):
            return True
        return task_ends and samples > last.seen and (samples <= _FEW or self.held.cover(classes))

    def trial(self, kept: Examples) -> Verdict:
        """Test the heads on samples that they have not learned."""
        kinds, held = self._contenders(kept), self.held
        if held.cover(len(self.seen.count)):
            tested = Examples.of(held.codes, held.y, self.units)
            return self._dated(on_held_out(kinds, self.learner, kept, tested))
        channels = self.description.scaling.channels
        learner, is_scant = self.learner, len(kept) <= _SCANT * len(kept.labels)
        doubted = is_scant and bool(learner.network.body) and not learner.pretrained
        margin = MARGIN / 2 if doubted else MARGIN
        return self._dated(cross_validated(kinds, learner, kept, self._train, channels, margin))

    def estimate(self, last: Verdict | None, inputs: np.ndarray, y: Indices) -> Verdict:
        """The best that can be said where no samples are kept, from those just learned."""
        learner, rows = self.learner, some(np.argsort(y, kind="stable"), _FEW)
        codes, y = learner.encode(inputs[rows]), y[rows].astype(np.int64)
        familiarity = np.zeros(len(y))
        if means := self._class_means():
            compared = learner.frozen().features(codes) if self._discriminant else codes
            familiarity = means.scores(compared) * _optimism(means, compared, y, self.seen.count)
        logits = own_head(learner).frozen(learner).logits(codes) / ONE
        verdict = Verdict().calibrated(y, logits, familiarity)
        thresholds = [verdict.threshold if self.seen.count[y].max(initial=0) > 1 else None]
        # The other classes may vary more. But scores beside a single class are on another scale.
        if last and last.classes > 1 and len(np.unique(y)) < len(self.seen.count):
            thresholds.append(last.threshold)
        threshold = min((each for each in thresholds if each is not None), default=None)
        return self._dated(verdict.model_copy(update={"threshold": threshold}))

    def answering(self, verdict: Verdict | None, label_type: LabelType) -> Answering:
        """The head that a trial chose, made from all the samples that are kept now."""
        learner = self.learner
        if not verdict:
            return Answering(own_head(learner), label_type)
        if verdict.source == "training" or not (kept := self.kept):
            head, gain, deep = own_head(learner), verdict.sharpness, bool(self._discriminant)
            return Answering(head, label_type, gain, self._class_means, deep, verdict.threshold)
        head = make_head(verdict.head, learner, kept)
        gain = verdict.sharpness * ONE / typical_lead(head.frozen(learner), kept)
        compare, deep = partial(familiar, head.kind, learner, kept), is_deep(head.kind, learner)
        return Answering(head, label_type, gain, compare, deep, verdict.threshold)

    def _dated(self, verdict: Verdict) -> Verdict:
        counts = self.seen.count
        return verdict.model_copy(update={"seen": int(counts.sum()), "classes": len(counts)})

    def _contenders(self, kept: Examples) -> list[Kind]:
        """The heads to try, with the favourite first."""
        network, width, samples = self.learner.network, neurons(kept), self.seen.count.sum()
        weights = width * (network.inputs + network.outputs)
        fits = width <= _MOST_NEURONS and weights <= _MOST_WEIGHTS
        if self.policy.head == "prototypes" and not fits:
            raise UnfadingError(
                f"head=prototypes would need {width:,} neurons for these samples, and may have "
                f"{min(_MOST_NEURONS, _MOST_WEIGHTS * width // weights):,}. Set head=auto."
            )
        if self.policy.head != "auto":
            return [self.policy.head]
        if self.learner.output_layer() is not None or not self.learner.settings.epochs:
            return ["network"]
        if self.learner.pretrained:  # The other heads would leave out all that it came with.
            return ["network", "lda-hidden"] if len(kept.labels) > 1 else ["network"]
        if len(kept.labels) < 2:
            return ["lda"]
        fits &= int(samples) <= 2 * len(kept)
        if "hidden" in self.chosen:  # Perhaps to fit a small device.
            own = sum(rows * columns for rows, columns in network.shapes)
            fits &= width <= sum(network.hidden) and weights <= own
        worked_out: list[Kind] = ["prototypes", "lda"] if fits else ["lda"]
        learned: list[Kind] = ["network", "lda-hidden"]
        few = (_FEW_FOR_PROTOTYPES if fits else _FEW_FOR_LDA) * len(kept.labels)
        if network.body or samples > few:
            return learned + worked_out
        return worked_out if fits and network.inputs > _WIDE else worked_out + learned

    def _train(self, examples: Examples) -> Learner:
        description, samples = self.description, len(examples)
        changes: dict[str, Any] = suited_training(
            description.scaling,
            self.seen,
            description.settings,
            self.chosen,
            samples,
            pretrained=description.start,
        )
        for method in self.learner.methods:
            if isinstance(method, Replay) and method.output_layer(self.learner) is not None:
                changes |= {"method": "replay", "prediction": "nearest-mean"}
        if self._discriminant:
            changes |= {"method": "lda", "shrink": 0}
        return trained(description, examples, changes)

    @property
    def _discriminant(self) -> StreamingDiscriminant | None:
        return next((m for m in self.learner.methods if isinstance(m, StreamingDiscriminant)), None)

    def _class_means(self) -> Familiarity | None:
        """They stand in for samples where none are kept."""
        if self._discriminant:
            state = self._discriminant.state
            counts, means = state["counts"], state["means"]
            within = np.diagonal(state["scatter"]) / counts.sum()
        elif self.learner.settings.network != "resnet18":
            counts, means = self.seen.count, self.description.scaling.codes(self.seen.mean)
            variance = (self.seen.variance * counts[:, None]).sum(axis=0) / counts.sum()
            within = variance * np.square(ONE / self.units)
        else:
            return None
        labels = np.flatnonzero(counts)
        means = np.rint(means[labels]).astype(np.int16)
        return Familiarity(means, labels, deviations(within, within + means.var(axis=0)))


def _optimism(means: Familiarity, codes: Inputs, y: Indices, counts: Indices) -> Floats:
    """How many times farther from its class's mean each sample would lie if it were new. It has
    drawn that mean towards itself, and raised the variances that its distance is divided by."""
    variances, factors = np.square(means.scale), []
    for row, place, count in zip(codes, means.y.searchsorted(y), counts[y], strict=True):
        squares, others = np.square(row - means.codes[place].astype(np.float64)), max(count - 1, 1)
        without = np.maximum(variances - squares * (count / others / counts.sum()), variances / 64)
        narrowing = ((squares / without).sum() + 1) / ((squares / variances).sum() + 1)
        factors.append(narrowing * (count + 1) / others)
    return np.sqrt(factors)

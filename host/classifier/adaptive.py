"""A learner that adapts to its data: its scaling, its outputs and its defaults."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..datasets.labels import class_names, numbered
from ..datasets.raw_data import RawData, check_classes
from ..datasets.scaling import Scaling
from ..datasets.summary import Summary, some
from ..learning.catalogue import Catalogue
from ..learning.learner import Learner
from ..learning.protection import protect, start_decay
from ..learning.rescaling import convert_samples, make_room, move_point, rescale_inputs
from ..learning.suiting import (
    kind_of_network,
    preferred,
    rehearses,
    remembers,
    suited_network,
    suited_training,
)
from ..methods.balance import is_minor
from ..methods.replay import Replay
from ..networks.announcing import announce
from ..networks.importing.importer import Importer
from ..saved.description import Description
from ..saved.learners import capture, restore, saved_points
from ..saved.snapshots import Snapshot
from ..settings.reading import Reading
from ..settings.training import Settings
from .admission import Admitted, following
from .answers import Answering
from .drift import has_drifted, repeats
from .held_out import HeldOut
from .judge import Judge
from .label_types import LabelType
from .options import Policy
from .reopening import check_lasting, guessed_summary
from .verdict import Verdict

DEFAULT_METHOD = "replay"
#: An imported network is tested on this many samples before it learns them.
_MOST_TESTED = 10_000

#: Makes a ``Learner`` from the shape of a sample, the number of outputs and settings.
type Maker = Callable[..., Learner]
#: Scaled inputs, and their outputs.
type ScaledSamples = tuple[np.ndarray, NDArray[np.int64]]


@dataclass
class AdaptiveLearner:
    """A ``Learner`` with all that it takes to teach it in a user's own labels and units."""

    learner: Learner
    description: Description
    #: What all the data so far was like.
    seen: Summary
    #: The settings that the user gave, which no default replaces.
    chosen: Collection[str]
    make: Maker
    policy: Policy
    held: HeldOut
    label_type: LabelType = field(default_factory=LabelType)
    #: There is none before the first lesson, or in a folder that an earlier version saved.
    verdict: Verdict | None = None
    #: Whether samples have been repeated, so that they count for more.
    has_repeats: bool = False
    _answering: Answering | None = None

    def __post_init__(self) -> None:
        if self.policy.head not in ("auto", "network") and not remembers(self.learner.methods):
            self.learner.close()
            raise UnfadingError(
                f"head={self.policy.head} is made from kept samples, and the method "
                f"{self.learner.settings.method} keeps none. Leave out head, or use replay."
            )

    @classmethod
    def begin(
        cls,
        data: RawData,
        reading: Reading,
        chosen: Mapping[str, Any],
        catalogue: Catalogue,
        make: Maker,
    ) -> tuple[Self, ScaledSamples]:
        """A new one for its first data, and that data's lesson."""
        labels = class_names(data.labels())
        check_classes(data, labels)
        policy, chosen = _apart(chosen)
        given = {"method": DEFAULT_METHOD, **chosen}
        methods = catalogue.create(catalogue.resolve(Settings, given))
        given |= kind_of_network(data.x.shape[1:], {*given, *preferred(methods)})
        usual, y = catalogue.resolve(Settings, given), numbered(data.labels(), labels)
        keep = reading.glitches == "keep"
        scaling, seen, sound = Scaling.fit(data, y, keep=keep, alike=usual.network != "mlp")
        suited = suited_network(scaling, usual, {*given, *preferred(methods)})
        settings = catalogue.resolve(Settings, suited | given)
        pretrained = None
        if settings.imports:
            rows = scaling.rows(data)[sound]
            pretrained = Importer(settings, scaling.shape).calibrated(
                rows, y[sound], labels, scaling
            )
            scaling = pretrained.scaling.following(seen, keep=keep, fixed=True)
        description = Description(
            settings=settings,
            reading=reading,
            scaling=scaling,
            labels=labels,
            pretrained=pretrained,
        )
        learner = _made(make, description)
        if any(scaling.compressed):
            description.scaling = following(scaling, seen, learner, keep_glitches=keep)
        held = HeldOut.none(learner)
        adaptive = cls(learner, description, seen, set(chosen), make, Policy.of(policy), held)
        inputs = description.scaling.apply(data)
        if pretrained:
            announce(settings.network, pretrained, labels, partial(_accuracy, learner, inputs, y))
        if not sound.all():
            inputs, y = inputs[sound], y[sound]
        return adaptive, adaptive._lesson(inputs, y)

    @classmethod
    def restore(
        cls, snapshot: Snapshot, chosen: Mapping[str, Any], catalogue: Catalogue, make: Maker
    ) -> Self:
        """The one that was captured, with any settings that are now ``chosen`` anew."""
        description, facts = Description.of(snapshot), snapshot.facts
        policy, chosen = _apart(chosen)
        before = description.settings
        passing = set() if before.epochs else {"epochs"}  # A later task is not only tested.
        settings = catalogue.resolve(Settings, before.model_dump(exclude=passing) | chosen)
        check_lasting(before, settings, catalogue)
        description = description.model_copy(update={"settings": settings})
        learner = _made(make, description)
        restore(learner, snapshot)
        stored, held = snapshot.part("seen"), snapshot.part("held")
        answering = Answering.restore(snapshot)
        adaptive = cls(
            learner,
            description,
            Summary(**stored) if stored else guessed_summary(learner, description.scaling),
            {*facts["chosen"]} - passing | {*chosen},
            make,
            Policy.of(facts.get("policy", {}) | policy),
            HeldOut(**held) if held else HeldOut.none(learner),
            answering.label_type,
            Verdict.model_validate(facts["verdict"]) if facts.get("verdict") else None,
            facts.get("has_repeats", False),
        )
        if settings.weight_point != before.weight_point:
            move_point(learner, learner.methods, saved_points(snapshot, before.weight_point))
        elif adaptive.verdict:
            adaptive._answering = answering
        if adaptive.policy.head != Policy.of(facts.get("policy", {})).head:
            adaptive._retry()
        return adaptive

    def capture(self, **facts: Any) -> Snapshot:
        """All that it knows."""
        snapshot = capture(
            self.learner,
            description=self.description.model_dump(),
            chosen=sorted(self.chosen),
            policy=self.policy.model_dump(),
            verdict=self.verdict and self.verdict.model_dump(),
            has_repeats=self.has_repeats,
            **facts,
        )
        for part, arrays in ("seen", self.seen), ("held", self.held):
            snapshot.arrays.update({f"{part}/{name}": each for name, each in vars(arrays).items()})
        self.answering.capture(snapshot)
        return snapshot

    @property
    def answering(self) -> Answering:
        """Worked out when it is first needed after a lesson."""
        self._answering = self._answering or self._judge().answering(self.verdict, self.label_type)
        return self._answering

    def adapt(self, admitted: Admitted) -> ScaledSamples:
        """Get ready for later data, and return its lesson."""
        old, new, outdated = self.description.scaling, admitted.scaling, admitted.outdated
        if admitted.labels != self.description.labels:
            self._grow(admitted.labels)
        for method in self.learner.methods if len(outdated) else ():
            method.forget(self.learner, outdated)
        self.held.forget(outdated)
        if (new.offset, new.spread) != (old.offset, old.spread):
            self._rescale(old, new)
        make_room(self.learner, self.learner.methods)
        changes = {"labels": admitted.labels, "scaling": new}
        self.description, self.seen = self.description.model_copy(update=changes), admitted.seen
        bent = new.compressed != old.compressed and any(new.compressed + old.compressed)
        return self._lesson(admitted.inputs, admitted.y, unsettled=bent or bool(len(outdated)))

    def assess(self, lesson: ScaledSamples | None, *, task_ends: bool) -> None:
        """After a lesson or a task: choose the head, and find how far to trust it."""
        judge, self._answering = self._judge(), None
        if self.learner.remembered() is None:
            self.verdict = judge.estimate(self.verdict, *lesson) if lesson else self.verdict
        elif judge.is_due(self.verdict, task_ends=task_ends):
            self._retry()

    def _retry(self) -> None:
        if (judge := self._judge()).kept:
            self.verdict, self._answering = judge.trial(judge.kept), None

    def _judge(self) -> Judge:
        known = self.learner, self.description, self.seen
        return Judge(*known, self.chosen, self.policy, self.held, self.has_repeats)

    def _lesson(
        self, inputs: np.ndarray, y: NDArray[np.int64], *, unsettled: bool = False
    ) -> ScaledSamples:
        """A learner is ``unsettled`` if its weights no longer suit what it keeps."""
        learner, description, self._answering = self.learner, self.description, None
        remembered, samples = learner.remembered(), len(y)
        counts = np.ones(len(y), np.int64)
        if remembered:
            counts[self.held.take(learner, self.seen, inputs, y)] = 0
            samples += len(remembered[1])
            if self.policy.adapt and np.isin(y, remembered[1]).any():
                codes, units = learner.encode(inputs), self._judge().units
                counts *= self._emphasis(y) if has_drifted(*remembered, codes, y, units) else 1
        if (counts > 1).any():
            self.has_repeats = unsettled = True
        if unsettled and self.verdict:
            self.verdict = self.verdict.model_copy(update={"seen": 0})

        has_every_class = not learner.steps or rehearses(learner.methods, description.settings)
        suited = suited_training(
            description.scaling,
            self.seen,
            description.settings,
            {*self.chosen, *preferred(learner.methods)},
            samples if has_every_class else None,
            minor=bool(remembered and not unsettled and is_minor(remembered[1], y)),
            pretrained=learner.pretrained,
        )
        learner.configure(description.settings.model_copy(update=suited))
        learner.lesson = None
        # Again, because a pull holds the rate, which has only now been settled.
        if not learner.task:
            start_decay(learner)
        elif not learner.watch.steps:
            protect(learner, learner.methods)
        return (inputs, y) if (counts == 1).all() else (inputs.repeat(counts, 0), y.repeat(counts))

    def _emphasis(self, y: NDArray[np.int64]) -> NDArray[np.int64]:
        """That of an earlier drift ends, or its repeats would crowd out other samples."""
        for method in self.learner.methods if self.has_repeats else ():
            if isinstance(method, Replay):
                method.drop_repeats(y)
        remembered = self.learner.remembered()
        return repeats(remembered[1] if remembered else y[:0], y)

    def _grow(self, labels: list[str]) -> None:
        snapshot = capture(self.learner)
        self.learner.close()
        try:
            self.learner = _made(self.make, self.description.model_copy(update={"labels": labels}))
        except UnfadingError:
            self.learner = _made(self.make, self.description)  # The attempt took the device.
            raise
        finally:
            restore(self.learner, snapshot)

    def _rescale(self, old: Scaling, new: Scaling) -> None:
        overall = (self.seen.alike() if len(old.offset) == 1 else self.seen).overall()
        used = (overall.low < overall.high) & (np.count_nonzero(self.seen.count) > 1)
        gain = np.divide(old.spread, new.spread)
        shift = np.subtract(old.offset, new.offset) / new.spread

        def converted(codes: np.ndarray) -> np.ndarray:
            return new.codes(old.features(codes))

        convert_samples(self.learner.methods, converted)
        self.held.codes = converted(self.held.codes)
        rescale_inputs(self.learner, self.learner.methods, gain, shift, used)


def _apart(chosen: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings of the ``Policy``, and those of the ``Learner``."""
    policy = {name: chosen[name] for name in chosen if name in Policy.model_fields}
    return policy, {name: chosen[name] for name in chosen if name not in policy}


def _made(make: Maker, description: Description) -> Learner:
    shape, outputs = description.scaling.shape, len(description.labels)
    return make(shape, outputs, pretrained=description.start, **description.settings.model_dump())


def _accuracy(learner: Learner, inputs: np.ndarray, y: NDArray[np.int64]) -> str:
    rows = some(np.argsort(y, kind="stable"), _MOST_TESTED)
    return (
        f"{np.mean(learner.predict(inputs[rows]) == y[rows]):.1%} on {len(rows):,} of the samples"
    )

"""Keeps a learner safe while it learns: whole tasks, checkpoints, and a way back."""

from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, override

from numpy.typing import ArrayLike

from unfading.firmware.device import Device
from unfading.rtl.errors import UnfadingError

from ..datasets.raw_data import RawData
from ..datasets.readers import Data, read_data
from ..devices import open_device
from ..learning.catalogue import Catalogue, OwnMethods, Plugins
from ..learning.learner import Learner, Progress
from ..saved.folders import CHECKPOINT, LEARNER, Pacer
from ..saved.learners import capture, restore
from ..saved.snapshots import fingerprint
from ..settings.reading import Reading
from ..settings.training import Settings
from .adaptive import AdaptiveLearner, ScaledSamples
from .admission import admit
from .answers import Answerer
from .asking import Answers
from .damage import Baseline, contradictions
from .heads import Kind
from .label_types import LabelType
from .options import Options, Policy
from .performance import Performance
from .shelves import FolderShelf, MemoryShelf, Shelf
from .stand_in import StandIn


class Keeper(Answers):
    """All of a ``Classifier`` that does not need scikit-learn, which is slow to import."""

    _nothing_learned: type[UnfadingError] = UnfadingError

    def __init__(
        self,
        folder: str | Path | None = None,
        *,
        device: str | Device = "model",
        methods: OwnMethods = (),
        plugins: Plugins = (),
        **settings: Any,
    ) -> None:
        self.device, self.methods, self.plugins, self._settings = device, methods, plugins, settings
        self._place(folder)
        self._opened: ExitStack | None = None
        self._adaptive: AdaptiveLearner | None = None
        self._stand_in = StandIn()
        #: What it knew when it was last saved, if it has learned since.
        self._baseline: Baseline | None = None
        self._unsaved = self._cut_short = self._doubtful = self._closed = False
        if folder is not None:
            try:
                self._resolve(methods)
            except UnfadingError, TypeError:
                return  # As scikit-learn asks, a bad parameter is reported when it is first used.
            self._open(methods)

    @property
    def labels(self) -> list[str]:
        """The classes so far as text, in the order of the outputs."""
        return list(adaptive.description.labels) if (adaptive := self._current()) else []

    @property
    def learner(self) -> Learner:
        """The learner underneath. A new one takes its place when the outputs grow."""
        return self._existing().learner

    @property
    def head_(self) -> Kind:
        """What predicts."""
        return verdict.head if (verdict := self._existing().verdict) else "network"

    def performance(self) -> Performance | None:
        """How well it does on samples that it has not learned, if its method keeps any to test."""
        return Performance.of(self._existing().verdict, self.labels)

    def read(self, x: Data, y: ArrayLike | None = None) -> RawData:
        """Read and check labelled data, as ``learn`` would."""
        self._check_open()
        if adaptive := self._current():
            return adaptive.description.read(x, y, labelled=True, **self._reading())
        return read_data(x, y, reading=Reading.of(self._reading()).suiting(self._options.network))

    def learn(self, x: Data, y: ArrayLike | None = None) -> None:
        """Learn from more samples of the current task. New labels get new outputs."""
        data = self.read(x, y)
        lesson = self._prepare(data.training_part(), self._label_type().following(x, y, data))
        self._unsaved = False  # Half a lesson is never saved.
        self.learner.learn(*lesson)
        self._existing().assess(lesson, task_ends=False)
        self._unsaved = True
        if self._doubtful:
            self.save()
        else:
            self._pacer.when_due(self.save)

    def consolidate(self) -> None:
        """End the current task, so that the method protects it from now on, and save."""
        self._end_task(None, None)

    def learn_task(
        self, x: Data, y: ArrayLike | None = None, *, progress: Progress = lambda _: None
    ) -> bool:
        """``learn`` and ``consolidate`` as one step, which the folder takes whole or not at all.

        If it is cut short, the same call goes on from a checkpoint. If it had finished, the same
        call does nothing and returns false.
        """
        if self._unsaved:
            self.save()
        data, shelf = self.read(x, y), self._shelf
        label_type, data = self._label_type().following(x, y, data), data.training_part()
        task = fingerprint(data.x, data.labels())
        if self._current() and self._is_latest(task) and "repeat" not in self._options.allow:
            shelf.drop(CHECKPOINT)
            if self._existing().policy != self._saved_policy:
                self.save()
            return False
        lesson = self._prepare(data, label_type)
        learner = self.learner

        def between_batches(samples: int) -> None:
            self._pacer.when_due(lambda: shelf.write(CHECKPOINT, capture(learner, call=call)))
            progress(samples)

        try:
            settings = learner.settings.model_dump_json()
            call = [learner.weights_sha256(), settings, *self.labels, learner.steps, task]
            if (
                shelf.has(CHECKPOINT)
                and (saved := shelf.read(CHECKPOINT)).facts.get("call") == call
            ):
                restore(learner, saved)
            learner.learn(*lesson, progress=between_batches, resume=True)
            self._end_task(task, lesson)
        except BaseException:
            self._cut_short = True
            raise
        shelf.drop(CHECKPOINT)
        return True

    def undo(self) -> None:
        """Take back an unfinished task or, if there is none, the last one."""
        if self._unsaved:
            self.save()
        self._existing()
        self._shelf.take_back()
        self._load()

    def save(self) -> None:
        """``learn`` does this now and then, and ``consolidate`` and ``close`` always."""
        self._check_damage()
        self._write(None if self._unsaved else self._latest)

    def close(self) -> None:
        """Save, and leave the folder and the device to others."""
        try:
            self._suspend()
        finally:
            self._closed = True

    def __enter__(self) -> Self:
        self._current()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @override
    def _answerer(self) -> Answerer:
        return self._stand_in.answerer(self._existing(), self._device)

    @override
    def _unlabelled(self, x: Data) -> RawData:
        return self._existing().description.read(x, labelled=False, **self._reading())

    def _reading(self) -> dict[str, Any]:
        return {name: self._given[name] for name in self._given if name in Reading.model_fields}

    def _label_type(self) -> LabelType:
        return adaptive.label_type if (adaptive := self._current()) else LabelType()

    def _place(self, folder: str | Path | None) -> None:
        self.folder = Path(folder).expanduser() if isinstance(folder, str | PathLike) else folder
        self._shelf: Shelf = MemoryShelf() if self.folder is None else FolderShelf(self.folder)

    def _resolve(self, methods: OwnMethods) -> None:
        self._catalogue = Catalogue(methods, self.plugins)
        self._options = options = self._catalogue.resolve(Options, self._settings)
        self._given = self._settings | options.model_dump(include=set(self._settings))
        self._pacer = Pacer(options.checkpoint_seconds)

    def _open(self, methods: OwnMethods) -> None:
        self._resolve(methods)
        with ExitStack() as opened:
            opened.enter_context(self._shelf.taken())
            device = self.device
            if isinstance(device, str):
                device = opened.enter_context(open_device(device))
            self._device = device
            self._make = partial(Learner, device=device, methods=methods, plugins=self.plugins)
            try:
                self._load()
            except BaseException:
                self._release()
                raise
            self._opened = opened.pop_all()

    def _suspend(self) -> None:
        """Save and let go of everything, until it is next used."""
        if self._opened:
            with self._opened:
                try:
                    if self._unsaved:
                        self.save()
                finally:
                    self._release()
                    self._opened = None

    def _current(self) -> AdaptiveLearner | None:
        """Half a task is dropped here, and not when it fails, as the device may be dead then."""
        if self._opened is None and not self._closed:
            self._open(self.methods)
        elif self._cut_short and self._opened:
            self._load()
        return self._adaptive

    def _existing(self) -> AdaptiveLearner:
        self._check_open()
        if (adaptive := self._current()) is None:
            where = "" if self.folder is None else f" in {self.folder}"
            raise self._nothing_learned(f"Nothing has been learned{where} yet. Call learn or fit.")
        return adaptive

    def _check_open(self) -> None:
        if self._closed:
            remedy = "Call fit" if self.folder is None else f"Open {self.folder} again"
            raise UnfadingError(f"This classifier is closed. {remedy}.")

    def _release(self) -> None:
        self._stand_in.release()
        if self._adaptive:
            self._adaptive.learner.close()

    def _chosen(self) -> dict[str, Any]:
        lasting = Settings.model_fields.keys() | Policy.model_fields.keys()
        passing = Options.model_fields.keys() - lasting
        return {name: each for name, each in self._given.items() if name not in passing}

    def _load(self) -> None:
        self._release()
        self._adaptive = self._baseline = None
        #: The data and the settings of the task that the saved learner ended with, if known.
        self._latest: list[Any] | None = None
        #: The steps of the saved learner, if it is between two tasks.
        self._saved_boundary: int | None = None
        if self._shelf.has(LEARNER):
            snapshot = self._shelf.read(LEARNER)
            adaptive = AdaptiveLearner.restore(
                snapshot, self._chosen(), self._catalogue, self._make
            )
            self._adaptive, self._latest = adaptive, snapshot.facts.get("latest")
            self._note_saved(adaptive)
            self._saved_policy = Policy.of(snapshot.facts.get("policy", {}))
        self._unsaved = self._cut_short = False

    def _note_saved(self, adaptive: AdaptiveLearner) -> None:
        learner, self._saved_samples = adaptive.learner, adaptive.seen.count.sum()
        self._saved_boundary = None if learner.watch.steps else learner.steps
        self._saved_policy = adaptive.policy

    def _signature(self, task: int) -> list[Any]:
        return [task, self._existing().description.settings.model_dump(mode="json")]

    def _is_latest(self, task: int) -> bool:
        return self._latest == self._signature(task)

    def _prepare(self, data: RawData, label_type: LabelType) -> ScaledSamples:
        self._stand_in.release()
        if (adaptive := self._current()) is None:
            reading = Reading.of(data.decided | self._reading())
            adaptive, lesson = AdaptiveLearner.begin(
                data, reading, self._chosen(), self._catalogue, self._make
            )
        else:
            lesson = self._prepare_later(adaptive, data)
        self._adaptive, adaptive.label_type = adaptive, label_type
        return lesson

    def _prepare_later(self, adaptive: AdaptiveLearner, data: RawData) -> ScaledSamples:
        mistaken, description = contradictions(adaptive, data), adaptive.description
        self._doubtful = bool(mistaken)
        if self._doubtful and self._unsaved:  # So that refusing this data loses nothing else.
            self.save()
        keep = self._reading().get("glitches", description.reading.glitches) == "keep"
        admitted = admit(
            data,
            adaptive.learner,
            description,
            adaptive.seen,
            self._options.allow,
            keep_glitches=keep,
        )
        baseline = self._baseline or Baseline(adaptive, mistaken)
        lesson = adaptive.adapt(admitted)
        self._baseline = baseline
        return lesson

    def _check_damage(self) -> None:
        adaptive, baseline, self._baseline = self._existing(), self._baseline, None
        if baseline and "damage" not in self._options.allow and (harm := baseline.harm(adaptive)):
            self._unsaved, self._cut_short = False, True
            self._shelf.drop(CHECKPOINT)
            raise UnfadingError(
                f"This task would ruin the learner: {harm}. It is back as it was last saved, "
                f"without the latest {adaptive.seen.count.sum() - self._saved_samples:,} samples. "
                f"Check their labels and units, and the rate (now "
                f"{adaptive.learner.settings.rate:g}), or set allow=damage."
            )

    def _end_task(self, task: int | None, lesson: ScaledSamples | None) -> None:
        self._check_damage()
        self._unsaved = False
        self.learner.consolidate()
        self._existing().assess(lesson, task_ends=True)
        self._write(None if task is None else self._signature(task))

    def _write(self, latest: list[Any] | None) -> None:
        adaptive = self._existing()
        snapshot = adaptive.capture(latest=latest)
        if self._saved_boundary not in (None, adaptive.learner.steps):
            self._shelf.keep_previous()
        self._shelf.write(LEARNER, snapshot)
        self._latest, self._unsaved = latest, False
        self._note_saved(adaptive)

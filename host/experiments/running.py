"""Runs a benchmark from its first task to its last, and says how it went."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from unfading.rtl.errors import UnfadingError

from ..devices import open_device
from ..embedding import record_embedding
from ..files import write_atomically
from ..learning.catalogue import Catalogue, OwnMethods, Plugins
from ..learning.learner import Learner
from ..networks.announcing import announce
from ..saved import folders
from ..saved.learners import capture, capture_weights, restore
from ..saved.snapshots import Snapshot
from .benchmarks import Benchmark, load_benchmark
from .ranges import value_ranges
from .results import Result, RunProgress

#: Told what is going on, how many training samples are done, and how many there are in all.
Report = Callable[[str, int, int], object]

#: Value ranges are taken on this many test samples of each task.
_RANGE_SAMPLES = 100


def train(
    benchmark: str,
    *,
    methods: OwnMethods = (),
    plugins: Plugins = (),
    report: Report = lambda *_: None,
    out: str | Path | None = None,
    resume: bool = False,
    **settings: Any,
) -> Result:
    """Do what ``unfading train`` does. ``methods`` and ``plugins`` are as for ``Learner``.

    Other keywords are settings. Without ``out`` nothing is saved. With ``resume``, the run in
    ``out`` goes on from its last checkpoint with the settings it had, or starts if there is none.
    """
    settings["benchmark"] = benchmark
    catalogue, make = (
        Catalogue(methods, plugins),
        partial(Learner, methods=methods, plugins=plugins),
    )
    report("Loading data", 0, 0)
    if out is None:
        if resume:
            raise UnfadingError("--resume needs the run's folder. Give it as --out.")
        return _train(load_benchmark(settings, catalogue), make, report, None)

    folder = Path(out).expanduser()
    with folders.locked(folder):
        earlier = folders.earlier_settings(folder, settings, resume)
        loaded = load_benchmark(earlier | settings, catalogue, folders.earlier_network(folder))
        if earlier and loaded.scaling.of_series and not earlier.get("series"):
            # A run on series says so. This one began when all 3-D arrays were images.
            loaded = load_benchmark(earlier | settings | {"series": False}, catalogue)
        if earlier:
            folders.check_unchanged(folder, loaded.experiment)
        if (folder / folders.RESULT).exists():
            if (folder / folders.LEARNER).exists():
                data = loaded.fingerprint()
                facts = Snapshot.read(folder / folders.LEARNER).facts
                _check_same_data(folder, facts.get("data", data), data)
            return Result.read(folder / folders.RESULT)
        return _train(loaded, make, report, folder)


def _check_same_data(folder: Path, before: int, now: int) -> None:
    if before != now:
        raise UnfadingError(
            f"The data has changed since the run in {folder} began. "
            "Give the same --data, or choose another --out."
        )


def _train(
    benchmark: Benchmark, make: Callable[..., Learner], report: Report, folder: Path | None
) -> Result:
    experiment, curriculum = benchmark.experiment, benchmark.curriculum
    if experiment.tsne and folder is None:
        raise UnfadingError("tsne saves its maps in the run's folder. Give one as out.")
    report(f"Opening {experiment.device}", 0, 0)
    with open_device(
        experiment.device,
        lanes=experiment.lanes,
        board=experiment.board,
        trace=Path(experiment.trace) if experiment.trace else None,
        verify=experiment.verify,
    ) as device:
        settings = experiment.training.model_dump() | {"pretrained": benchmark.description.start}
        learner = make(benchmark.scaling.shape, curriculum.outputs, device=device, **settings)
        return _Run(benchmark, learner, report, folder).finish()


class _Run:
    def __init__(
        self, benchmark: Benchmark, learner: Learner, report: Report, folder: Path | None
    ) -> None:
        self.benchmark, self.learner, self.report, self.folder = benchmark, learner, report, folder
        experiment, self.curriculum = benchmark.experiment, benchmark.curriculum
        sizes = [task.training_samples for task in self.curriculum.tasks]
        joint = "joint" in learner.parts
        self.steps = experiment.epochs * sum(accumulate(sizes) if joint else sizes)
        self.pacer = folders.Pacer(experiment.checkpoint_seconds)

        hardware = f"{experiment.device == 'model'} {learner.device.config}"
        self.progress = RunProgress(
            data=benchmark.fingerprint() if folder else 0, hardware=hardware
        )
        if folder and (folder / folders.CHECKPOINT).exists():
            self._resume(folder)
        else:
            if learner.pretrained:
                labels = self.curriculum.labels
                announce(experiment.network, learner.pretrained, labels, self._before_learning)
            later = range(1, len(self.curriculum.tasks))
            self.progress.untrained = [0.0, *(self._accuracy(j, seen=j) for j in later)]
        if folder:
            folders.write_config(folder, experiment)

    def finish(self) -> Result:
        progress, learner, tasks = self.progress, self.learner, self.curriculum.tasks
        for index in range(len(progress.accuracy), len(tasks)):
            if len(progress.ahead) < index:
                progress.ahead.append([*progress.accuracy[-1], self._accuracy(index, seen=index)])
            self._learn(index)
            progress.epochs.append(len(learner.epochs))
            self._announce("Testing after")
            progress.accuracy.append([self._accuracy(j, index + 1) for j in range(index + 1)])
            if self.folder and self.benchmark.experiment.tsne:
                self._announce("Mapping")
                record_embedding(self.folder, learner, tasks, learned=index + 1)

        some = np.concatenate([task.test().x[:_RANGE_SAMPLES].copy() for task in tasks])
        ranges, description = value_ranges(learner, some), self.benchmark.description
        result = Result.of(self.benchmark.experiment, learner, progress, description.labels, ranges)
        if self.folder:
            trained = capture_weights(
                learner, description=description.model_dump(), data=progress.data
            )
            trained.write(self.folder / folders.LEARNER)
            text = result.model_dump_json(indent=2) + "\n"
            write_atomically(self.folder / folders.RESULT, text.encode())
            (self.folder / folders.CHECKPOINT).unlink(missing_ok=True)
        return result

    def _learn(self, index: int) -> None:
        task = self.curriculum.tasks[index]
        samples, started = task.train(), perf_counter()

        def between_batches(_: int = 0) -> None:
            nonlocal started
            self.progress.seconds += perf_counter() - started
            self.pacer.when_due(self._checkpoint)
            self._announce("Learning")
            started = perf_counter()

        between_batches()
        outputs = self.curriculum.active(index, index + 1)
        self.learner.learn(
            samples.x,
            samples.y,
            outputs=outputs,
            permutation=task.permutation,
            progress=between_batches,
            resume=True,
        )
        self.learner.consolidate()
        self.progress.seconds += perf_counter() - started

    def _accuracy(self, task: int, seen: int) -> float:
        tested, outputs = self.curriculum.tasks[task], self.curriculum.active(task, seen)
        samples = tested.test()
        predictions = self.learner.predict(
            samples.x, outputs=outputs, permutation=tested.permutation
        )
        return float((predictions == samples.y).mean())

    def _before_learning(self) -> str:
        tasks = len(self.curriculum.tasks)
        shares = (f"{self._accuracy(task, seen=tasks):.2%}" for task in range(tasks))
        return ", ".join(f"{share} on T{task}" for task, share in enumerate(shares, start=1))

    def _announce(self, activity: str) -> None:
        task = f"task {len(self.progress.accuracy) + 1}/{len(self.curriculum.tasks)}"
        # Exemplars add steps that cannot be foreseen.
        self.report(f"{activity} {task}", self.learner.steps, max(self.steps, self.learner.steps))

    def _checkpoint(self) -> None:
        if self.folder:
            snapshot = capture(self.learner, progress=self.progress.model_dump())
            snapshot.write(self.folder / folders.CHECKPOINT)

    def _resume(self, folder: Path) -> None:
        snapshot = Snapshot.read(folder / folders.CHECKPOINT)
        saved = RunProgress.model_validate(snapshot.facts["progress"])
        _check_same_data(folder, saved.data, self.progress.data)
        restore(self.learner, snapshot)
        epochs = self.benchmark.experiment.epochs  # Every task of format 1 had as many.
        saved.epochs = saved.epochs or [epochs * (task + 1) for task in range(len(saved.accuracy))]
        if saved.hardware != self.progress.hardware:
            saved.hardware = None if self.learner.steps else self.progress.hardware
        self.progress = saved

"""Reads what there is to report from the folders of runs, sweeps and learners."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from unfading.firmware.device import Counts
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Counter

from ..embedding import Embedding, View
from ..experiments.ranges import Range
from ..experiments.results import Result, miss_rate, named_counts
from ..saved import folders
from ..saved.description import Description
from ..saved.learners import saved_epochs, saved_points, saved_weights
from ..saved.snapshots import Snapshot

_log = logging.getLogger(__name__)


class Run(BaseModel):
    """What a benchmark's run and a learner have in common. A learner has no accuracy matrix."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    settings: dict[str, Any]
    labels: list[str]
    tasks: int
    samples: int
    #: For each epoch, in order.
    miss_rate: list[float]
    cycles: int | None
    #: Cycles in no phase are counted as ``other``.
    phases: dict[str, int]
    #: By a name such as ``layer 1 weights``.
    ranges: dict[str, Range]
    warnings: list[str]
    result: Result | None = None
    views: dict[int, View] = {}

    @property
    def accuracy(self) -> list[list[float]]:
        """Row ``t`` holds the accuracy on each task up to ``t``."""
        rows = self.result.accuracy if self.result else []
        return [row[: learned + 1] for learned, row in enumerate(rows)]

    @model_validator(mode="after")
    def _count_other_cycles(self) -> Self:
        if self.cycles and self.cycles > sum(self.phases.values()):
            self.phases["other"] = self.cycles - sum(self.phases.values())
        return self


def find_runs(folders: Sequence[Path]) -> list[Run]:
    """The run in each folder or, as for a sweep, those in its subfolders."""
    found: dict[Path, Path] = {}
    for folder in folders:
        for each in _finished_folders(folder):
            found.setdefault(each.resolve(), each)
    if not found:
        raise UnfadingError("There is nothing to report. Give the folder of a run.")
    unique = len({path.name for path in found}) == len(found)
    return [read_run(given, path.name if unique else str(given)) for path, given in found.items()]


def read_run(folder: Path, name: str) -> Run:
    """The finished run or the learner in a folder."""
    read = _read_result if (folder / folders.RESULT).exists() else _read_learner
    try:
        return read(folder, name)
    except (LookupError, ValueError) as error:
        raise UnfadingError(
            f"The run in {folder} is damaged or from another version of Unfading. Leave it out."
        ) from error


def _finished_folders(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UnfadingError(f"{folder} is not a folder. Give that of a run, a sweep or a learner.")
    if _is_finished(folder):
        return [folder]
    if (folder / folders.CONFIG).exists():
        raise UnfadingError(f"The run in {folder} has not finished. Finish it with --resume.")
    inside = sorted(path for path in folder.iterdir() if path.is_dir())
    for path in inside:
        if (path / folders.CONFIG).exists() and not _is_finished(path):
            _log.warning("The run in %s has not finished, and is left out.", path)
    if not (finished := list(filter(_is_finished, inside))):
        raise UnfadingError(f"{folder} holds no finished run. Give what was --out when you ran it.")
    return finished


def _is_finished(folder: Path) -> bool:
    is_learner = (folder / folders.LEARNER).exists() and not (folder / folders.CONFIG).exists()
    return is_learner or (folder / folders.RESULT).exists()


def _read_result(folder: Path, name: str) -> Run:
    result = Result.read(folder / folders.RESULT)
    views = Embedding.read(folder).views
    if not result.accuracy or any(len(row) <= t for t, row in enumerate(result.accuracy)):
        raise ValueError("The accuracy matrix is incomplete.")
    for view in views.values():
        if len(view.points) != len(view.labels) or max(view.labels) >= len(result.labels):
            raise ValueError("The embedding is of another run.")
    return Run(
        name=name,
        settings=result.config.model_dump(),
        labels=result.labels,
        tasks=len(result.accuracy),
        samples=result.samples,
        miss_rate=[rate for task in result.miss_rate for rate in task],
        cycles=result.cycles,
        phases=result.cycles_by_phase or {},
        ranges={
            f"layer {layer} {kind}": values
            for layer, both in enumerate(result.ranges, start=1)
            for kind, values in both
        },
        warnings=result.warnings,
        result=result,
        views=dict(sorted(views.items())),
    )


def _read_learner(folder: Path, name: str) -> Run:
    snapshot = Snapshot.read(folder / folders.LEARNER)
    description, position = Description.of(snapshot), snapshot.facts["learner"]
    epochs = saved_epochs(snapshot)
    total = sum(epochs, Counts())
    timed = all(Counter.CYCLES in epoch for epoch in epochs)  # Not if some were on the model.
    points = saved_points(snapshot, description.settings.weight_point)
    return Run(
        name=name,
        settings=description.settings.model_dump(),
        labels=description.labels,
        tasks=position["task"],
        samples=position["steps"],
        miss_rate=[miss_rate(epoch) for epoch in epochs],
        cycles=total[Counter.CYCLES] if timed else None,
        phases=named_counts(total, "_CYCLES") if timed else {},
        ranges={
            f"layer {layer + 1} weights": Range.of(codes, points[layer])
            for layer, codes in enumerate(saved_weights(snapshot))
        },
        warnings=list(position["diagnoses"].values()),
    )

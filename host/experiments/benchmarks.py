"""Finds the data that a benchmark's name and settings stand for, and makes its tasks."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

from unfading.rtl.errors import UnfadingError

from ..datasets import DATASETS, Dataset, load_dataset
from ..datasets.readers import read_data
from ..datasets.scaling import Scaling
from ..learning.catalogue import Catalogue
from ..learning.suiting import kind_of_network, preferred
from ..networks.importing.importer import Importer
from ..networks.pretrained import Pretrained
from ..saved.description import Description
from ..saved.snapshots import fingerprint
from ..scenarios import Curriculum, Kind, make_tasks
from ..settings.experiment import Experiment
from ..settings.reading import Reading
from .own_data import load_own, suited_experiment


@dataclass(frozen=True)
class Benchmark:
    """A run's data, scaled and cut into tasks."""

    #: With every default filled in.
    experiment: Experiment
    dataset: Dataset
    scaling: Scaling
    curriculum: Curriculum
    #: How later files are to be read.
    reading: Reading
    #: The network to start from, if it is imported.
    pretrained: Pretrained | None = None

    @property
    def description(self) -> Description:
        """What a network that has learned it is saved with."""
        curriculum = self.curriculum
        has_heads = curriculum.scenario == "task" and len(curriculum.tasks) > 1
        return Description(
            settings=self.experiment.training,
            reading=self.reading,
            scaling=self.scaling,
            labels=curriculum.labels,
            pretrained=self.pretrained,
            heads=[(t.outputs.start, t.outputs.stop) for t in curriculum.tasks if has_heads],
        )

    def fingerprint(self) -> int:
        """Of the scaled data."""
        train, test = self.dataset.train, self.dataset.test
        return fingerprint(train.x, train.y, test.x, test.y)


def load_benchmark(
    given: dict[str, Any], catalogue: Catalogue, pretrained: Pretrained | None = None
) -> Benchmark:
    """``given`` are the user's settings. Their ``data`` may be a path, or the data itself.

    ``pretrained`` is the imported network of a run that has begun, which needs its file no more.
    """
    source = given.get("data")
    is_path = isinstance(source, str | os.PathLike)
    given = given | {"data": str(source) if is_path else None}
    experiment = catalogue.resolve(Experiment, given)
    kind, _, name = experiment.benchmark.partition("-")
    if kind not in get_args(Kind) or (name not in DATASETS and experiment.benchmark != kind):
        known = ", ".join(f"{kind}-{name}" for kind in get_args(Kind) for name in DATASETS)
        raise UnfadingError(
            f"There is no benchmark '{experiment.benchmark}'. "
            f"Choose from {known}; or permuted or split, with your own --data."
        )

    for moving in ("jitter", "shifts", "flips") if kind == "permuted" else ():
        if experiment.model_dump()[moving]:
            raise UnfadingError(f"Permuted pixels have no neighbours to shift to. Set {moving}=0.")

    decided: dict[str, Any] = {}
    if name:
        if source is not None and not is_path:
            raise UnfadingError(f"For your own arrays use the benchmark '{kind}'.")
        dataset = load_dataset(name, Path(experiment.data) if experiment.data else None)
        scaling = Scaling(shape=dataset.shape)
        if experiment.imports:
            pretrained = pretrained or Importer(experiment, dataset.shape).calibrated(
                dataset.train.x, dataset.train.y, dataset.labels
            )
            train, test = (
                replace(each, x=pretrained.scaled(each.x)) for each in (dataset.train, dataset.test)
            )
            dataset, scaling = replace(dataset, train=train, test=test), pretrained.scaling
    elif source is None:
        raise UnfadingError(f"'{kind}' needs your own --data. Or name a set, as in {kind}-digits.")
    else:
        data = read_data(source, reading=experiment.suiting(experiment.network))
        dataset, scaling, pretrained = load_own(data, experiment, pretrained)
        decided, methods = data.decided, catalogue.create(experiment)
        given |= kind_of_network(scaling.shape, {*given, *preferred(methods)})
        usual = catalogue.resolve(Experiment, given)
        suited = suited_experiment(data, usual, given, methods, pretrained)
        settled = {"series": True} if scaling.of_series else {}
        experiment = catalogue.resolve(Experiment, suited | given | settled)

    curriculum = make_tasks(
        dataset,
        cast(Kind, kind),
        experiment.scenario,
        tasks=experiment.tasks,
        seed=experiment.seed,
        samples=experiment.samples,
        validation=experiment.validation,
        class_order=experiment.class_order,
    )
    reading = Reading.among(decided | experiment.model_dump(exclude_none=True))
    return Benchmark(experiment, dataset, scaling, curriculum, reading, pretrained)

"""Makes a benchmark's data set of a user's own data, and chooses defaults that suit it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ..datasets import Dataset, Samples
from ..datasets.benchmark_sets import divide
from ..datasets.labels import class_names, numbered
from ..datasets.raw_data import RawData, check_classes
from ..datasets.readers import Data, read_data
from ..datasets.scaling import Scaling
from ..datasets.splits import are_windows, held_out_windows, learnable
from ..grouping import rank_within
from ..learning.method import Method
from ..learning.suiting import preferred, rehearses, suited_network, suited_training
from ..networks.importing.importer import Importer
from ..networks.pretrained import Pretrained
from ..seeding import generator
from ..settings.experiment import Experiment


def load_own(
    source: Data, experiment: Experiment, pretrained: Pretrained | None = None
) -> tuple[Dataset, Scaling, Pretrained | None]:
    """Split, numbered and scaled; and the imported network, unless that is known already."""
    data = read_data(source, reading=experiment)
    names = class_names(np.unique(data.labels()))
    check_classes(data, names)
    if len(names) < 2:
        raise UnfadingError(f"{data.origin} has only the class '{names[0]}'. Give two or more.")
    y = numbered(data.labels(), names)
    is_test = _test_samples(data, y, experiment)
    if (overlaps := ~is_test & ~learnable(data.spans, is_test)).any():
        data, y, is_test = data.rows(~overlaps), y[~overlaps], is_test[~overlaps]
    if untaught := np.setdiff1d(y, y[~is_test]).tolist():
        raise UnfadingError(
            f"Every sample of the class '{names[untaught[0]]}' in {data.origin} is in the test "
            "set. Check its spelling, add samples to learn it from, or split another way."
        )
    keep = experiment.glitches == "keep"
    scaling, seen, sound = Scaling.fit(data.rows(~is_test), y[~is_test], keep=keep)
    if experiment.imports:
        rows = np.flatnonzero(~is_test)[sound]
        pretrained = pretrained or Importer(experiment, scaling.shape).calibrated(
            scaling.rows(data)[rows], y[rows], names, scaling
        )
        scaling = pretrained.scaling.following(seen, keep=keep, fixed=True)
    train, test = divide(scaling.apply(data), y, is_test)
    train = train if sound.all() else Samples(train.x[sound], train.y[sound])
    if data.spans is not None:
        train = replace(train, spans=data.spans[~is_test][sound])
    return Dataset(train, test, len(names), scaling.shape, tuple(names)), scaling, pretrained


def suited_experiment(
    data: RawData,
    usual: Experiment,
    given: Collection[str],
    methods: Sequence[Method],
    pretrained: Pretrained | None = None,
) -> dict[str, Any]:
    """Defaults for what is not ``given``, for a run with these ``methods``.

    Nothing here depends on the seeded split, or runs could not be averaged over their seeds.
    """
    names, data, tasks = class_names(data.labels()), data.training_part(), usual.tasks
    y = numbered(data.labels(), names)
    scaling, seen, _ = Scaling.fit(data, y, keep=usual.glitches == "keep")
    if usual.benchmark == "split" and "tasks" not in given:
        classes = len(usual.class_order or names)
        most = min(tasks, (classes + (usual.scenario == "class")) // 2)
        fitting = (n for n in range(most, 0, -1) if usual.scenario != "domain" or classes % n == 0)
        tasks = next(fitting, 1)
    given = {*given, *preferred(methods)}
    samples = len(y) if rehearses(methods, usual) or tasks == 1 else None
    training = suited_training(scaling, seen, usual, given, samples, pretrained=pretrained)
    return suited_network(scaling, usual, given) | training | {"tasks": tasks}


def _test_samples(data: RawData, y: NDArray[np.int64], experiment: Experiment) -> NDArray[np.bool_]:
    if data.is_test is not None:
        return data.is_test
    fraction, random = experiment.test_fraction, generator(experiment.seed, "test set")
    if not experiment.keys:
        if data.spans is not None and are_windows(data.spans):
            return held_out_windows(data.spans, y, fraction, random)
        sizes = np.bincount(y)
        shares = np.minimum(np.maximum(np.rint(sizes * fraction), 1), sizes - 1)
        return rank_within(y, random.permutation(len(y))) < shares[y]

    if data.keys is None:
        raise UnfadingError(f"{data.origin} has no groups or times. Use a CSV or .npz file.")
    keys = _times(data) if experiment.time else data.keys
    distinct, blocks = np.unique(keys, return_inverse=True)
    if len(distinct) < 2:
        raise UnfadingError(f"'{experiment.keys[0]}' has only one value. Split by something else.")
    if experiment.group:
        blocks = random.permutation(len(distinct))[blocks]
    # Whole groups or moments go to one side, as near to the fraction as they allow.
    before = np.cumsum(np.bincount(blocks))[:-1]
    return blocks > np.abs(before - (1 - fraction) * len(y)).argmin()


def _times(data: RawData) -> np.ndarray:
    import pandas

    texts = pandas.Series(data.keys)
    times = pandas.to_numeric(texts, errors="coerce")
    if np.isnan(times.iloc[0]):
        times = pandas.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        raise UnfadingError(
            f"The time '{texts[times.isna()].iloc[0]}' in {data.origin} could be misread. "
            "Write all times as numbers, or all as in 2025-01-31 or 2025-01-31T14:30:00."
        )
    return times.rank(method="dense").to_numpy()

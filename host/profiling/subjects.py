"""The learner that is profiled, and the samples that it is given."""

import warnings
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.device import Device
from unfading.rtl.errors import UnfadingError

from ..datasets.labels import numbered
from ..errors import LearningWarning
from ..experiments.benchmarks import load_benchmark
from ..learning.catalogue import Catalogue, Plugins
from ..learning.learner import Learner
from ..networks.importing.importer import Importer
from ..saved import folders
from ..saved.description import Description
from ..saved.learners import restore_weights
from ..saved.snapshots import Snapshot
from ..seeding import generator
from ..settings.training import Settings

#: A new network's neurons fire more often than they soon will, so it first learns this many.
WARMING_SAMPLES = 2000
_MADE_UP_SAMPLES, _MADE_UP_CLASSES = 64, 10
#: What each built-in network is usually given: MNIST, CIFAR-10, or a six-axis sensor's window.
_USUAL_SHAPES = {"resnet8": (32, 32, 3), "resnet18": (32, 32, 3), "cnn1d": (100, 6)}
_MNIST_SHAPE, _MNIST_INK = (28, 28), 0.19


@dataclass(frozen=True)
class Subject:
    """``x`` and ``y`` are as ``Learner.learn`` takes them."""

    learner: Learner
    x: np.ndarray
    y: NDArray[np.int64]
    made_up: bool


def trained(folder: Path, device: Device, plugins: Plugins, given: dict[str, Any]) -> Subject:
    """The network in a folder, with the settings that are ``given`` changed."""
    if not (folder / folders.LEARNER).exists():
        remedy = "Give a folder that `unfading train` or `unfading learn` has finished in"
        raise UnfadingError(f"{folder} holds no trained network. {remedy}.")
    if fixed := sorted(given.keys() & {"network", "hidden", "weight_point"}):
        raise UnfadingError(f"{folder} has its own network. Leave out the setting {fixed[0]}.")
    snapshot, changes = Snapshot.read(folder / folders.LEARNER), dict(given)
    description, source = Description.of(snapshot), changes.pop("data", None)
    # Another method would refuse the settings of this one.
    kept = set(Settings.model_fields) if "method" in changes else None
    settings = description.settings.model_dump(include=kept) | changes
    shape, labels = description.scaling.shape, description.labels
    learner = Learner(
        shape, len(labels), device=device, plugins=plugins, pretrained=description.start, **settings
    )
    restore_weights(learner, snapshot)
    if source is None:
        return _with_made_up_samples(learner)
    data = description.read(source, labelled=False)
    x = description.scaling.apply(data)
    is_known = data.y is not None and np.isin(data.labels(), labels).all()
    y = numbered(data.labels(), labels) if is_known else np.arange(len(x)) % len(labels)
    order = generator(0, "profile").permutation(len(x))[:WARMING_SAMPLES]
    return Subject(learner, x[order], y[order], made_up=False)


def new(device: Device, plugins: Plugins, given: dict[str, Any]) -> Subject:
    """The network that ``train`` would make with these settings, for all classes at once."""
    catalogue = Catalogue(plugins=plugins)
    if "data" not in given:
        shape, classes = _usual_samples(catalogue.resolve(Settings, given))
        return _with_made_up_samples(
            Learner(shape, classes, device=device, plugins=plugins, **given)
        )
    whole = {"benchmark": "split", "scenario": "class", "tasks": 1, "epochs": 1}
    benchmark = load_benchmark(given | whole | {"samples": WARMING_SAMPLES}, catalogue)
    settings = benchmark.experiment.training.model_dump()
    learner = Learner(
        benchmark.scaling.shape,
        benchmark.curriculum.outputs,
        device=device,
        plugins=plugins,
        pretrained=benchmark.description.start,
        **settings,
    )
    samples = benchmark.curriculum.tasks[0].train()
    with warnings.catch_warnings(action="ignore", category=LearningWarning):
        learner.learn(samples.x, samples.y)
    order = generator(0, "profile").permutation(len(samples.y))
    return Subject(learner, samples.x[order], samples.y[order], made_up=False)


def _usual_samples(settings: Settings) -> tuple[tuple[int, ...], int]:
    if not settings.imports:
        return _USUAL_SHAPES.get(settings.network, _MNIST_SHAPE), _MADE_UP_CLASSES
    importer = Importer(settings)
    return importer.shape, len(importer.labels)


def _with_made_up_samples(learner: Learner) -> Subject:
    """Noise. A grey image has as many zeros as a handwritten digit."""
    random, size = generator(0, "profile"), (_MADE_UP_SAMPLES, prod(learner.shape))
    x = random.randint(1, 256, size, dtype=np.uint8)
    if learner.shape[:2] == _MNIST_SHAPE and prod(learner.shape[2:]) == 1:
        x[random.random_sample(size) > _MNIST_INK] = 0
    return Subject(learner, x, np.arange(len(x)) % learner.network.outputs, made_up=True)

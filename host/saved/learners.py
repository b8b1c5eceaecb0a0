"""A learner's whole state as a snapshot, which any device can take up."""

from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from unfading.firmware.device import Counts, Device
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Counter

from ..learning.catalogue import OwnMethods, Plugins
from ..learning.growth import grown_state, laid_over
from ..learning.learner import Learner
from ..learning.samples import Rows
from ..learning.schedule import Lesson
from .pretrained import saved_pretrained, with_pretrained
from .snapshots import Snapshot

_OUTPUT_LAYER = "prediction/output layer"


def save_learner(learner: Learner, path: str | Path) -> None:
    """Write all that a learner knows to one ``.safetensors`` file, whole or not at all."""
    made_with = {
        "inputs": learner.shape,
        "outputs": learner.network.outputs,
        **learner.settings.model_dump(mode="json"),
    }
    capture(learner, made_with=made_with).write(Path(path).expanduser())


def load_learner(
    path: str | Path,
    *,
    device: str | Device = "model",
    methods: OwnMethods = (),
    plugins: Plugins = (),
) -> Learner:
    """The learner that ``save_learner`` wrote, on any device. Give your own methods again."""
    if not (path := Path(path).expanduser()).is_file():
        raise UnfadingError(f"There is no file {path}. Give one that save_learner wrote.")
    snapshot = Snapshot.read(path)
    if "made_with" not in snapshot.facts:
        raise UnfadingError(f"{path} is part of a folder. Open that with Classifier or Predictor.")
    learner = Learner(
        **snapshot.facts["made_with"],
        device=device,
        methods=methods,
        plugins=plugins,
        pretrained=saved_pretrained(snapshot),
    )
    try:
        restore(learner, snapshot)
    except BaseException:
        learner.close()
        raise
    return learner


def capture(learner: Learner, **facts: Any) -> Snapshot:
    """Call it between batches, and use it before the next: it shares the methods' arrays."""
    arrays: dict[str, np.ndarray] = {
        f"device/{name}": each for name, each in learner.deployment.read().items()
    }
    for index, method in enumerate(learner.methods):
        arrays |= {f"method{index}/{name}": each for name, each in method.state.items()}
    arrays |= {f"watch/{name}": np.asarray(each) for name, each in vars(learner.watch).items()}
    lesson = learner.lesson
    if lesson and lesson.training_set:
        rows, arrays["lesson/jobs"] = lesson.training_set
        arrays["lesson/inputs"], arrays["lesson/chosen"] = rows.source, rows.chosen
    position = {
        "methods": learner.parts,
        "weight_points": [layer.weight_point for layer in learner.network.layers],
        "task": learner.task,
        "steps": learner.steps,
        "lesson": lesson and lesson.first_step,
        "mistakes": lesson and lesson.mistakes,
        "epochs": [{each.name: int(n) for each, n in epoch.items()} for epoch in learner.epochs],
        "diagnoses": learner.diagnoses,
    }
    pretrained = None if learner.awaits_calibration else learner.pretrained
    return with_pretrained(Snapshot(arrays, facts | {"learner": position}), pretrained)


def restore(learner: Learner, snapshot: Snapshot) -> None:
    """Make a new learner go on where the snapshot's was. It may have more outputs than that."""
    position, deployment = snapshot.facts["learner"], learner.deployment
    if list(dict.fromkeys(position["methods"])) != learner.parts:
        raise UnfadingError(
            f"The saved learner's methods are {', '.join(position['methods'])}, not "
            f"{', '.join(learner.parts)}. Pass the same methods as before."
        )
    saved = snapshot.part("device")
    outputs = saved[learner.memory.weights[-1].name].shape[1]
    for region in deployment.regions:
        # Filters whose gates were not saved keep them open.
        if region.name in saved and saved[region.name].shape != region.shape:
            saved[region.name] = laid_over(learner.device.read(region), saved[region.name])
    deployment.write(saved)

    for index, method in enumerate(learner.methods):
        state = grown_state(
            method, snapshot.part(f"method{index}"), outputs, learner.network.shapes
        )
        method.state.clear()
        method.state.update(state)

    for name, values in snapshot.part("watch").items():
        setattr(learner.watch, name, values if values.ndim else values.item())
    learner.task, learner.steps = position["task"], position["steps"]
    learner.epochs = saved_epochs(snapshot)
    learner.diagnoses = {int(task): text for task, text in position["diagnoses"].items()}
    if position["lesson"] is not None:
        # Format 1 began all of a lesson's epochs at once, and did not count mistakes.
        mistakes = position.get("mistakes", [0] * learner.settings.epochs)
        learner.lesson = Lesson(position["lesson"], None, mistakes)
        if own := snapshot.part("lesson"):
            learner.lesson.training_set = Rows(own["inputs"], own["chosen"]), own["jobs"]


def saved_epochs(snapshot: Snapshot) -> list[Counts]:
    """How much the device's counters grew in each epoch of a captured learner."""
    epochs = snapshot.facts["learner"]["epochs"]
    return [Counts({Counter[name]: n for name, n in epoch.items()}) for epoch in epochs]


def saved_weights(snapshot: Snapshot) -> list[np.ndarray]:
    """The codes of each layer of a captured learner."""
    saved = snapshot.part("device")
    names = takewhile(saved.__contains__, (f"weights of layer {layer}" for layer in count()))
    return [saved[name] for name in names]


def saved_points(snapshot: Snapshot, usual: int) -> list[int]:
    """Their fraction bits. A folder that does not say has the ``usual`` ones in every layer."""
    points: list[int] = snapshot.facts["learner"].get("weight_points")
    return points or [usual] * len(saved_weights(snapshot))


def capture_weights(learner: Learner, **facts: Any) -> Snapshot:
    """Enough to predict with."""
    layers = zip(learner.memory.weights, learner.codes(), strict=True)
    arrays: dict[str, np.ndarray] = {f"device/{region.name}": codes for region, codes in layers}
    return for_prediction(with_pretrained(Snapshot(arrays, facts), learner.pretrained), learner)


def for_prediction(snapshot: Snapshot, learner: Learner) -> Snapshot:
    """With the output layer that a method predicts by, where that is not the network's own."""
    if (layer := learner.output_layer()) is None:
        return snapshot
    return Snapshot(snapshot.arrays | {_OUTPUT_LAYER: layer}, snapshot.facts)


def restore_weights(learner: Learner, snapshot: Snapshot) -> None:
    """To predict with."""
    for region in learner.memory.weights:
        learner.device.write(region, snapshot.arrays[f"device/{region.name}"])
    if _OUTPUT_LAYER in snapshot.arrays:
        learner.device.write(learner.memory.weights[-1], snapshot.arrays[_OUTPUT_LAYER])

"""Predicts with the network that ``train`` or ``learn`` left in a folder."""

from pathlib import Path
from typing import Any, Self, override

import numpy as np

from unfading.firmware.device import Device
from unfading.rtl.errors import UnfadingError

from ..datasets.raw_data import RawData
from ..datasets.readers import Data
from ..files import write_atomically
from ..saved import folders
from ..saved.description import Description
from ..saved.snapshots import Snapshot
from ..settings.reading import Reading
from .answers import Answerer, Answering
from .asking import Answers
from .plain import predicting


class Predictor(Answers):
    """Only reads the folder, so it may be used while that is learning.

    ``task``, from 1, is needed where each task has its own outputs. Other keywords say how to read
    files, as ``decimal`` does.
    """

    def __init__(
        self,
        folder: str | Path,
        *,
        device: str | Device = "model",
        task: int | None = None,
        **reading: Any,
    ) -> None:
        folder = Path(folder).expanduser()
        if not (folder / folders.LEARNER).exists():
            remedy = "Give a folder that `unfading train` or `unfading learn` has finished in"
            raise UnfadingError(f"{folder} holds no trained network. {remedy}.")
        snapshot = Snapshot.read(folder / folders.LEARNER)
        self.description = description = Description.of(snapshot)
        self._reading = Reading.of(reading).model_dump(include=set(reading))
        self._outputs = description.outputs(task, folder)
        answering = Answering.restore(snapshot)
        #: Holds the network that predicts, which need not be the one that was trained.
        self.learner = predicting(description, answering.head, snapshot, device)
        self._asked = Answerer(description, answering, self.learner, self._outputs)

    @property
    def classes_(self) -> np.ndarray:
        """The possible answers, sorted, as the columns of ``predict_proba`` are."""
        return self._asked.classes

    @property
    def labels(self) -> list[str]:
        """The possible answers as text, in the order of the outputs."""
        return [self.description.labels[output] for output in self._outputs]

    def read(self, x: Data) -> RawData:
        """Read and check data, with its labels if it has any, as ``predict`` would."""
        return self.description.read(x, labelled=False, **self._reading)

    def export_onnx(self, path: str | Path) -> None:
        """Write the network, with its scaling and its labels."""
        path = Path(path).expanduser()
        if path.exists() and path.suffix.lower() != ".onnx":  # As when --onnx is taken for a flag.
            raise UnfadingError(f"{path} exists and is not an .onnx file. Choose another name.")
        try:
            from ..networks.onnx_export import to_onnx
        except ModuleNotFoundError as error:
            raise UnfadingError("ONNX export needs: pip install '.[onnx]'") from error
        *hidden, last = self.learner.weights()
        model = to_onnx(
            self.learner.network,
            self.learner.settings.network == "resnet18",
            [*hidden, last[:, self._outputs]],
            self.description.scaling,
            self.labels,
            self._asked.answering.gain,
        )
        write_atomically(path, model.SerializeToString())

    def close(self) -> None:
        """Close the device, if this opened it."""
        self.learner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @override
    def _answerer(self) -> Answerer:
        return self._asked

    @override
    def _unlabelled(self, x: Data) -> RawData:
        return self.read(x)

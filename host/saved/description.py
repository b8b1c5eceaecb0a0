"""What a saved network needs beside its weights to answer in a user's own terms."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, InstanceOf

from unfading.rtl.errors import UnfadingError

from ..datasets.raw_data import RawData
from ..datasets.readers import Data, read_data
from ..datasets.scaling import Scaling
from ..networks.pretrained import Pretrained
from ..settings.reading import LASTING, Reading
from ..settings.training import Settings
from .pretrained import saved_pretrained
from .snapshots import Snapshot


class Description(BaseModel):
    """How a network was made, how its inputs are read and scaled, and what its outputs mean."""

    settings: Settings
    reading: Reading
    scaling: Scaling
    #: The name of each output.
    labels: list[str]
    #: The first output of each task and the one after its last, where tasks have their own.
    heads: list[tuple[int, int]] = []
    #: The imported network that it started as, which a snapshot holds by itself.
    pretrained: InstanceOf[Pretrained] | None = Field(default=None, exclude=True)

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        """The one that a snapshot was saved with."""
        pretrained = {"pretrained": saved_pretrained(snapshot)}
        return cls.model_validate(snapshot.facts["description"] | pretrained)

    @property
    def start(self) -> Pretrained | None:
        """That network for a new learner with these labels."""
        return self.pretrained and self.pretrained.answering(self.labels)

    def read(self, source: Data, y: Any = None, *, labelled: bool, **changes: Any) -> RawData:
        """Read data like that which the network has learned from."""
        lasting, scaling = self.reading.model_dump(include=LASTING), self.scaling
        reading = Reading.of(lasting | changes | {"series": scaling.of_series})
        data = read_data(
            source,
            y,
            reading=reading,
            columns=scaling.columns,
            learned=scaling.series,
            labelled=labelled,
        )
        return data.spelt_like(self.labels)

    def outputs(self, task: int | None, folder: Path) -> range:
        """Those that answer for a task, counted from 1."""
        if not self.heads:
            if task is not None:
                raise UnfadingError(f"All tasks in {folder} share their outputs. Leave out --task.")
            return range(len(self.labels))
        if task is None or not 1 <= task <= len(self.heads):
            raise UnfadingError(
                f"Each task in {folder} has its own outputs. "
                f"Choose one with --task, from 1 to {len(self.heads)}."
            )
        return range(*self.heads[task - 1])

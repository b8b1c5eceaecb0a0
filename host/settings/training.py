"""The settings of a learner. ``--set`` and the API's keywords both reach them by name."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from .group import Checked, Listed

NETWORKS = "mlp", "lenet5", "resnet8", "cnn1d", "resnet18"


def _network(given: object) -> object:
    """A file's path is made absolute, so that a folder means the same one from anywhere."""
    name = os.fspath(given) if isinstance(given, os.PathLike) else given
    if isinstance(name, str) and name.lower().endswith(".onnx"):
        return os.path.abspath(Path(name).expanduser())  # noqa: PTH100 (links stay as they are)
    if name not in NETWORKS:
        raise PydanticCustomError("network", f"It should be {', '.join(NETWORKS)} or an .onnx file")
    return name


class Settings(Checked):
    """How a learner learns. Its methods' own settings stand beside these, by their flat names."""

    # Each method checks its own. So a saved folder can be read without its plug-ins.
    model_config = ConfigDict(extra="allow")

    method: str = "sgd"
    """Parts joined by `+`."""
    preset: Literal["tuned", "paper"] = "tuned"
    """Where the other defaults come from: our tuning, or Park and Suh's rules as written."""
    network: Annotated[str, BeforeValidator(_network)] = "mlp"
    """What comes before the hidden layers: nothing, two convolutions, a small ResNet, three
    convolutions along a series, or a large ResNet that is frozen on the host. Or the path of an
    `.onnx` file, whose network goes on learning."""
    input_mean: Annotated[Listed[float], Field(min_length=1)] = (0.0,)
    """An imported network is given each raw value minus this: one number, or one a channel."""
    input_std: Annotated[Listed[Annotated[float, Field(gt=0)]], Field(min_length=1)] = (1.0,)
    """And then divided by this."""
    output_labels: Listed[Annotated[str, Field(coerce_numbers_to_str=True)]] = ()
    """The label of each of an imported network's outputs. By default, the labels in order."""
    hidden: Listed[Annotated[int, Field(ge=1)]] = (400, 400)
    """The widths of up to four hidden layers."""
    frozen: int = Field(0, ge=0)
    """The first so many layers that have weights do not learn."""
    seed: int = Field(0, ge=0)
    """Decides the first weights, the order of samples, the dither and the tasks."""
    epochs: int = Field(3, ge=0)
    """Passes over each task; 0 only tests."""
    most_steps: int = Field(0, ge=0)
    """Train until the mistakes stop falling, for at most this many steps a task, in place of
    `epochs` if those are fewer; 0 is off."""
    rate: float = Field(0.01, gt=0, le=1)
    """The learning rate at the start of the first task."""
    later_rate: float = Field(1.0, gt=0, le=1)
    """The fraction of that rate at which each later task starts."""
    anneal: float = Field(0.1, gt=0, le=1)
    """The fraction of the rate left at the end of each task; 1 keeps it constant."""
    warm_up: int = Field(0, ge=0)
    """The rate rises over a learner's first so many steps, or the first quarter of its lesson."""
    contrast: float = Field(1.0, ge=1 / 16, le=1)
    """About how far the inputs deviate. The first layer's weights start larger to make up for it,
    and learn faster."""
    shifts: float = Field(0.0, ge=0, le=0.5)
    """At each step the image moves by up to this share of its shorter side, each way."""
    flips: bool = False
    """At each step the image may be mirrored, left to right."""
    skip: float = Field(1 / 16, ge=0, le=1)
    """A sample with a smaller error updates only by chance, and is otherwise settled; 0 is off."""
    weight_point: int = Field(13, ge=10, le=15)
    """Fraction bits of the 16-bit weights."""
    weight_decay: float = Field(0.0, ge=0, le=1)
    """The loss gains half of this times the sum of the squared weights."""
    shrink: float = Field(0.0, ge=0, le=1)
    """The same, but applied by the host now and then, so that it takes no room on the device."""
    period: int = Field(256, ge=1, le=1 << 20)
    """Steps between two applications of a method's penalty, or of weight decay."""
    method_arguments: dict[str, dict[str, bool | int | float | str]] = Field(default_factory=dict)
    """For each method that was given as an instance, the plain arguments that it was made with."""

    @property
    def imports(self) -> bool:
        """Whether the network comes from an ONNX file."""
        return self.network not in NETWORKS

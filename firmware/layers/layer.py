"""What every layer of a network's body has: a window that slides over an image."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod

from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError
from unfading.rtl.passes import MOST_TERMS

from ..passes import Axis, Image, Map, Pass

MOST_LINES, MOST_ALONG_A_LINE, MOST_CHANNELS, MOST_PADDING, MOST_STRIDE = 256, 8191, 4096, 15, 31


@dataclass(frozen=True)
class Context:
    """What a layer's passes need to know of its surroundings."""

    #: The entries of a vector.
    vector: int
    #: Fraction bits of its inputs, and of their deltas.
    point: int
    delta_point: int
    #: Its weights, or what else it keeps from the forward pass for the backward one.
    own: Map


@dataclass(frozen=True)
class Phase:
    """The input pixels that lie alike under a strided window, along one side."""

    #: The first of them.
    pixel: int
    #: How to slide over the deltas, to find each of them.
    axis: Axis
    #: The kernel's tap that goes with the first of those taps. The next is a stride before it.
    tap: int


@dataclass(frozen=True, kw_only=True)
class Layer(ABC):
    """A step from one image to another. A series is an image of one line."""

    #: Of its input: height, width and channels.
    image: Image
    #: Down and across.
    kernel: tuple[int, int] = (1, 1)
    stride: tuple[int, int] = (1, 1)
    #: Above, to the left, below and to the right.
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    #: Whose output it takes, counted back from itself. The sample comes before the first layer.
    source: int = -1
    #: Likewise, an output to add to its own before the ReLU, or 0. Both points must be the same.
    added: int = 0
    #: Whether a ReLU follows.
    rectified: bool = False
    #: Fraction bits of its outputs, and of their deltas.
    point: int = formats.ACTIVATION_POINT
    delta_point: int = formats.DELTA_POINT

    def __post_init__(self) -> None:
        for what, values, least, most in (
            ("a stride", self.stride, 1, MOST_STRIDE),
            ("a padding", self.padding, 0, MOST_PADDING),
            ("a kernel", self.kernel, 1, MOST_ALONG_A_LINE),
            ("a binary point", (self.point,), 0, 15),
        ):
            self._require(what, values, least, most)
        for height, width, channels in self.image, self.output_shape:
            self._require("a height", (height,), 1, MOST_LINES)
            self._require("a width", (width,), 1, MOST_ALONG_A_LINE)
            self._require("a number of pixels", (height * width,), 1, MOST_TERMS)
            self._require("a number of channels", (channels,), 1, MOST_CHANNELS)

    @property
    def channels(self) -> int:
        """Of its output."""
        return self.image[2]

    @property
    def axes(self) -> tuple[Axis, Axis]:
        """How its window slides, down and across."""
        down, across = (
            Axis((size + before + after - taps) // stride + 1, taps, stride, -before)
            for size, taps, stride, before, after in zip(
                self.image, self.kernel, self.stride, self.padding, self.padding[2:], strict=False
            )
        )
        return down, across

    @property
    def input_shape(self) -> Image:
        """Its neurons are numbered line by line, with a pixel's channels together."""
        return self.image

    @property
    def output_shape(self) -> Image:
        """As ``input_shape``."""
        down, across = self.axes
        return down.positions, across.positions, self.channels

    @property
    def outputs(self) -> int:
        """How many neurons it feeds."""
        return prod(self.output_shape)

    def never_negative(self, inputs_are: bool) -> bool:
        """Whether an output of zero passes no delta back, given the same of its inputs."""
        return self.rectified

    @abstractmethod
    def forward(self, inputs: Map, context: Context) -> Pass:
        """The pass that gives its outputs, with no target yet."""

    def remember(self, inputs: Map, context: Context) -> Iterator[Pass]:
        """The passes that keep in ``context.own`` what else ``backward`` needs."""
        yield from ()

    @abstractmethod
    def backward(self, deltas: Map, down: Phase, across: Phase, context: Context) -> Pass:
        """The pass that gives the deltas of one phase of its inputs, with no target yet."""

    def phases(self) -> Iterator[tuple[Phase, Phase]]:
        """Every input pixel is in one of these. Those under no tap have an axis of no taps."""
        down, across = map(_phases, self.image, self.axes, strict=False)
        return product(down, across)

    def _require(self, what: str, values: tuple[int, ...], least: int, most: int) -> None:
        if wrong := [value for value in values if not least <= value <= most]:
            raise UnfadingError(
                f"The layer {self} has {what} of {wrong[0]:,}, and the core takes {least} to "
                f"{most:,}."
            )


def _phases(size: int, window: Axis) -> Iterator[Phase]:
    for pixel in range(min(window.stride, size)):
        latest, first_tap = divmod(pixel - window.start, window.stride)
        taps = range(first_tap, window.taps, window.stride)
        axis = Axis(len(range(pixel, size, window.stride)), len(taps), 1, latest - len(taps) + 1)
        yield Phase(pixel, axis, taps[-1] if taps else 0)

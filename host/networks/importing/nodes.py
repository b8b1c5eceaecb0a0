"""A file's network while it is being read: one node for each operation, in real numbers."""

from dataclasses import dataclass, field
from enum import Enum, auto
from math import prod

import numpy as np

from unfading.firmware.passes import Image

from ...portable import Floats

type Pair = tuple[int, int]
#: Above, to the left, below and to the right.
type Padding = tuple[int, int, int, int]


class Unsupported(Exception):
    """Says what a node does that the core cannot, in words that follow the node's name."""


class Kind(Enum):
    """What a node does to its source."""

    SAMPLE = auto()
    #: With a kernel as large as its image, it is a dense layer.
    CONVOLUTION = auto()
    DEPTHWISE = auto()
    MAXIMUM = auto()
    MEAN = auto()
    ADDITION = auto()
    RELU = auto()
    #: Multiplies each value by the first row of its matrix, and adds the second.
    AFFINE = auto()


@dataclass(eq=False)
class Frame:
    """The shape of an output, which the nodes that keep it share."""

    image: Image
    #: The sample's numbers can be taken for any image, until a layer has taken them for one.
    settled: bool = True

    def take_as(self, image: Image) -> bool:
        """Whether it can have this shape, which it then keeps."""
        if not self.settled and prod(image) == prod(self.image):
            self.image, self.settled = image, True
        return self.image == image


@dataclass(eq=False)
class Node:
    """Its numbers go line by line, with a pixel's channels together, as on the core."""

    kind: Kind
    frame: Frame
    #: Its source, and then what it adds, if anything.
    inputs: list[Node] = field(default_factory=list)
    #: Laid out as the core's weights, with the bias last.
    matrix: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: Padding = (0, 0, 0, 0)
    rectified: bool = False
    #: The file's node that it came from, for messages.
    origin: str = ""

    @property
    def image(self) -> Image:
        """Of its output."""
        return self.frame.image

    @property
    def is_dense(self) -> bool:
        """Whether it is a convolution with one position, which covers its source."""
        if self.kind != Kind.CONVOLUTION:
            return False
        return self.kernel == self.inputs[0].image[:2] and not any(self.padding)

    @property
    def never_negative(self) -> bool:
        """Whether it is a ReLU, or pools one."""
        pools = self.kind in (Kind.MAXIMUM, Kind.MEAN)
        return self.kind == Kind.RELU or (pools and self.inputs[0].never_negative)

"""How the layers of a body are joined."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError

from .layers.convolution import Convolution
from .layers.layer import Layer
from .layers.pooling import Pooling
from .passes import Image

#: The node before the first layer.
SAMPLE = -1


class Graph:
    """Numbers a body's layers as *nodes* from 0, and says what each takes and passes back.

    The first ``frozen`` convolutions do not learn.
    """

    def __init__(self, layers: Sequence[Layer], frozen: int = 0) -> None:
        self.layers, self.last = layers, len(layers) - 1
        #: The nodes with weights, each with its number among them.
        self.kernels = {
            node: number
            for number, node in enumerate(
                node for node, layer in enumerate(layers) if isinstance(layer, Convolution)
            )
        }
        #: The nodes whose own weights learn.
        self.learners = {node for node, number in self.kernels.items() if number >= frozen}
        #: Whether a node's deltas are of any use, and whether a zero there passes none back.
        self.learns, self.never_negative = {SAMPLE: False}, {SAMPLE: False}
        for node, layer in enumerate(layers):
            self._check(node, layer)
            below = [self.learns[each] for each in self.inputs(node)]
            self.learns[node] = node in self.learners or any(below)
            source = node + layer.source
            exact = layer.point >= self.points(source)[0]  # Rounding would make more zeros.
            self.never_negative[node] = layer.never_negative(self.never_negative[source] and exact)
        if unused := [node for node in range(self.last) if not self.users(node)]:
            raise UnfadingError(f"Nothing uses the layer {layers[unused[0]]}, number {unused[0]}.")

    def inputs(self, node: int) -> list[int]:
        """Its source, and then what it adds, if anything."""
        layer = self.layers[node]
        return [node + offset for offset in (layer.source, layer.added) if offset]

    def users(self, node: int) -> list[int]:
        """The nodes that take its output."""
        return [user for user in range(node + 1, self.last + 1) if node in self.inputs(user)]

    def shape(self, node: int) -> Image:
        """Of its output."""
        return self.layers[0].image if node == SAMPLE else self.layers[node].output_shape

    def points(self, node: int) -> tuple[int, int]:
        """Fraction bits of its outputs, and of their deltas."""
        if node == SAMPLE:
            return formats.ACTIVATION_POINT, formats.DELTA_POINT
        return self.layers[node].point, self.layers[node].delta_point

    @cached_property
    def pooled(self) -> list[int]:
        """For each convolution, the last of the pooling nodes that alone follow it, or itself."""
        found = []
        for node in self.kernels:
            while len(users := self.users(node)) == 1:
                if not isinstance(layer := self.layers[users[0]], Pooling) or layer.added:
                    break
                node = users[0]
            found.append(node)
        return found

    @cached_property
    def cut(self) -> int | None:
        """The last node that never changes, that no connection bypasses, and whose output is no
        larger than the sample. A step may start from that output."""
        for node in range(self.last, SAMPLE, -1):
            bypassed = any(min(self.inputs(each)) < node for each in range(node + 1, self.last + 1))
            small = prod(self.shape(node)) <= prod(self.shape(SAMPLE))
            if small and not bypassed and not self.learns[node]:
                return node
        return None

    def _check(self, node: int, layer: Layer) -> None:
        if not layer.source or not all(SAMPLE <= each < node for each in self.inputs(node)):
            raise UnfadingError(f"The layer {layer}, number {node}, must take earlier layers.")
        wanted = layer.image, layer.output_shape
        for given, shape in zip(map(self.shape, self.inputs(node)), wanted, strict=False):
            if given != shape:
                taken, found = (" x ".join(map(str, each)) for each in (shape, given))
                raise UnfadingError(f"The layer {layer} takes {taken} inputs, not {found}.")
        if layer.added and node + layer.added != SAMPLE:
            same = self.points(node) == self.points(node + layer.added)
        else:
            same = not layer.added or layer.point == formats.ACTIVATION_POINT
        if not same:
            raise UnfadingError(f"The layer {layer} must have the binary points of what it adds.")

"""Joins the nodes into as few of the core's layers as give the same results."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.layers.pooling import Addition, AveragePooling, MaxPooling
from unfading.firmware.network import MAX_HIDDEN_LAYERS, Network
from unfading.rtl.errors import UnfadingError

from ...portable import Floats
from .floating import FloatNetwork
from .nodes import Frame, Kind, Node
from .tensors import Tensor

_MOST_OUTPUTS = 1024
_WEIGHTED = Kind.CONVOLUTION, Kind.DEPTHWISE
_WITHOUT_WEIGHTS = {Kind.MAXIMUM: MaxPooling, Kind.MEAN: AveragePooling}


@dataclass(frozen=True)
class Fused:
    """The file's network is this one, on its inputs times ``scale`` plus ``shift``."""

    network: FloatNetwork
    scale: Floats
    shift: Floats


def fuse(nodes: list[Node], output: Tensor) -> Fused:
    """``nodes`` start with the sample, and each comes after its inputs."""
    graph = _Graph(nodes, output.node)
    for node in graph.of(Kind.AFFINE):
        graph.fold_back(node)
    scale, shift = graph.take_normalisation()
    for node in graph.of(Kind.AFFINE):
        graph.fold_forward(node)
    for node in graph.of(Kind.ADDITION):
        graph.fuse_addition(node)
    for node in graph.of(Kind.RELU):
        graph.fuse_relu(node)

    head = graph.take_head()
    head[-1] = head[-1][:, output.whole().ravel()]
    if head[-1].shape[1] == 1:  # A sigmoid is the softmax of half its input, and of minus that.
        head[-1] = head[-1] * [-0.5, 0.5]
    sample, *body = graph.nodes
    *hidden, outputs = (matrix.shape[1] for matrix in head)
    layers = tuple(map(graph.layer, body))
    network = Network(prod(sample.image), tuple(hidden), outputs, body=layers)
    weights = [node.matrix for node in body if node.kind in _WEIGHTED] + head
    return Fused(FloatNetwork(network, weights), scale, shift)


class _Graph:
    def __init__(self, nodes: list[Node], output: Node) -> None:
        self._end = Node(Kind.SAMPLE, output.frame, [output])
        needed = {output}
        for node in reversed(nodes):
            needed.update(node.inputs if node in needed else ())
        self.nodes = [node for node in nodes if node in needed]

    def of(self, kind: Kind) -> list[Node]:
        return [node for node in self.nodes if node.kind == kind]

    def fold_back(self, node: Node) -> None:
        """A batch norm or a bias goes into the weights before it."""
        (source,) = node.inputs
        factors = node.matrix if source.kind == Kind.AFFINE else _by_channel(node)
        if source.kind in (*_WEIGHTED, Kind.AFFINE) and factors is not None and self._alone(source):
            source.matrix = source.matrix * factors[0]
            source.matrix[-1] += factors[1]
            self._replace(node, source)

    def take_normalisation(self) -> Floats:
        """What is done to the sample first is left to the host."""
        sample = self.nodes[0]
        first = self._users(sample)[0]
        if first.kind == Kind.AFFINE and self._alone(sample) and first.matrix[0].min() > 0:
            self._replace(first, sample)
            return first.matrix
        return np.array([[1.0], [0.0]])

    def fold_forward(self, node: Node) -> None:
        """One that follows no weights goes into those after it, or else becomes a layer."""
        users, by_channel = self._users(node), _by_channel(node)

        def absorbs(user: Node) -> bool:
            shifts_padding = any(user.padding) and node.matrix[1].any()
            slides = user.kind == Kind.CONVOLUTION and by_channel is not None and not shifts_padding
            return user.is_dense or slides

        if all(map(absorbs, users)):
            for user in users:
                rows, bias = user.matrix[:-1], user.matrix[-1]
                scale, shift = (np.resize(each, (len(rows), 1)) for each in node.matrix)
                user.matrix = np.vstack([rows * scale, bias + (rows * shift).sum(axis=0)])
            self._replace(node, node.inputs[0])
        elif by_channel is not None:
            node.kind, node.matrix = Kind.DEPTHWISE, by_channel
        else:
            raise UnfadingError(
                f"{node.origin} has a constant for each pixel, and the core one for each channel."
            )

    def fuse_addition(self, node: Node) -> None:
        """The later of its inputs adds the other as it finishes, if nothing else needs it."""
        for adder, added in sorted(
            [node.inputs, node.inputs[::-1]], key=lambda pair: -self.nodes.index(pair[0])
        ):
            adds = adder.kind in (*_WEIGHTED, Kind.MEAN) and len(adder.inputs) == 1
            if adds and self._alone(adder):
                adder.inputs.append(added)
                self.nodes.remove(adder)
                self.nodes.insert(self.nodes.index(node), adder)
                self._replace(node, adder)
                return

    def fuse_relu(self, node: Node) -> None:
        """It goes before any max pooling, which changes nothing and leaves more zeros."""
        target = source = node.inputs[0]
        if source.rectified or (source.inputs and self._alone(source)):
            while target.kind == Kind.MAXIMUM and not target.rectified:
                if not ((below := target.inputs[0]).inputs and self._alone(below)):
                    break
                target = below
            target.rectified = True
            self._replace(node, source)
        else:
            node.rectified = True

    def take_head(self) -> list[Floats]:
        """The last dense layers. Where the outputs come from no such layer, one passes them on."""
        head: list[Floats] = []
        while len(head) <= MAX_HIDDEN_LAYERS:
            last = self.nodes[-1]
            if last.is_dense and len(last.inputs) == 1 and last.rectified == bool(head):
                head.insert(0, self.nodes.pop().matrix)
            elif head:
                break
            else:
                head.append(_identity(last.frame))
        return head

    def layer(self, node: Node) -> Layer:
        back = [self.nodes.index(each) - self.nodes.index(node) for each in node.inputs]
        fields: dict[str, Any] = {
            "image": node.inputs[0].image,
            "source": back[0],
            "added": sum(back[1:]),
            **{name: getattr(node, name) for name in ("kernel", "stride", "padding", "rectified")},
        }
        try:
            if node.kind in _WEIGHTED:
                depthwise = node.kind == Kind.DEPTHWISE
                return Convolution(**fields, filters=node.image[2], depthwise=depthwise)
            return _WITHOUT_WEIGHTS.get(node.kind, Addition)(**fields)
        except UnfadingError as error:
            raise UnfadingError(f"{node.origin} does not suit the core. {error}") from None

    def _users(self, node: Node) -> list[Node]:
        return [user for user in (*self.nodes, self._end) for each in user.inputs if each is node]

    def _alone(self, node: Node) -> bool:
        """Whether it has only one use, so that it may be changed."""
        return len(self._users(node)) == 1

    def _replace(self, old: Node, new: Node) -> None:
        for user in self._users(old):
            user.inputs = [new if each is old else each for each in user.inputs]
        self.nodes.remove(old)


def _by_channel(node: Node) -> Floats | None:
    """An affine node's matrix with a column for each channel, if all pixels have the same."""
    pixels = node.matrix.reshape(2, -1, node.image[2])
    return None if np.ptp(pixels, axis=1).any() else pixels[:, 0]


def _identity(frame: Frame) -> Floats:
    if (outputs := prod(frame.image)) > _MOST_OUTPUTS:
        raise UnfadingError(f"it gives {outputs:,} numbers, and a classifier one for each class.")
    return np.eye(outputs + 1, outputs)

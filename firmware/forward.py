"""Makes the passes that give the outputs of a body's layers, as those are asked for."""

from collections.abc import Sequence

from unfading.rtl.passes import Tally

from .graph import Graph
from .layers.convolution import Convolution, Kernel
from .layers.layer import Context
from .passes import Axis, Map, Pass
from .seams import Seams

#: Keeps the padding of an unfolded line within the reach of ``Geometry.left``.
_MOST_UNFOLDED_PADDING = 7


class Forward:
    """Starts from the output of the node ``start``, as a sample.

    The nodes from ``remembering`` on also keep what their backward passes need.
    """

    def __init__(
        self, graph: Graph, kernels: Sequence[Kernel], seams: Seams, start: int, remembering: int
    ) -> None:
        self.graph, self.kernels, self.seams, self.start = graph, kernels, seams, start
        #: Each pass so far, after the node that it works for.
        self.passes: list[tuple[int, Pass]] = []
        #: The maps that hold nodes' outputs.
        self.values: dict[int, Map] = {}
        #: As they are run: the first may be unfolded.
        self.layers = list(graph.layers)
        self._unfolded = self._unfold()
        self._own = {node: kernels[number].weights for node, number in graph.kernels.items()}
        self._remembering, self._tally = remembering, Tally.ACTIVATIONS

    def run(self) -> None:
        """Through every layer, and into the head."""
        last = self.graph.last
        for node in range(self.start, last + 1):
            self.value(node)
        listing = self.seams.list_features(self.values[last], self.graph.points(last)[0])
        self.add(last, listing.having(tally=self._tally))

    def let_go(self) -> None:
        """Drops the nodes before ``remembering``. If asked for, they are computed again, and then
        remember too. What saturates in them has been counted already."""
        kept = self._remembering
        self.values = {node: each for node, each in self.values.items() if node >= kept}
        self._remembering, self._tally = self.start, Tally.NONE

    def value(self, node: int) -> Map:
        """Its outputs, after any passes that it takes to have them."""
        if node in self.values:
            return self.values[node]
        outputs = self._load_sample() if node == self.start else self._compute(node)
        # Loading the sample again costs too little for it to take room in between.
        if node != self.start or self._tally != Tally.NONE:
            self.values[node] = outputs
        return outputs

    def context(self, node: int) -> Context:
        """For the passes of a node that has been computed."""
        points = self.graph.points(node + self.layers[node].source)
        return Context(self.seams.vector, *points, self._own[node])

    def add(self, node: int, *passes: Pass) -> None:
        """Puts these next."""
        self.passes += ((node, each) for each in passes)

    def _compute(self, node: int) -> Map:
        layer = self.layers[node]
        inputs, *added = map(self.value, self.graph.inputs(node))
        outputs = Map(layer.output_shape)
        if node not in self.graph.kernels:
            self._own[node] = Map(layer.output_shape)
        context = self.context(node)
        made = layer.forward(inputs, context).into(outputs).adding(added[0] if added else None)
        self.add(node, made.having(rectified=layer.rectified, tally=self._tally))
        if node >= self._remembering and self.graph.learns[node]:
            self.add(node, *layer.remember(inputs, context))
        return outputs

    def _load_sample(self) -> Map:
        shape, layer = self.graph.shape(self.start), self._unfolded
        sample = Map(layer.unfolded().image if layer else shape)
        across = layer.axes[1] if layer else Axis(shape[1])
        self.add(self.start, self.seams.load_sample(shape, across).into(sample))
        return sample

    def _unfold(self) -> Convolution | None:
        """Replaces the sample's one user with its unfolded form, where that fits in a vector."""
        users = self.graph.users(self.start)
        layer = self.layers[users[0]] if len(users) == 1 else None
        if not isinstance(layer, Convolution) or layer.depthwise or layer.added:
            return None
        wide = layer.kernel[1] * layer.image[2] > self.seams.vector
        if wide or layer.padding[1] > _MOST_UNFOLDED_PADDING:
            return None
        self.layers[users[0]] = layer.unfolded()
        return layer

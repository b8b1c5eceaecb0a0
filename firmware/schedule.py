"""Puts the passes of a body's layers in order: forward, then backward with the updates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import cast

from unfading.rtl import formats
from unfading.rtl.passes import PLAIN_SHIFT, Finish, Product, Side, Tally

from .graph import SAMPLE, Graph
from .layers.convolution import Convolution
from .layers.layer import MOST_ALONG_A_LINE, Context, Layer
from .passes import Axis, Image, Map, Pass


@dataclass(frozen=True)
class Kernel:
    """The maps that a convolution keeps from step to step."""

    weights: Map
    #: One for each filter.
    gates: Map
    #: The low and the high halves of the path integrals.
    low: Map
    high: Map

    @classmethod
    def of(cls, layer: Convolution) -> Kernel:
        """New ones."""
        rows, filters = layer.shape
        return cls(*(Map((1, length, filters)) for length in (rows, 1, rows, rows)))


@dataclass(frozen=True)
class Seams:
    """Where a body meets the dense layers' tables."""

    #: The entries of a vector.
    vector: int
    #: The first neuron of the sample, and of the head's inputs.
    sample: int
    features: int
    #: The number of the head's first list of rows.
    list: int


class Schedule:
    """The passes of one job. It starts from the output of the node ``start``, as a sample.

    The outputs of the nodes before ``kept`` are let go after the forward passes, and computed again
    when they are needed. That changes no result, because those layers have not been updated yet.
    """

    def __init__(
        self,
        graph: Graph,
        kernels: Sequence[Kernel],
        seams: Seams,
        *,
        trains: bool,
        start: int = SAMPLE,
        kept: int = SAMPLE,
    ) -> None:
        self._graph, self._kernels, self._seams = graph, kernels, seams
        self._trains, self._start, self._kept = trains, start, kept
        self._layers = list(graph.layers)
        self._unfolded = self._unfold()
        #: The maps that hold each node's outputs, and what else it keeps.
        self.values: dict[int, Map] = {}
        self._own: dict[int, Map] = {}
        #: Each node's deltas so far, and the nodes whose deltas still lack their ReLU's mask.
        self._deltas: dict[int, Map] = {}
        self._unmasked: set[int] = set()

        #: Each pass, with the node that it works for.
        self.forward: list[tuple[int, Pass]] = []
        self.backward: list[tuple[int, Pass]] = []
        self._passes, self._tally = self.forward, Tally.ACTIVATIONS
        for node in range(start, graph.last + 1):
            self._value(node)
        self._list_features()
        if trains and graph.learns[graph.last]:
            self._passes, self._tally = self.backward, Tally.NONE
            self.values = {node: each for node, each in self.values.items() if node >= kept}
            self._go_back()

    @property
    def inputs(self) -> int:
        """The entries of its sample."""
        return prod(self._graph.shape(self._start))

    def _unfold(self) -> Convolution | None:
        """Replaces the sample's one user with its unfolded form, where that fits in a vector."""
        users = self._graph.users(self._start)
        layer = self._layers[users[0]] if len(users) == 1 else None
        if not isinstance(layer, Convolution) or layer.depthwise or layer.added:
            return None
        if layer.kernel[1] * layer.image[2] > self._seams.vector or layer.padding[1] > 7:
            return None
        self._layers[users[0]] = layer.unfolded()
        return layer

    def _value(self, node: int) -> Map:
        """Its outputs, after any passes that it takes to have them."""
        if node in self.values:
            return self.values[node]
        if node == self._start:
            outputs = self._load_sample()
            if node < self._kept and self._passes is self.backward:
                return outputs
        else:
            layer = self._layers[node]
            inputs, *added = map(self._value, self._graph.inputs(node))
            outputs = Map(layer.output_shape)
            if node in self._graph.kernels:
                self._own[node] = self._kernels[self._graph.kernels[node]].weights
            else:
                self._own[node] = Map(layer.output_shape)
            context = self._context(node)
            made = layer.forward(inputs, context).into(outputs).adding(added[0] if added else None)
            self._add(node, made.having(rectified=layer.rectified, tally=self._tally))
            recomputed = node < self._kept and self._passes is self.forward
            if self._trains and self._graph.learns[node] and not recomputed:
                self._add(node, *layer.remember(inputs, context))
        self.values[node] = outputs
        return outputs

    def _load_sample(self) -> Map:
        shape, layer = self._graph.shape(self._start), self._unfolded
        sample = Map(layer.unfolded().image if layer else shape)
        across = layer.axes[1] if layer else Axis(shape[1])
        self._add(self._start, _gather(self._seams.sample, shape, across).into(sample))
        return sample

    def _list_features(self) -> None:
        last, seams = self._graph.last, self._seams
        features = self.values[last]
        _, width, channels = features.shape
        listing = Pass.copying(features, formats.ACTIVATION_POINT - self._graph.points(last)[0])
        rows = {"target": 0, "step": channels, "line": width * channels, "plane": seams.vector}
        head = {"listed": True, "layer": seams.list - 1, "first": seams.features}
        self._add(last, listing.into(features).having(tally=self._tally, **rows | head))

    def _go_back(self) -> None:
        graph, last = self._graph, self._graph.last
        shape, mask = graph.shape(last), self._mask(last)
        deltas = self._deltas[last] = Map(shape)
        shift = PLAIN_SHIFT + formats.DELTA_POINT - graph.points(last)[1]
        gather = _gather(self._seams.features, shape, Axis(shape[1])).into(deltas)
        self._add(last, gather.beside(Side.MASK, mask).having(shift=shift, tally=Tally.DELTAS))
        for node in range(last, self._start, -1):
            if graph.learns[node]:
                self._step_back(node)

    def _step_back(self, node: int) -> None:
        graph, deltas = self._graph, self._deltas[node]
        source, *added = graph.inputs(node)
        if node in self._unmasked:
            self._add(node, Pass.copying(deltas).into(deltas).beside(Side.MASK, self._mask(node)))
        if node not in graph.kernels and node < self._kept:
            self._value(node)  # It may have had more to remember.

        # The backward pass needs the old weights, and may take the place of the inputs if the
        # gradient has been stored by then.
        learns = node in graph.learners
        gradient = self._gradient(node, self._value(source), deltas) if learns else []
        if stores := learns and self._stores_gradient(node):
            gradient = [(0, Pass.copying(self._store(node, gradient)))]
        if graph.learns[source]:
            self._propagate(node, source, in_place=stores or not learns)
        if learns:
            self._update(node, gradient, counted=not stores)
        if added and graph.learns[added[0]]:
            self._hand_on(node, added[0])

    def _propagate(self, node: int, source: int, *, in_place: bool) -> None:
        layer, deltas, context = self._layers[node], self._deltas[node], self._context(node)
        earlier, masks = self._deltas.get(source), source in self._unmasked
        phases = [
            (down, across, layer.backward(deltas, down, across, context))
            for down, across in layer.phases()
        ]
        # A pass with a side of its own sends deltas only to inputs that passed the ReLU.
        routed = "beside" in phases[0][2].operands
        mask = None if routed else self._mask(source)
        spare = in_place and self._graph.users(source) == [node] and source in self.values
        target = earlier or (self.values[source] if spare else Map(layer.image))
        for down, across, made in phases:
            if not (down.axis.taps and across.axis.taps):
                if earlier and not (masks and mask):
                    continue
                made = Pass.weighing(
                    deltas, *(Axis(each.axis.positions) for each in (down, across)), 0
                )
                made = replace(
                    made, geometry=made.geometry | {"columns": layer.image[2], "width": 0}
                )
            strides = layer.stride if down.axis.stride else (1, 1)
            made = made.into(target, down.pixel * layer.image[1] + across.pixel, strides)
            self._add(node, made.adding(earlier).beside(Side.MASK, mask).having(tally=Tally.DELTAS))
        self._deltas[source] = target
        if not routed:
            self._unmasked.discard(source)

    def _hand_on(self, node: int, added: int) -> None:
        """What a node adds gets that node's own deltas, in the same map if it has none yet."""
        deltas = self._deltas[node]
        if earlier := self._deltas.get(added):
            joining = Pass.copying(deltas).into(earlier).adding(earlier)
            self._add(node, joining.beside(Side.MASK, self._mask(added)).having(tally=Tally.DELTAS))
            self._unmasked.discard(added)
        else:
            self._deltas[added] = deltas
            if self._graph.never_negative[added]:
                self._unmasked.add(added)

    def _gradient(self, node: int, inputs: Map, deltas: Map) -> list[tuple[int, Pass]]:
        layer = cast(Convolution, self._layers[node])
        return list(layer.gradient(inputs, deltas, self._context(node)))

    def _stores_gradient(self, node: int) -> bool:
        """A large one would take much room, so it goes straight into the update."""
        layer = cast(Convolution, self._graph.layers[node])
        return 4 * prod(layer.shape) <= prod(layer.image) and layer.shape[0] <= MOST_ALONG_A_LINE

    def _store(self, node: int, gradient: list[tuple[int, Pass]]) -> Map:
        stored = Map(self._own[node].shape)
        for row, made in gradient:
            self._add(node, made.into(stored, row).having(tally=Tally.ACTIVATIONS))
        return stored

    def _update(self, node: int, gradient: list[tuple[int, Pass]], *, counted: bool) -> None:
        number = self._graph.kernels[node]
        kernel = self._kernels[number]
        for row, made in gradient:
            made = replace(made, learner=number).having(layer=number % 8, first=row)
            step = made.into(kernel.weights, row).adding(kernel.weights)
            gated = {"finish": Finish.UPDATE, "beside": Side.GATE, "side": kernel.gates + 0}
            self._add(node, step.having(tally=Tally.ACTIVATIONS * counted, **gated))
            # The high half goes first, as it takes its carry from the old low one.
            for half, side in (kernel.high, kernel.low), (kernel.low, None):
                integral = made.into(half, row).adding(half).beside(Side.LOW, side)
                self._add(node, integral.having(finish=Finish.INTEGRATE))

    def _mask(self, node: int) -> Map | None:
        return self._value(node) if self._graph.never_negative[node] else None

    def _context(self, node: int) -> Context:
        layer: Layer = self._layers[node]
        return Context(
            self._seams.vector, *self._graph.points(node + layer.source), self._own[node]
        )

    def _add(self, node: int, *passes: Pass) -> None:
        self._passes += ((node, each) for each in passes)

    def __iter__(self) -> Iterator[Pass]:
        return (each for _, each in (*self.forward, *self.backward))


def _gather(first: int, shape: Image, across: Axis) -> Pass:
    """An image from the deltas' table, with each line of the window ``across`` as a pixel."""
    height, width, channels = shape
    geometry = {
        "product": Product.GATHER,
        "columns": across.taps * channels,
        "width": width * channels,
        "left": across.start * channels,
        "stride_x": across.stride * channels,
        "right": across.positions - 1,
        "bottom": height - 1,
    }
    return Pass(geometry, {"source": first, "shift": PLAIN_SHIFT})

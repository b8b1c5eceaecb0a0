"""Makes the passes that take deltas back through a body, and that update its kernels."""

from dataclasses import replace
from math import prod
from typing import cast

from unfading.rtl.passes import Finish, Side, Tally

from .forward import Forward
from .layers.convolution import Convolution
from .layers.layer import MOST_ALONG_A_LINE
from .passes import Axis, Map, Pass

#: Passes, each after the first row of the kernel that it gives.
type Gradient = list[tuple[int, Pass]]


class Backward:
    """Adds its passes to those of ``forward``.

    Unless it ``updates``, it only stores each gradient, and leaves all activations as they are.
    """

    def __init__(self, forward: Forward, *, updates: bool) -> None:
        self._forward, self._graph, self._add = forward, forward.graph, forward.add
        self._updates = updates
        #: Each node's deltas so far, and the nodes whose deltas still lack their ReLU's mask.
        self._deltas: dict[int, Map] = {}
        self._unmasked: set[int] = set()

    def run(self) -> None:
        """From the head's deltas down to the first layer that learns."""
        graph, last = self._graph, self._graph.last
        deltas = self._deltas[last] = Map(graph.shape(last))
        loading = self._forward.seams.load_deltas(deltas, graph.points(last)[1])
        self._add(last, loading.beside(Side.MASK, self._mask(last)).having(tally=Tally.DELTAS))
        for node in range(last, self._forward.start, -1):
            if graph.learns[node]:
                self._step(node)

    def _step(self, node: int) -> None:
        graph, deltas = self._graph, self._deltas[node]
        source, *added = graph.inputs(node)
        if node in self._unmasked:
            self._add(node, Pass.copying(deltas).into(deltas).beside(Side.MASK, self._mask(node)))
        if node not in graph.kernels:
            self._forward.value(node)  # If it was let go, it has yet to remember.

        # The backward pass needs the old weights, and may take the place of the inputs if the
        # gradient has been stored by then.
        gradient = self._gradient(node) if node in graph.learners else []
        if stores := bool(gradient) and self._stores_gradient(node):
            gradient = self._store(node, gradient)
        if graph.learns[source]:
            spent = self._updates and (stores or not gradient) and added != [source]
            self._propagate(node, source, in_place=spent and graph.users(source) == [node])
        if gradient and self._updates:
            self._update(node, gradient, counted=not stores)
        if added and graph.learns[added[0]]:
            self._hand_on(node, added[0])

    def _propagate(self, node: int, source: int, *, in_place: bool) -> None:
        layer, context = self._forward.layers[node], self._forward.context(node)
        deltas, earlier = self._deltas[node], self._deltas.get(source)
        phases = [(*phase, layer.backward(deltas, *phase, context)) for phase in layer.phases()]
        # A pass with a side of its own has no room for a mask. Where the node has one, it does
        # for the inputs too.
        routed, never_negative = "beside" in phases[0][2].operands, self._graph.never_negative
        mask = None if routed else self._mask(source)
        if routed and never_negative[source] and not never_negative[node]:
            self._unmasked.add(source)
            in_place = False
        spare = self._forward.values.get(source) if in_place else None
        target = self._deltas[source] = earlier or spare or Map(layer.image)

        for down, across, made in phases:
            if not (down.axis.taps and across.axis.taps):
                if earlier and not (mask and source in self._unmasked):
                    continue
                made = _zeros(deltas, down.axis, across.axis, layer.image[2])
            strides = layer.stride if down.axis.stride else (1, 1)
            made = made.into(target, down.pixel * layer.image[1] + across.pixel, strides)
            self._add(node, made.adding(earlier).beside(Side.MASK, mask).having(tally=Tally.DELTAS))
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

    def _mask(self, node: int) -> Map | None:
        return self._forward.value(node) if self._graph.never_negative[node] else None

    def _gradient(self, node: int) -> Gradient:
        layer = cast(Convolution, self._forward.layers[node])
        inputs = self._forward.value(node + layer.source)
        return list(layer.gradient(inputs, self._deltas[node], self._forward.context(node)))

    def _stores_gradient(self, node: int) -> bool:
        """Only to make way for a backward pass, and not if it would take much room itself."""
        layer = cast(Convolution, self._graph.layers[node])
        small = 4 * prod(layer.shape) <= prod(layer.image) and layer.shape[0] <= MOST_ALONG_A_LINE
        return (small and self._graph.learns[node + layer.source]) or not self._updates

    def _store(self, node: int, gradient: Gradient) -> Gradient:
        stored = Map(self._forward.context(node).own.shape)
        for row, made in gradient:
            storing = made.into(stored, row).having(tally=Tally.ACTIVATIONS)
            self._add(node, replace(storing, gradient=True))
        return [(0, Pass.copying(stored))]

    def _update(self, node: int, gradient: Gradient, *, counted: bool) -> None:
        number = self._graph.kernels[node]
        kernel = self._forward.kernels[number]
        for row, made in gradient:
            made = replace(made, learner=number).having(layer=number % 8, first=row)
            step = made.into(kernel.weights, row).adding(kernel.weights)
            gated = {"finish": Finish.UPDATE, "beside": Side.GATE, "side": kernel.gates + 0}
            self._add(node, step.having(tally=Tally.ACTIVATIONS * counted, **gated))
            # The high half goes first, as it takes its carry from the old low one.
            for half, side in (kernel.high, kernel.low), (kernel.low, None):
                integral = made.into(half, row).adding(half).beside(Side.LOW, side)
                self._add(node, integral.having(finish=Finish.INTEGRATE))


def _zeros(deltas: Map, down: Axis, across: Axis, channels: int) -> Pass:
    """The deltas of inputs that lie under no tap."""
    made = Pass.weighing(deltas, Axis(down.positions), Axis(across.positions), 0)
    return replace(made, geometry=made.geometry | {"columns": channels, "width": 0})

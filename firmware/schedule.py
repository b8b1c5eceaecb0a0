"""Puts the passes of a body's layers in order: forward, then backward with the updates."""

from collections.abc import Iterator, Sequence
from math import prod

from .backward import Backward
from .forward import Forward
from .graph import SAMPLE, Graph
from .layers.convolution import Kernel
from .passes import Pass
from .seams import Seams


class Schedule:
    """The passes of one job. It starts from the output of the node ``start``, as a sample.

    The outputs of the nodes before ``kept`` are let go after the forward passes, and computed again
    when they are needed. That changes no result, because those layers have not been updated yet.
    One that ``trains`` without ``updates`` only finds the gradients.
    """

    def __init__(
        self,
        graph: Graph,
        kernels: Sequence[Kernel],
        seams: Seams,
        *,
        trains: bool,
        updates: bool = True,
        start: int = SAMPLE,
        kept: int = SAMPLE,
    ) -> None:
        #: The entries of its sample.
        self.inputs = prod(graph.shape(start))
        made = Forward(graph, kernels, seams, start, kept if trains else graph.last + 1)
        made.run()
        #: The map that each node's outputs go to on the way forward.
        self.values = dict(made.values)
        turn = len(made.passes)
        if trains and graph.learns[graph.last]:
            made.let_go()
            Backward(made, updates=updates).run()
        #: Each pass, after the node that it works for.
        self.forward, self.backward = made.passes[:turn], made.passes[turn:]

    def __iter__(self) -> Iterator[Pass]:
        return (each for _, each in (*self.forward, *self.backward))

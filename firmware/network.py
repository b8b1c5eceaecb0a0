"""What is learned, and by which rule."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod

from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import Speculation

from .graph import Graph
from .layers.convolution import Convolution
from .layers.dense import Dense
from .layers.layer import Layer

MAX_HIDDEN_LAYERS = 4


@dataclass(frozen=True)
class Network:
    """A body, which is a graph of layers on images, then a head of dense layers, then a softmax."""

    inputs: int
    #: The widths of the head's layers that have a ReLU.
    hidden: tuple[int, ...]
    outputs: int
    #: Fraction bits of the head's 16-bit weights.
    weight_point: int = 13
    #: What the inputs go through first, each after those that it takes. The head takes the last.
    body: tuple[Layer, ...] = ()
    #: The first so many ``layers`` do not learn.
    frozen: int = 0
    #: For each layer of the head, if they differ: the fraction bits in place of ``weight_point``.
    head_points: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(self.hidden))
        if len(self.hidden) > MAX_HIDDEN_LAYERS:
            raise UnfadingError(
                f"A network has at most {MAX_HIDDEN_LAYERS} hidden layers, not {len(self.hidden)}. "
                "Give their widths, as in --hidden 400,400."
            )
        if any(isinstance(layer, Dense) for layer in self.body):
            raise UnfadingError("Dense layers belong in the head. Give their widths as hidden.")
        if min(self.widths) < 1:
            raise UnfadingError(f"Every layer of {self} needs at least one neuron.")
        if self.body and prod(image := self.body[0].image) != self.inputs:
            shape = " x ".join(map(str, image))
            raise UnfadingError(
                f"The layer {self.body[0]} takes {shape} inputs, not {self.inputs:,}."
            )
        if not 0 <= self.frozen < (layers := len(self.graph.kernels) + len(self.head)):
            raise UnfadingError(
                f"The network has {layers} layers with weights, so frozen must be from 0 to "
                f"{layers - 1}, not {self.frozen}."
            )

    @cached_property
    def graph(self) -> Graph:
        """How the body's layers are joined."""
        return Graph(self.body, self.frozen)

    @cached_property
    def kernels(self) -> tuple[Convolution, ...]:
        """The body's layers that have weights."""
        return tuple(layer for layer in self.body if isinstance(layer, Convolution))

    @cached_property
    def head(self) -> tuple[Dense, ...]:
        """The hidden layers and the one that gives the logits."""
        last = len(self.hidden)
        points = self.head_points or (self.weight_point,) * (last + 1)
        return tuple(
            Dense(*widths, rectified=depth < last, weight_point=point)
            for depth, (widths, point) in enumerate(zip(pairwise(self.widths), points, strict=True))
        )

    @property
    def layers(self) -> tuple[Convolution | Dense, ...]:
        """All that have weights, from the input up."""
        return self.kernels + self.head

    @property
    def widths(self) -> tuple[int, ...]:
        """Of the head, from its inputs to the outputs."""
        return (self.body[-1].outputs if self.body else self.inputs, *self.hidden, self.outputs)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's matrix has a row for each input and a last one for the bias."""
        return [layer.shape for layer in self.layers]

    def __str__(self) -> str:
        sample = ["x".join(map(str, self.body[0].image))] if self.body else []
        return "-".join(map(str, [*sample, *self.kernels, *self.widths]))


@dataclass(frozen=True)
class Needs:
    """What a method keeps on the device besides the weights."""

    #: The softmax history of each label, for speculation.
    histories: bool = False
    #: The biased ReLUs of each label. Otherwise all labels share one set, for the ReLU masks.
    biased_relus: bool = False
    #: A stiffness and an anchor for each weight.
    penalties: bool = False
    #: A path integral for each weight.
    integrals: bool = False
    #: Samples may carry soft targets.
    soft_targets: bool = False

    def __or__(self, other: Needs) -> Needs:
        return Needs(**{name: ours or getattr(other, name) for name, ours in vars(self).items()})


@dataclass(frozen=True)
class Rule:
    """What a training step does. Changing it rewrites the program and nothing else."""

    #: The learning rate of each matrix, from the input up.
    rates: tuple[float, ...]
    #: A sample whose error is under this updates with probability ``error / skip``.
    skip: float = 0.0
    speculation: Speculation = Speculation.OFF
    #: A hit is a softmax within this of its history, at every output.
    threshold: float = 0.1
    #: The weight of the newest softmax in its history.
    alpha: float = 0.2
    #: Steps from one pull to the next; 0 for no pull.
    period: int = 0
    #: Each step adds this much (at most 1) of the squared gradient to the path integrals.
    integral_rate: float = 0.0
    #: Divides the logits before the softmax. At least 1.
    temperature: float = 1.0
    #: For a sample with soft targets, the output error gains this much (at most 4) of the
    #: difference between them and the softmax of its taught logits at ``soft_temperature``.
    soft_weight: float = 0.0
    soft_temperature: float = 1.0

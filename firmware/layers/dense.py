"""A fully connected layer of a network's head."""

from dataclasses import dataclass
from typing import Any

from amaranth.lib import data

from unfading.rtl.isa import Activation, Mask, Op

from ..instructions import ALWAYS, Code, When, instruction
from ..updates import integral_gain, step_gain


@dataclass(frozen=True)
class Site:
    """Where the memory map has put a dense layer. What the layer does not have is at 0."""

    #: Among the network's layers that have weights.
    index: int
    #: The number of its list of rows, which also seeds its dither.
    list: int
    #: Addresses in the weight memory.
    weights: int
    integrals: int
    #: The numbers of its first input neuron and its first output neuron.
    source: int
    target: int


@dataclass(frozen=True)
class Dense:
    """Every input to every neuron. Only these layers speculate."""

    inputs: int
    width: int
    #: Whether a ReLU follows. The layer without one gives the logits.
    rectified: bool = True
    #: Fraction bits of its weights and biases.
    weight_point: int = 13

    def __str__(self) -> str:
        return f"dense{self.width}"

    @property
    def input_shape(self) -> tuple[int]:
        """Flat, whatever the shape of the layer below."""
        return (self.inputs,)

    @property
    def output_shape(self) -> tuple[int]:
        """One axis, without the next layer's bias."""
        return (self.width,)

    @property
    def outputs(self) -> int:
        """How many neurons it feeds."""
        return self.width

    @property
    def shape(self) -> tuple[int, int]:
        """A row for each input and one for the bias; a column for each neuron."""
        return self.inputs + 1, self.width

    @property
    def multiplications(self) -> int:
        """In a forward pass, counting those by zero."""
        return self.inputs * self.width

    @property
    def mask(self) -> Mask:
        """The neurons that fired or, at the logits, the job's active outputs."""
        return Mask.LATEST if self.rectified else Mask.ACTIVE

    def forward(self, site: Site, relu: Activation = Activation.RELU, op: Op = Op.FORWARD) -> Code:
        """``relu`` says what is remembered of the neurons that fire. ``op`` may be ``BOTH``."""
        yield self.sweep(op, site, activation=relu if self.rectified else Activation.LOGITS)

    def backward(self, site: Site, when: When, **operands: Any) -> Code:
        """Speculation gives another ``mask`` or ``walk``."""
        yield self.sweep(Op.BACKWARD, site, when, **operands)

    def update(
        self, site: Site, when: When, rate: float, integral_rate: float, **operands: Any
    ) -> Code:
        """Steps down the gradient, and adds its square to the path integrals. 0 leaves one out."""
        if rate:
            gain = step_gain(rate, self.weight_point)
            yield self.sweep(Op.OUTER, site, when, origin="rates", rate=gain, **operands)
        if integral_rate:
            operands |= {"rate": integral_gain(integral_rate), "pairs": site.integrals}
            yield self.sweep(Op.INTEGRATE, site, when, origin="integral_rate", **operands)

    def sweep(
        self,
        op: Op,
        site: Site,
        when: When = ALWAYS,
        *,
        origin: str = "",
        periodic: bool = False,
        **operands: Any,
    ) -> data.Const:
        """An instruction on its weights. ``operands`` add to those, or replace them."""
        matrix = {
            "base": site.weights,
            "rows": self.inputs,
            "columns": self.width,
            "source": site.source,
            "target": site.target,
            "layer": site.list,
            "mask": self.mask,
            "shift": self.weight_point,
        }
        return instruction(op, when, origin=origin, periodic=periodic, matrix=matrix | operands)

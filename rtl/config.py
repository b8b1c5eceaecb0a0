"""The generator's parameters: what is hardware. Network shape and method are firmware."""

from dataclasses import dataclass
from enum import IntFlag, auto
from typing import Any

from amaranth import Shape, signed
from amaranth.utils import ceil_log2

from .errors import UnfadingError
from .isa import OUTPUT_BITS, Op


class Unit(IntFlag):
    """The parts that a small core can do without."""

    #: The pull and the path integral, for EWC, SI and weight decay.
    CONSOLIDATION = auto()
    #: Soft targets.
    DISTILLATION = auto()
    CONVOLUTION = auto()
    ALL = CONSOLIDATION | DISTILLATION | CONVOLUTION


_OPS = {
    Unit.CONSOLIDATION: (Op.PULL, Op.INTEGRATE),
    Unit.CONVOLUTION: (Op.SCATTER, Op.PREPARE, Op.PASS, Op.JUMP),
}

#: The most that the instruction set can address.
LIMITS: dict[str, Any] = {
    "lanes": 255,
    "arrays": 2,
    "weight_words": 1 << 24,
    "inputs": 1 << 15,
    "neurons": 1 << 14,
    "outputs": 1 << OUTPUT_BITS,
    "histories": 1 << 16,
    "biased_relus": 1 << 16,
    "instructions": 1 << 12,
    "picks": 4,
    "vector_lanes": 16,
    "fast_words": 1 << 24,
}


@dataclass(frozen=True)
class CoreConfig:
    """The defaults fill most of an ECP5-85F's block RAM."""

    #: Columns worked on at once. A lane has a multiplier in each array.
    lanes: int = 32
    #: Words behind the weight port, each of one weight a lane.
    weight_words: int = 4096
    #: Inputs of the network.
    inputs: int = 1024
    #: Hidden and output neurons, with one more for each hidden layer's bias.
    neurons: int = 1024
    outputs: int = 128
    #: Entries of softmax history; speculation needs the square of the outputs.
    histories: int = 1024
    #: Speculation and Activation History need one for each label and hidden neuron.
    biased_relus: int = 8192
    instructions: int = 256
    #: The inputs that the convolution unit takes in a cycle. Each has a vector of multipliers.
    picks: int = 2
    units: Unit = Unit.ALL
    #: Two arrays can go forward and backward at once. A single one runs every operation, so the
    #: same multipliers give twice the lanes.
    arrays: int = 2
    #: The most channels that the convolution unit works on at once. Its size follows this.
    vector_lanes: int = 16
    #: The first words, which answer in a cycle. Firmware keeps its busiest data in them.
    fast_words: int = LIMITS["fast_words"]

    def __post_init__(self) -> None:
        object.__setattr__(self, "units", Unit(self.units))
        for name, limit in LIMITS.items():
            if not 1 <= (value := getattr(self, name)) <= limit:
                raise UnfadingError(f"{name} must be from 1 to {limit:,}, not {value:,}.")

    @property
    def ops(self) -> list[Op]:
        """The operations that this core can run."""
        lacking = [op for unit, ops in _OPS.items() if unit not in self.units for op in ops]
        lacking += [Op.BOTH] if self.arrays == 1 else []
        return [op for op in Op if op not in lacking]

    @property
    def gates(self) -> int:
        """The gate memory's entries: one for each neuron and input, and the inputs' bias."""
        return self.neurons + self.inputs + 1

    @property
    def deltas(self) -> int:
        """A convolution's sample is kept among the deltas, at the numbers of the inputs."""
        return self.neurons + self.inputs * (Unit.CONVOLUTION in self.units)

    @property
    def accumulator(self) -> Shape:
        """Wide enough for any row or column of extreme values, so order cannot change a sum."""
        return signed(32 + ceil_log2(max(self.inputs, self.neurons) + 1))

    @property
    def vector(self) -> int:
        """The channels that the convolution unit works on at once: a power of two."""
        return 1 << min(self.lanes, self.vector_lanes).bit_length() - 1

    @property
    def vectors_a_word(self) -> int:
        """Also a power of two. The lanes after the last vector are not used."""
        return (1 << self.lanes.bit_length() - 1) // self.vector

    @property
    def picked(self) -> int:
        """The ``picks`` that it really has: a power of two, and no more than a vector."""
        return min(1 << self.picks.bit_length() - 1, self.vector)

    def chunks(self, channels: int) -> int:
        """The vectors that a pixel of so many channels takes."""
        return -(-channels // self.vector)

    def beats(self, columns: int) -> int:
        """The words in a row of so many columns, and so the cycles that it takes to cross."""
        return -(-columns // self.lanes)

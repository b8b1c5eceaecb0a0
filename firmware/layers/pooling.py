"""The layers that treat each channel alone, and have no weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError
from unfading.rtl.passes import PLAIN_SHIFT, Product, Side

from ..passes import IDENTITY_POINT, Axis, Map, Pass
from .layer import Context, Layer, Phase

_LARGEST_SHIFT = 31


@dataclass(frozen=True, kw_only=True)
class Pooling(Layer):
    """With a kernel as large as its image, it is global."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("a number of taps", (prod(self.kernel),), 1, formats.WORD_MAX)

    @property
    def is_global(self) -> bool:
        """Whether it has one position, which covers the image."""
        return self.kernel == self.image[:2] and not any(self.padding)

    def phases(self) -> Iterator[tuple[Phase, Phase]]:
        """In a global one, a window that stands still hands its one delta to every pixel."""
        if not self.is_global:
            return super().phases()
        down, across = (Phase(0, Axis(size, stride=0), 0) for size in self.kernel)
        return iter([(down, across)])


@dataclass(frozen=True, kw_only=True)
class MaxPooling(Pooling):
    """The largest value under the window. The first of equals takes the delta."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.added:
            raise UnfadingError("Max pooling adds nothing. Put an Addition after it.")
        for size, axis in zip(self.image, self.axes, strict=False):
            last = axis.start + (axis.positions - 1) * axis.stride
            if axis.start + axis.taps <= 0 or last >= size:
                raise UnfadingError(f"The layer {self} has a window on nothing but padding.")

    def __str__(self) -> str:
        return "max"

    def never_negative(self, inputs_are: bool) -> bool:
        """The largest of such inputs is zero only if all are."""
        return self.rectified or inputs_are

    def forward(self, inputs: Map, context: Context) -> Pass:
        """Padding never wins."""
        shift = PLAIN_SHIFT + context.point - self.point
        return self._searching(Product.MAXIMUM, inputs).having(shift=shift)

    def remember(self, inputs: Map, context: Context) -> Iterator[Pass]:
        """Which tap won."""
        yield self._searching(Product.WINNER, inputs).having(shift=PLAIN_SHIFT).into(context.own)

    def backward(self, deltas: Map, down: Phase, across: Phase, context: Context) -> Pass:
        """The kernel's address counts the taps, to compare with the winners."""
        line = self.kernel[1]
        return Pass.weighing(
            deltas,
            down.axis,
            across.axis,
            1 << IDENTITY_POINT,
            tap_step=-self.stride[1] * (across.axis.taps > 1),
            line_step=-self.stride[0] * line * (down.axis.taps > 1),
        ).having(
            kernel=down.tap * line + across.tap,
            beside=Side.WINNERS,
            side=context.own + down.axis.start * deltas.shape[1],
            shift=IDENTITY_POINT + self.delta_point - context.delta_point,
        )

    def _searching(self, product: Product, inputs: Map) -> Pass:
        return Pass.sliding(product, inputs, *self.axes, depthwise=True, fill=formats.WORD_MIN)


@dataclass(frozen=True, kw_only=True)
class AveragePooling(Pooling):
    """The mean under the window, in which padding counts as zeros."""

    def __str__(self) -> str:
        return "mean"

    def forward(self, inputs: Map, context: Context) -> Pass:
        """A depthwise convolution whose weights are all one over the taps."""
        return self._averaging(inputs, *self.axes, context.point - self.point)

    def backward(self, deltas: Map, down: Phase, across: Phase, context: Context) -> Pass:
        """Each input gets its share of the deltas of the windows over it."""
        lost_bits = self.delta_point - context.delta_point
        return self._averaging(deltas, down.axis, across.axis, lost_bits)

    def _averaging(self, source: Map, down: Axis, across: Axis, lost_bits: int) -> Pass:
        taps = prod(self.kernel)
        point = min(IDENTITY_POINT + taps.bit_length() - 1, _LARGEST_SHIFT - lost_bits)
        weight = round(2**point / taps)
        return Pass.weighing(source, down, across, weight).having(shift=point + lost_bits)


@dataclass(frozen=True, kw_only=True)
class Addition(AveragePooling):
    """Its input, with ``added`` or a ReLU. Other layers can do both at no cost."""

    def __str__(self) -> str:
        return "add" if self.added else "relu"

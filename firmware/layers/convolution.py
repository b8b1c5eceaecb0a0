"""A convolution, plain or depthwise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from unfading.rtl import formats
from unfading.rtl.errors import UnfadingError
from unfading.rtl.passes import MOST_TERMS, Product, Side

from ..passes import Axis, Fields, Image, Map, Pass
from .layer import Context, Layer, Phase
from .pooling import MaxPooling


@dataclass(frozen=True, kw_only=True)
class Convolution(Layer):
    """The one kind of layer in a body that has weights. With a kernel as large as its image, it
    is a dense layer."""

    filters: int
    #: Each filter sees only the channel of its own number.
    depthwise: bool = False
    rectified: bool = True
    #: Fraction bits of its weights and biases, and of their gradient.
    weight_point: int = 13
    gradient_point: int = formats.GRADIENT_POINT

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depthwise and self.filters != self.image[2]:
            raise UnfadingError(f"The depthwise layer {self} needs one filter for each channel.")
        terms = self.shape[0], prod(self.kernel) * (1 if self.depthwise else self.filters)
        self._require("a number of weights for one neuron", terms, 1, MOST_TERMS)

    def __str__(self) -> str:
        return f"{'depthwise' if self.depthwise else 'conv'}{self.filters}"

    @property
    def channels(self) -> int:
        """One for each filter."""
        return self.filters

    @property
    def shape(self) -> tuple[int, int]:
        """The kernel's rows go by line, then pixel, then channel; the bias is last."""
        return prod(self.kernel) * self._rows_a_tap + 1, self.filters

    @property
    def multiplications(self) -> int:
        """In a forward pass, counting those by zero."""
        return (self.shape[0] - 1) * self.outputs

    def unfolded(self) -> Convolution:
        """The same layer, on an image whose every pixel has a line of the window as its channels.

        That fills the lanes where the image has few channels.
        """
        (height, _, channels), (top, _, bottom, _) = self.image, self.padding
        return replace(
            self,
            image=(height, self.output_shape[1], self.kernel[1] * channels),
            kernel=(self.kernel[0], 1),
            stride=(self.stride[0], 1),
            padding=(top, 0, bottom, 0),
        )

    def forward(self, inputs: Map, context: Context) -> Pass:
        """The bias joins the sum before it is rounded."""
        rows = self.shape[0]
        return Pass.sliding(
            Product.CONVOLVE,
            inputs,
            *self.axes,
            columns=self.filters,
            depthwise=self.depthwise,
            tap_step=self._rows_a_tap,
            line_step=self._rows_a_tap * self.kernel[1],
            chunk_step=context.vector,
            column_step=rows,
        ).having(
            kernel=context.own + 0,
            beside=Side.BIAS,
            side=context.own + (rows - 1),
            bias_point=context.point,
            shift=context.point + self.weight_point - self.point,
        )

    def backward(self, deltas: Map, down: Phase, across: Phase, context: Context) -> Pass:
        """A convolution of the deltas, which goes through the kernel's taps backwards."""
        rows, tap, line = self.shape[0], self._rows_a_tap, self._rows_a_tap * self.kernel[1]
        return Pass.sliding(
            Product.CONVOLVE if self.depthwise else Product.TRANSPOSE,
            deltas,
            down.axis,
            across.axis,
            columns=self.image[2],
            depthwise=self.depthwise,
            tap_step=-self.stride[1] * tap * (across.axis.taps > 1),
            line_step=-self.stride[0] * line * (down.axis.taps > 1),
            chunk_step=rows,
            column_step=rows if self.depthwise else context.vector,
        ).having(
            kernel=context.own + (down.tap * line + across.tap * tap),
            shift=self.delta_point + self.weight_point - context.delta_point,
        )

    def gradient(self, inputs: Map, deltas: Map, context: Context) -> Iterator[tuple[int, Pass]]:
        """The passes that give its gradient, each with the first row that it gives."""
        rows, shift = self.shape[0] - 1, self.delta_point - self.gradient_point
        over_deltas: Fields = {"columns": self.filters, "column_step": deltas.plane}
        kernel = Pass.sliding(
            Product.CORRELATE, inputs, *self.axes, depthwise=self.depthwise, **over_deltas
        )
        yield (
            0,
            kernel.having(kernel=deltas + 0, right=rows - 1, bottom=0, shift=shift + context.point),
        )
        # The deltas are the kernel, and every input is the padding of an empty map.
        ones = {"width": 0, "fill": 1 << formats.ACTIVATION_POINT, "channels": deltas.plane}
        bias = Pass.sliding(
            Product.CONVOLVE,
            deltas,
            Axis(1),
            Axis(1),
            chunk_step=context.vector,
            **over_deltas | ones,
        )
        yield rows, bias.having(kernel=deltas + 0, shift=shift + formats.ACTIVATION_POINT)

    @property
    def _rows_a_tap(self) -> int:
        return 1 if self.depthwise else self.image[2]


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


def convolutions(
    image: Image, filters: Sequence[int], kernel: int = 5, weight_point: int = 13
) -> tuple[Layer, ...]:
    """LeNet's body: for each number of filters a convolution, a ReLU and two by two max pooling."""
    step = 2 ** len(filters)
    if min(image[:2]) < (least := step + (step - 1) * (kernel - 1)):
        raise UnfadingError(
            f"Images of {image[0]} x {image[1]} are too small for {len(filters)} convolutions "
            f"with pooling. Use sides of at least {least}, or --network mlp."
        )
    layers: list[Layer] = []
    for each in filters:
        layer = Convolution(
            image=image, filters=each, kernel=(kernel, kernel), weight_point=weight_point
        )
        layers += [layer, MaxPooling(image=layer.output_shape, kernel=(2, 2), stride=(2, 2))]
        image = layers[-1].output_shape
    return tuple(layers)

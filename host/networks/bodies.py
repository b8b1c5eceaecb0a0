"""The bodies of the built-in networks that have no hidden layers."""

from functools import partial
from math import prod
from typing import Any

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.layers.pooling import AveragePooling, MaxPooling
from unfading.firmware.passes import Image
from unfading.rtl.formats import DELTA_POINT

#: The filters and the stride of each residual block.
_BLOCKS = (16, 1), (32, 2), (64, 2)
#: The filters, the kernel and the stride of each convolution along a series.
_STAGES = (16, 7, 1), (32, 5, 2), (32, 5, 2)


def resnet8(image: Image, weight_point: int) -> tuple[Layer, ...]:
    """MLPerf Tiny's ResNet-8, without batch norm: three residual blocks and a global mean."""
    # The mean spreads each delta over its pixels, which leaves room for more fraction bits.
    pixels = prod(-(-side // 4) for side in image[:2])
    point = DELTA_POINT + pixels.bit_length() // 2
    convolution = partial(_padded, kernel=(3, 3), weight_point=weight_point, delta_point=point)
    # Pixels are faint, so the first weights are large.
    layers = [convolution(image, 16, weight_point=weight_point - 2)]
    for filters, step in _BLOCKS:
        image, stride = layers[-1].output_shape, (step, step)
        if step > 1:
            layers.append(convolution(image, filters, stride, kernel=(1, 1), rectified=False))
        layers.append(convolution(image, filters, stride, source=-2 if step > 1 else -1))
        layers.append(convolution(layers[-1].output_shape, filters, added=-2))
    image = layers[-1].output_shape
    return *layers, AveragePooling(image=image, kernel=image[:2])


def cnn1d(steps: int, channels: int, weight_point: int) -> tuple[Layer, ...]:
    """Three convolutions along a series, and the largest that each last filter finds anywhere."""
    layers, line = [], (1, steps, channels)
    for filters, taps, step in _STAGES:
        kernel = 1, min(taps, 2 * line[1] - 1)  # Further taps would only ever see padding.
        layers.append(_padded(line, filters, (1, step), kernel=kernel, weight_point=weight_point))
        line = layers[-1].output_shape
    return *layers, MaxPooling(image=line, kernel=line[:2])


def _padded(
    image: Image,
    filters: int,
    stride: tuple[int, int] = (1, 1),
    *,
    kernel: tuple[int, int],
    **more: Any,
) -> Convolution:
    """With the zeros that give it an output for every stride of its image."""
    down, across = (
        max(taps - 1 - (side - 1) % step, 0)
        for side, taps, step in zip(image, kernel, stride, strict=False)
    )
    padding = down // 2, across // 2, down - down // 2, across - across // 2
    return Convolution(
        image=image, filters=filters, kernel=kernel, stride=stride, padding=padding, **more
    )

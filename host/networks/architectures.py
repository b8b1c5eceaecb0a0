"""The networks that ``--network`` names."""

from dataclasses import replace
from math import isqrt, prod

from unfading.firmware.layers.convolution import convolutions
from unfading.firmware.network import Network
from unfading.rtl.errors import UnfadingError

from ..settings.training import Settings
from .bodies import cnn1d, resnet8
from .pretrained import Pretrained
from .resnet_recipe import FEATURES

_LENET5_FILTERS = (6, 16)


def image_shape(shape: tuple[int, ...], user: str) -> tuple[int, int, int]:
    """Height, width and channels. A flat sample is taken for a grey square."""
    if len(shape) == 1 and (side := isqrt(shape[0])) ** 2 == shape[0]:
        return side, side, 1
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3)):
        return shape[0], shape[1], prod(shape[2:])
    raise UnfadingError(
        f"{user} takes images of shape (height, width) or (height, width, 3), but the samples "
        f"have shape {shape}. Reshape them, or do without it."
    )


def _series_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """Steps and channels. A flat sample is taken for one channel."""
    if len(shape) > 2:
        raise UnfadingError(
            f"cnn1d takes series of shape (steps, channels), but the samples have shape {shape}. "
            "Set series=true or, for images, use --network resnet8."
        )
    return shape[0], prod(shape[1:])


def build_network(
    shape: tuple[int, ...], outputs: int, settings: Settings, pretrained: Pretrained | None = None
) -> Network:
    """The part that learns on the device, for samples of this shape."""
    if pretrained:
        return replace(pretrained.network, outputs=outputs)
    if (settings.input_mean, settings.input_std, settings.output_labels) != ((0,), (1,), ()):
        raise UnfadingError(
            "input_mean, input_std and output_labels describe a network in an ONNX file, and "
            f"{settings.network} is none. Leave them out."
        )
    dense = (settings.hidden, outputs, settings.weight_point)
    if settings.network == "mlp":
        return Network(prod(shape), *dense)
    if settings.network == "cnn1d":
        return Network(prod(shape), *dense, cnn1d(*_series_shape(shape), settings.weight_point))
    image = image_shape(shape, settings.network)
    if settings.network == "resnet8":
        return Network(prod(shape), *dense, resnet8(image, settings.weight_point))
    if settings.network == "resnet18":
        return Network(FEATURES, *dense)
    body = convolutions(image, _LENET5_FILTERS, weight_point=settings.weight_point)
    return Network(prod(shape), *dense, body)

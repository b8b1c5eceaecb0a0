"""The rates of a rule, as the operands of an update and of a path integral."""

from unfading.rtl import formats

from .instructions import logarithm

#: Leaves a row's step room for activations up to 11 at the largest error.
_INTEGRAL_GAIN_BITS = 1
#: The squares of inputs and deltas are rounded as gated values are.
_SQUARES_POINT = 2 * (formats.ACTIVATION_POINT + formats.DELTA_POINT - formats.GATE_POINT)
#: Fraction bits of a path integral.
INTEGRAL_POINT = _SQUARES_POINT + _INTEGRAL_GAIN_BITS - formats.INTEGRAL_SHIFT


def step_gain(rate: float, weight_point: int, point: int = formats.DELTA_POINT) -> float:
    """For an update whose columns hold deltas, or a gradient, with ``point`` fraction bits."""
    step_point = weight_point + formats.STEP_SHIFT - point
    return logarithm(rate * 2 ** (step_point - formats.ACTIVATION_POINT))


def integral_gain(rate: float, point: int = formats.DELTA_POINT) -> float:
    """Likewise for a path integral."""
    return logarithm(rate * 2 ** (_INTEGRAL_GAIN_BITS + 2 * (formats.DELTA_POINT - point)))

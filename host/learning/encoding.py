"""Users' arrays, checked and put in the core's formats."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.rtl.errors import UnfadingError
from unfading.rtl.formats import ACTIVATION_POINT, WORD_MAX, WORD_MIN

_ONE = 1 << ACTIVATION_POINT


def as_rows(x: ArrayLike, features: int) -> np.ndarray:
    """A row of numbers for each sample."""
    x = np.asarray(x)
    if x.ndim < 2 or np.prod(x.shape[1:]) != features or x.dtype.kind not in "buif":
        raise UnfadingError(
            f"x should hold {features} numbers for each sample, "
            f"but it has shape {x.shape} and type {x.dtype}."
        )
    return x.reshape(len(x), features)


def encode_inputs(x: ArrayLike, features: int) -> NDArray[np.uint8] | NDArray[np.int16]:
    """A row of codes for each sample. Bytes are pixels, worth ``x / 256``, and their own codes."""
    x = as_rows(x, features)
    if x.dtype == np.uint8:
        return x
    codes = np.rint(np.multiply(x, _ONE, dtype=np.result_type(x, np.float32)))
    fits = (codes >= WORD_MIN) & (codes <= WORD_MAX)
    if not fits.all():
        sample, feature = np.argwhere(~fits)[0]
        raise UnfadingError(
            f"x[{sample}, {feature}] is {x[sample, feature]}, but inputs must be numbers from "
            f"{WORD_MIN // _ONE} to under {-WORD_MIN // _ONE}. "
            "Standardise the features, or pass pixels as uint8."
        )
    return codes.astype(np.int16)


def encode_labels(y: ArrayLike, samples: int, outputs: range) -> NDArray[np.int64]:
    """A whole number for each sample, checked to be one of the ``outputs``."""
    y = np.asarray(y)
    if y.shape != (samples,):
        raise UnfadingError(f"y should hold a label for each of {samples} samples, not {y.shape}.")
    known = np.isin(y, outputs)
    if not known.all():
        sample = int(np.argmin(known))
        raise UnfadingError(
            f"y[{sample}] is {y.tolist()[sample]!r}, but labels must be whole numbers "
            f"from {outputs.start} to {outputs.stop - 1}."
        )
    return y.astype(np.int64)

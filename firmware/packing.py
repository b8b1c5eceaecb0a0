"""Packs values with the gateware's own layouts. What a field cannot hold is refused, not cut."""

from enum import EnumType
from functools import cache
from typing import Any

import numpy as np
from amaranth import Shape, ShapeLike
from amaranth.lib import data
from numpy.typing import ArrayLike, NDArray

from unfading.rtl.errors import UnfadingError

#: The names and values of a layout's fields. The value of an inner structure is such a tuple too.
type Items = tuple[tuple[str, Any], ...]


def pack(shape: ShapeLike, **fields: ArrayLike) -> NDArray[np.int64]:
    """The bits of each element, for a layout of at most 63 bits. Missing fields are zero."""
    bits = np.zeros(np.broadcast_shapes(*map(np.shape, fields.values())), np.int64)
    for name, values in fields.items():
        offset, mask, codes = _fields(shape)[name]
        bits |= (checked(values, codes, f"The field `{name}`").astype(np.int64) & mask) << offset
    return bits


def pack_one(shape: ShapeLike, fields: Items, what: str) -> int:
    """The bits of one element of any width. An error calls it ``what``."""
    layout, bits = _fields(shape), 0
    for name, value in fields:
        offset, mask, codes = layout[name]
        if isinstance(value, tuple):
            value = pack_one(data.Layout.cast(shape)[name].shape, value, what)
        elif not isinstance(value, int) or int(value) not in codes:
            value = int(checked(value, codes, f"The field `{name}` of {what}"))
        bits |= (value & mask) << offset
    return bits


def unpack(shape: ShapeLike, bits: NDArray[np.int64]) -> NDArray[np.void]:
    """A record array with the layout's unsigned fields."""
    records = np.empty(bits.shape, [(name, np.int64) for name in _fields(shape)])
    for name, (offset, mask, _) in _fields(shape).items():
        records[name] = bits >> offset & mask
    return records


@cache  # Amaranth works a width out anew each time, which a single sample would wait for.
def _fields(shape: ShapeLike) -> dict[str, tuple[int, int, range]]:
    """Each field's offset, its mask, and what it can hold."""
    layout = data.Layout.cast(shape)
    return {name: (at.offset, (1 << at.width) - 1, codes_of(at.shape)) for name, at in layout}


@cache
def codes_of(shape: ShapeLike) -> range:
    """The integers that a signal of this shape can stand for."""
    if isinstance(shape, EnumType):
        return range(max(shape) + 1)
    shape = Shape.cast(shape)
    least = -(shape.signed << shape.width >> 1)
    return range(least, least + (1 << shape.width))


def checked(values: ArrayLike, codes: range, what: str) -> NDArray[np.integer]:
    """The values as integers, if all are among ``codes``. Whole floats will do."""
    array = np.asarray(values)
    whole = array.dtype.kind in "iu"
    if whole and codes.start <= array.min(initial=0) and array.max(initial=0) < codes.stop:
        return array
    array = array.astype(np.float64)
    wrong = array[(array < codes.start) | (array >= codes.stop) | (array != np.floor(array))]
    if len(wrong):
        raise UnfadingError(
            f"{what} can hold whole numbers from {codes.start:,} to {codes[-1]:,}, "
            f"not {wrong[0]:,.15g}."
        )
    return array.astype(np.int64)

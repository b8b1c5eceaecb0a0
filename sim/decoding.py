"""Turns the program memory into records that compiled code can read."""

import numpy as np
from amaranth import Shape, ShapeLike
from amaranth.lib import data
from numpy.typing import NDArray

from unfading.rtl import isa
from unfading.rtl.passes import Geometry, Pass

from .convolution.unit import Passes, prepare

type Records = NDArray[np.void]
#: Each field's offset, its mask, and its sign bit or 0.
type Leaves = dict[str, tuple[int, int, int]]

_BYTE_BITS = 8
#: A field is read from this many bytes, which hold any of 32 bits wherever it starts.
_WINDOW = np.dtype("<i8")


def decode(entries: NDArray[np.uint32]) -> tuple[Records, Passes | None]:
    """A record for each instruction up to the last, with the operands of most kinds side by side.

    If there are passes, each instruction is also read as a ``Geometry`` and as a ``Pass``.
    """
    slots = entries.reshape(-1, isa.INSTRUCTION_ENTRIES)
    used = slots[: np.flatnonzero(slots.any(axis=1)).max(initial=0) + 2].view(np.uint8)
    padded = np.pad(used, ((0, 0), (0, _WINDOW.itemsize)))
    # Overlapping, so that a window starts at each byte.
    windows = np.ndarray(used.shape, _WINDOW, padded, strides=padded.strides)
    program = _records(windows, _INSTRUCTION)
    if not (program["op"] == isa.Op.PASS).any():
        return program, None
    return program, prepare(program, _records(windows, _GEOMETRY), _records(windows, _PASS))


def _records(windows: NDArray[np.int64], leaves: Leaves) -> Records:
    offsets, masks, signs = np.array(list(leaves.values())).T
    start, shift = np.divmod(offsets, _BYTE_BITS)
    values = ((windows[:, start] >> shift & masks) ^ signs) - signs
    return np.ascontiguousarray(values).view([(name, np.int64) for name in leaves])[:, 0]


def _leaves(shape: ShapeLike, offset: int = 0) -> Leaves:
    leaves: Leaves = {}
    for name, field in data.Layout.cast(shape):
        if field.shape is Geometry or field.shape is Pass:
            continue
        if isinstance(field.shape, type) and issubclass(field.shape, data.View):
            leaves |= _leaves(field.shape, offset + field.offset)
        else:
            size = 1 << field.width
            leaves[str(name)] = (
                offset + field.offset,
                size - 1,
                size // 2 * Shape.cast(field.shape).signed,
            )
    return leaves


_OPERANDS = isa.Instruction.as_shape()["operands"].offset
_INSTRUCTION = _leaves(isa.Instruction)
_GEOMETRY, _PASS = _leaves(Geometry, _OPERANDS), _leaves(Pass, _OPERANDS)

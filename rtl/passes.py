"""The operands of the convolution unit's instructions.

That unit sees the weight memory as *vectors* of ``CoreConfig.vector`` entries. A *map* is an image
there: for each *chunk* of that many channels, a *plane* with a vector for each pixel, line by line.
A kernel is a map of one line, with a pixel for each of its rows and a channel for each column.

A *pass* makes one sum for each channel of each pixel of a target map, and then *finishes* it.
"""

from enum import IntEnum

from amaranth import signed
from amaranth.lib import data

from . import formats

VECTOR_ADDRESS_BITS = 22
#: The most products in one sum. It keeps the sum under 2 ** 47.
MOST_TERMS = (1 << 16) - 1
SUM = signed(48)
#: A word that is not multiplied counts as a sum with this many more fraction bits.
PLAIN_SHIFT = 16


class Product(IntEnum):
    """Where a pass gets its sums. ``p`` is a position of the window, and ``t`` one of its taps."""

    #: ``sum[p, j] = map[p + t, c] * kernel[t, c, j]``, over ``t`` and ``c``.
    CONVOLVE = 0
    #: The same with ``kernel[t, j, c]``, which takes deltas back.
    TRANSPOSE = 1
    #: ``sum[t, c, j] = map[p + t, c] * deltas[p, j]``, over ``p``. The deltas are the ``kernel``.
    CORRELATE = 2
    #: The largest ``map[p + t, j]``.
    MAXIMUM = 3
    #: The first ``t`` that gives it, counted from 0.
    WINNER = 4
    #: Entries of the deltas' table, which holds the sample too: ``table[p + j]``, where a line is
    #: ``width`` entries long and has one channel.
    GATHER = 5


class Geometry(data.Struct):
    """How a window slides over the source map, and how the kernel's address follows it."""

    product: Product
    #: Each column takes only its own channel, and the kernel has a row for each tap.
    depthwise: 1
    #: Every entry of the kernel is ``fill``. Otherwise every pixel outside the map is.
    constant: 1
    fill: formats.WORD
    channels: 16
    columns: 13

    plane: 16
    width: 16
    height: 9
    #: The pixel under the first tap of the first position.
    left: signed(8)
    top: signed(5)
    #: The last position along a line, and the last line of positions.
    right: 13
    bottom: 8
    stride_x: 13
    stride_y: 5
    #: ``stride_y * width``
    line_stride: 16
    #: The last tap along a line, and the last line of taps.
    last_tap: 13
    last_line: 8

    #: From one tap, line of taps, chunk of channels and chunk of columns to the next.
    tap_step: signed(15)
    line_step: signed(17)
    chunk_step: 16
    column_step: 16


class Finish(IntEnum):
    """What becomes of a sum, once it is rounded to the word ``g``."""

    #: ``g + addend``
    STORE = 0
    #: ``addend - round(rate * error * gate * g)``
    UPDATE = 1
    #: A half of the path integral ``addend + round(rate * (error * g) ** 2)``.
    INTEGRATE = 2


class Side(IntEnum):
    """What the vectors at ``Pass.side`` are."""

    NONE = 0
    #: A vector every ``column_step``, added before the rounding.
    BIAS = 1
    #: A vector for each chunk of columns.
    GATE = 2
    #: Laid out as the target. Where it is not positive, the result is zero.
    MASK = 3
    #: Laid out as the target: the path integral's low half, where the high one is being made.
    LOW = 4
    #: Laid out as the source, whose entry counts only if this equals the kernel's address. With a
    #: ``stride_x`` of zero, that address also counts the positions.
    WINNERS = 5


class Tally(IntEnum):
    """The counter of the words that saturate."""

    NONE = 0
    ACTIVATIONS = 1
    DELTAS = 2


class Pass(data.Struct):
    """Where a pass finds its maps, and how it finishes. Addresses count vectors, and wrap."""

    #: The start of the line ``top``, which may lie before the map.
    source: VECTOR_ADDRESS_BITS
    kernel: VECTOR_ADDRESS_BITS
    side: VECTOR_ADDRESS_BITS
    #: Laid out as the target.
    addend: VECTOR_ADDRESS_BITS
    target: VECTOR_ADDRESS_BITS
    #: The target's last pixel and line, and the steps to its next pixel, line and plane.
    right: 16
    bottom: 8
    step: 13
    line: 16
    plane: 16

    finish: Finish
    beside: Side
    adds: 1
    rectified: 1
    #: The target is a dense layer's list of rows. Its addresses are their numbers.
    listed: 1
    tally: Tally
    shift: 5
    #: Fraction bits of the one that a bias is multiplied by.
    bias_point: 4
    #: As a ``Matrix`` has them, for the step and its dither. If ``listed``, they are the layer
    #: below the list and the list's first neuron.
    rate: formats.LOG
    layer: 3
    first: 16

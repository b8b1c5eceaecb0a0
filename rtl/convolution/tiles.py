"""What flows between the parts of the convolution unit.

A pass is made of products of two *tiles*, each of up to a vector of *rows* of one vector: a sparse
tile of *inputs*, and a dense one of *factors* with a row for each lane of the inputs.
"""

from amaranth import Cat, Module, Mux, ShapeLike, Signal, Value
from amaranth.lib import data, memory, stream
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.passes import SUM, VECTOR_ADDRESS_BITS
from unfading.rtl.pipeline import Pipeline, named

#: The rows that may wait for the picker, and for the finisher.
INPUT_ROWS, RESULT_ROWS = 32, 16
#: The transposer and the array each hold one tile while the next one arrives.
BANKS = 2
LANE_BITS = 4


class Row(data.Struct):
    """Where a vector comes in its tile, and where that tile comes in its sums."""

    index: LANE_BITS
    closes: 1
    #: The last lane of the inputs that has a row of factors.
    depth: LANE_BITS
    #: The tile starts its sums, or ends them.
    first: 1
    last: 1


class Fetch(data.Struct):
    """Travels with a request for a tile's row."""

    row: Row
    of_kernel: 1
    #: It goes through the transposer, which then gives rows up to ``given``.
    buffered: 1
    given: LANE_BITS
    #: It is not in the memory.
    filled: 1
    #: It says which lanes of the next vector count: those that equal ``tap``.
    winners: 1
    tap: 16


class TileRequest(data.Struct):
    """Asks for a tile's row."""

    address: VECTOR_ADDRESS_BITS
    fetch: Fetch


class OperandRequest(data.Struct):
    """Asks for what a row of sums is finished with: its addend, or else its side."""

    address: VECTOR_ADDRESS_BITS
    addend: 1


class Count(data.Struct):
    """Whether a counter moves on, and whether it then goes round to zero."""

    steps: 1
    wraps: 1


def words(config: CoreConfig) -> data.ArrayLayout:
    """A vector."""
    return data.ArrayLayout(WORD, config.vector)


def sums(config: CoreConfig) -> data.ArrayLayout:
    """A vector's sums, before they are rounded."""
    return data.ArrayLayout(SUM, config.vector)


def tagged(config: CoreConfig, tag: ShapeLike = Row) -> data.StructLayout:
    """A vector, and what is known of it."""
    return data.StructLayout({"vector": words(config), "tag": tag})


def chunked(m: Module, config: CoreConfig, count: Value) -> tuple[Value, Value]:
    """The last chunk of so many channels, and the last lane in it; a cycle later."""
    last, bits = Pipeline(m)((count - 1)[: len(count)]), exact_log2(config.vector)
    return last[bits:], last[:bits]


def offset(m: Module, restart: Value, count: Count, step: Value) -> Signal:
    """A counter's value times ``step``, as a running sum."""
    total = Signal(VECTOR_ADDRESS_BITS, reset_less=True, src_loc_at=1)
    with m.If(restart | count.steps):
        m.d.sync += total.eq(Mux(restart | count.wraps, 0, total + step))
    return total


def count(steps: Value, wraps: Value) -> Count:
    """The two as one value."""
    return Count(Cat(steps, wraps))


def credits(m: Module, restart: Value, room: Value | int, take: Value, give: Value) -> Signal:
    """Whether there is room in a buffer far away, which had ``room`` at ``restart``."""
    left = Signal(range(INPUT_ROWS + 1), reset_less=True, src_loc_at=1)
    available = Signal(reset_less=True, src_loc_at=1)
    with m.If(restart):
        m.d.sync += [left.eq(room), available.eq(room != 0)]
    with m.Elif(take != give):
        m.d.sync += [left.eq(Mux(give, left + 1, left - 1)), available.eq(give | (left != 1))]
    return available


def stacked(m: Module, source: stream.Interface, depth: int) -> stream.Interface:
    """A wide flow behind a buffer that credits keep from overflowing, two cycles later.

    Unlike a FIFO's, its write enable waits on nothing, and so has a cycle to reach every bit.
    """
    shape, arrived = source.payload.shape(), Pipeline(m).strobe(source.valid)
    m.submodules += (kept := memory.Memory(shape=shape, depth=depth, init=[]))
    write, read = kept.write_port(), kept.read_port(domain="comb")
    head, level = stream.Signature(shape).create(src_loc_at=1), Signal(range(depth + 1))
    leaves = named(m, head.valid & head.ready)
    m.d.comb += [
        write.en.eq(source.valid),
        write.data.eq(source.payload),
        head.payload.eq(read.data),
    ]
    m.d.sync += [write.addr.eq(write.addr + source.valid), read.addr.eq(read.addr + leaves)]
    with m.If(arrived != leaves):
        m.d.sync += [
            level.eq(Mux(arrived, level + 1, level - 1)),
            head.valid.eq(arrived | (level != 1)),
        ]
    return head

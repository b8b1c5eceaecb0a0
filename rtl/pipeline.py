"""The few idioms that every unit's pipeline is written with."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from amaranth import Cat, EnableInserter, Module, Mux, Shape, ShapeLike, Signal, Value, unsigned
from amaranth.lib import stream
from amaranth.lib.fifo import SyncFIFO, SyncFIFOBuffered

from .formats import WORD, WORD_MAX, WORD_MIN
from .isa import Op


def flow(payload: ShapeLike) -> stream.Signature:
    """A stream that cannot stall."""
    return stream.Signature(payload, always_ready=True)


#: A stream with no payload: permission to use a resource once.
TOKEN = stream.Signature(0)

#: The running instruction, a bit for each ``Op``. The bit of an operation that the core lacks is
#: tied low, so that synthesis drops its logic.
DECODED = unsigned(len(Op))


def among(decoded: Value, *ops: Op) -> Value:
    """Whether the running instruction, as ``DECODED``, is one of these operations."""
    return Cat(decoded[op] for op in ops).any()


class Pipeline:
    """Makes registers that all move on when ``advance`` is high."""

    def __init__(self, m: Module, advance: Value | int = 1) -> None:
        # In a module of their own, the registers ignore any `m.If` that they are asked for under.
        self._m = Module()
        m.submodules += EnableInserter(Value.cast(advance))(self._m)

    def __call__(self, value: Any, cycles: int = 1, *, reset: bool = False) -> Any:
        """``value``, that many cycles later. Data needs no reset; strobes do."""
        for _ in range(cycles):
            register = Signal(value.shape(), reset_less=not reset, src_loc_at=1)
            self._m.d.sync += register.eq(value)
            value = register
        return value

    def strobe(self, value: Value, cycles: int = 1) -> Value:
        """Delays a control signal, whose registers must be reset."""
        return self(value, cycles, reset=True)

    def sum(self, terms: Sequence[Value]) -> Value:
        """An adder tree, with ``ceil_log2(len(terms))`` cycles of latency."""
        while len(terms) > 1:
            pairs = zip_longest(terms[::2], terms[1::2])
            terms = [self(left if right is None else left + right) for left, right in pairs]
        return terms[0]


def merge(m: Module, sink: stream.Interface, *sources: stream.Interface) -> None:
    """Join flows that are never valid together."""
    m.d.comb += sink.valid.eq(Cat(each.valid for each in sources).any())
    m.d.comb += sink.payload.eq(sources[0].payload)
    for source in sources[1:]:
        with m.If(source.valid):
            m.d.comb += sink.payload.eq(source.payload)


def queued(
    m: Module, source: stream.Interface, depth: int = 2, *, registered: bool = False
) -> stream.Interface:
    """The stream, behind a buffer. If it cannot stall, credits must keep it from overflowing."""
    shape = source.payload.shape()
    width = len(Value.cast(source.payload))
    fifo = (SyncFIFOBuffered if registered else SyncFIFO)(width=width, depth=depth)
    m.submodules += fifo
    head = stream.Signature(shape).create(src_loc_at=1)
    m.d.comb += [
        fifo.w_data.eq(source.payload),
        fifo.w_en.eq(source.valid),
        head.payload.eq(fifo.r_data),
        head.valid.eq(fifo.r_rdy),
        fifo.r_en.eq(head.ready),
    ]
    if isinstance(source.ready, Signal):
        m.d.comb += source.ready.eq(fifo.w_rdy)
    return head


def named(m: Module, value: Value, shape: ShapeLike | None = None) -> Signal:
    """A wire for an expression that is used more than once, optionally cut to ``shape``."""
    wire = Signal(value.shape() if shape is None else shape, src_loc_at=1)
    m.d.comb += wire.eq(value)
    return wire


def overflows(value: Value) -> Value:
    """Whether a signed value is outside a word's range."""
    excess = value[Shape.cast(WORD).width - 1 :]
    return excess.any() & ~excess.all()


def saturate(value: Value) -> Value:
    """The nearest word to a signed value of any width, with no register."""
    return Mux(overflows(value), Mux(value[-1], WORD_MIN, WORD_MAX), value)[
        : WORD.width
    ].as_signed()

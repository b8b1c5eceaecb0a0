"""The core's memories, as the model holds them."""

from typing import Any

import numpy as np
from amaranth.utils import exact_log2
from numba import njit
from numpy.typing import NDArray

from unfading.rtl import formats as fmt
from unfading.rtl.config import LIMITS, CoreConfig
from unfading.rtl.errors import UnfadingError
from unfading.rtl.isa import MAX_LAYERS, Counter, Register, Walk

from .arithmetic import Int, round_shift, saturate

Words = NDArray[np.int16]
Integers = NDArray[np.int64]
#: Unsigned, so that indexing with one needs no test for counting from the end.
Rows = NDArray[np.uint16]
#: A decoded instruction, job or table entry: a NumPy record with the fields of its layout.
Record = Any
#: One record with every memory. Compiled code passes it as a pointer, and counts no references.
#: Hand a memory on as a slice: Numba takes a whole field for a type of its own.
State = Any

#: Memories are as large as any core's, so one compilation serves all. Unused pages cost nothing.
USUAL_WEIGHTS, _MOST_WEIGHTS = 1 << 27, 1 << 29
_LIMIT = CoreConfig(**LIMITS)
#: A pull takes a kernel as a row for each word.
_WIDEST = 1 << 16
_CACHE_LINE = 64

#: For routines that Python must never call. Without a way in from there, they compile sooner.
internal = njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[call-overload]


def blank_state(config: CoreConfig) -> State:
    """Zeroed memories, as large as any core's. Only the lanes and weights follow ``config``."""
    weights = max(config.weight_words * config.lanes, USUAL_WEIGHTS)
    if weights > _MOST_WEIGHTS:
        raise UnfadingError(
            f"The model has room for {_MOST_WEIGHTS:,} weights, not {weights:,}. "
            "Lower weight_words."
        )
    lists = MAX_LAYERS + 1
    state = _aligned_record(
        lanes=(np.int64, ()),
        vector=(np.int64, ()),
        # Logarithms of a vector's entries and of a word's vectors; and the lanes after those.
        vector_bits=(np.int64, ()),
        word_bits=(np.int64, ()),
        spare_lanes=(np.int64, ()),
        gates=(np.int64, _LIMIT.gates),
        biased_relu=(np.uint8, _LIMIT.biased_relus),
        history=(np.int64, _LIMIT.histories),
        registers=(np.int64, len(Register)),
        counters=(np.int64, len(Counter)),
        # For each layer: the rows with work to do, the bias last; their inputs; and how many.
        rows=(np.uint16, (lists, _WIDEST)),
        values=(np.int16, (lists, _WIDEST)),
        lengths=(np.int64, lists),
        # By neuron number. No core has this memory: it is here for `Model.watch`.
        activations=(np.int16, _LIMIT.gates),
        deltas=(np.int16, _LIMIT.deltas),
        logits=(np.int16, _LIMIT.outputs),
        probabilities=(np.int64, _LIMIT.outputs),
        tempered=(np.int64, _LIMIT.outputs),
        targets=(np.int16, _LIMIT.outputs),
        every_row=(np.uint16, _WIDEST),
        # Scratch.
        sums=(np.int64, _WIDEST),
        noise=(np.int64, _WIDEST),
        steps=(np.int16, _WIDEST),
        columns=(np.int16, _WIDEST),
        # Here a matrix lies row by row, padded to whole beats.
        weights=(np.int16, weights),
    )
    state.lanes, state.every_row[:] = config.lanes, np.arange(_WIDEST)
    state.vector, state.vector_bits = config.vector, exact_log2(config.vector)
    state.word_bits = exact_log2(config.vectors_a_word)
    state.spare_lanes = config.lanes - config.vector * config.vectors_a_word
    return state


def _aligned_record(**fields: tuple[type, int | tuple[int, ...]]) -> Record:
    """All zeros, with each field at the start of a cache line."""
    layout: Any = {}
    size = 0
    for name, field in fields.items():
        layout[name] = field, size
        size += -(-np.dtype(field).itemsize // _CACHE_LINE) * _CACHE_LINE
    return aligned_zeros(1, (np.record, np.dtype(layout)))[0]


def aligned_zeros(length: int, kind: Any) -> NDArray[Any]:
    """An array that starts a cache line."""
    size = length * np.dtype(kind).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    return raw[-raw.ctypes.data % _CACHE_LINE :][:size].view(kind)


@internal
def padded(s: State, columns: int) -> int:
    """The columns, rounded up to whole beats."""
    return -(-columns // s.lanes) * s.lanes


@internal
def matrix(s: State, address: int, rows: int, columns: int) -> Words:
    """A view of the weight memory from the word ``address`` on, its padding included."""
    start, width = address * s.lanes, padded(s, columns)
    return s.weights[start : start + rows * width].reshape(rows, width)


@internal
def weights_of(s: State, at: Record) -> Words:
    """A view of the instruction's matrix, with the bias as its last row."""
    return matrix(s, at.base, at.rows + 1, at.columns)


@internal
def pair_of(s: State, at: Record) -> tuple[Words, Words]:
    """Views of the two words beside each weight: stiffness and anchor, or an integral's halves."""
    rows = at.rows + 1
    both = matrix(s, at.pairs, 2 * rows, at.columns)
    return both[:rows], both[rows:]


@internal
def rows_of(s: State, at: Record) -> Rows:
    """The rows that the instruction visits, the bias last."""
    if at.walk == Walk.LISTED:
        return s.rows[at.layer, : s.lengths[at.layer]]
    return s.every_row[: at.rows + 1]


@internal
def list_nonzero(s: State, layer: Int, values: Words) -> None:
    """Make these values the inputs of a layer."""
    rows, kept, length = s.rows[layer], s.values[layer], np.uint64(0)
    for row, value in enumerate(values):
        rows[length] = row
        length += np.uint64(value != 0)
    for n in range(length):
        kept[n] = values[rows[n]]
    end_list(s, layer, np.int64(length), len(values))


@internal
def end_list(s: State, layer: Int, length: Int, bias_row: int) -> None:
    """Closes a layer's list after ``length`` rows with the bias, whose input is one."""
    s.rows[layer, length], s.values[layer, length] = bias_row, 1 << fmt.ACTIVATION_POINT
    s.lengths[layer] = length + 1


@internal
def copy(source: Words, target: Words) -> None:
    """Assigning to a slice takes Numba far longer, to compile and to run."""
    for j in range(len(source)):
        target[j] = source[j]


@njit
def requantise(sums: Integers, shift: int, rectify: Int, words: Words) -> int:
    """Round, rectify if asked, and saturate. Returns how many saturated."""
    saturated = 0
    for j in range(len(sums)):
        exact = round_shift(sums[j], shift)
        exact = max(exact, 0) if rectify else exact
        words[j] = saturate(exact)
        saturated += saturate(exact) != exact
    return saturated

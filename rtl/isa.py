"""The instruction set, and what else crosses the core's boundary.

A program runs from a job's entry to the next ``STOP``. It has no loops, and an instruction whose
condition does not hold is passed over.

Neurons are numbered across layers, and each layer has one more number for its bias. A matrix has a
row for each input neuron, the bias last; a row crosses the lanes in beats.
"""

from enum import IntEnum

from amaranth.lib import data

from . import formats
from .passes import Geometry, Pass


class Op(IntEnum):
    """What an instruction does. ``W`` is its matrix, and ``i`` each row that it visits."""

    #: Report the outcome and, after a training step, advance the dither key and the period.
    STOP = 0
    #: ``sum[:] += x[i] * W[i, :]``, then the activation.
    FORWARD = 1
    #: ``delta_in[i] = W[i, :] . delta[:]``
    BACKWARD = 2
    #: ``FORWARD`` and ``BACKWARD`` on one fetch of each row.
    BOTH = 3
    #: ``W[i, :] -= round(rate * error * gated x[i] * gated delta[:])``
    OUTER = 4
    #: ``P[i, :] += round(rate * (error * x[i] * delta[:]) ** 2)``, in two words: low, then high.
    INTEGRATE = 5
    #: ``W[i, :] -= round(K[i, :] * (W[i, :] - anchor[i, :]))``, from two words: K, then the anchor.
    PULL = 6
    #: Probabilities from the logits of the job's active outputs.
    SOFTMAX = 7
    #: The verdict and the size of the error; then the softmax joins the label's history.
    CHECK = 8
    #: Output deltas: the error of the softmax or of its history, scaled to size one.
    DIRECTION = 9
    #: Write the listed inputs among the deltas or, walking ``EVERY`` row, clear their place.
    SCATTER = 10
    #: Give the convolution unit the ``Geometry`` of its next pass.
    PREPARE = 11
    #: Run that pass. ``passes.py`` has both.
    PASS = 12
    #: Go on at another instruction. It lets a job enter anywhere in a long program.
    JUMP = 13


class Verdict(IntEnum):
    """What ``CHECK`` makes of a training sample. It decides which later instructions run."""

    #: Backpropagate from the real softmax. A job starts with this verdict.
    MISS = 0
    #: Update with the speculated deltas.
    HIT = 1
    #: The error is too small to be worth an update.
    SETTLED = 2


class Speculation(IntEnum):
    """Whether ``CHECK`` may call a hit, and how much of the update the history then supplies."""

    OFF = 0
    #: A hit takes its direction from the history and its size from the real softmax.
    SCALED = 1
    #: A hit takes both from the history.
    LITERAL = 2


class Activation(IntEnum):
    """What becomes of the sums that leave the forward array."""

    #: List the neurons that fire, as the rows of the next layer.
    RELU = 0
    #: The same, and shift the outcome into the label's biased ReLUs.
    REMEMBERED = 1
    #: The same, and also list, as zeros, the neurons that were expected to fire and did not.
    EXPECTED = 2
    #: Hand the sums to the softmax.
    LOGITS = 3


class Walk(IntEnum):
    """Which rows an instruction visits."""

    #: Those in the layer's list.
    LISTED = 0
    EVERY = 1
    #: Every row, all with the first one's dither: these rows are words, which follow the lanes.
    FLAT = 2


class Mask(IntEnum):
    """Which of a layer's deltas count. The others are read as zero."""

    #: Those of the job's active outputs.
    ACTIVE = 0
    #: The top bit of the biased ReLU: speculated before the layer's forward pass, real after it.
    LATEST = 1
    #: The next bit: after the forward pass, the mask that had been speculated.
    PREVIOUS = 2


class Matrix(data.Struct):
    """Operands of all that sweep a matrix. ``DIRECTION`` uses ``target`` and ``speculative``."""

    #: Row ``i`` of beat ``b`` is the word at ``base + b * (rows + 1) + i``.
    base: 24
    #: The two words that go with it are at twice that offset from ``pairs``.
    pairs: 24
    rows: 16
    columns: 16
    #: The first input neuron and the first output neuron.
    source: 16
    target: 16
    #: Rows come from this layer's list; the activation writes the next one.
    layer: 3
    walk: Walk
    #: Scale an update by the gates of its neurons.
    gated: 1
    speculative: 1
    activation: Activation
    mask: Mask
    #: The weights' fraction bits.
    shift: 4
    #: The logarithm of the factor from an input times the error to a row's step.
    rate: formats.LOG


class Softmax(data.Struct):
    """Operands of ``SOFTMAX``. ``gain`` is ``log2(e) / temperature``."""

    gain: formats.GAIN_POINT + 2
    #: The logarithm of what the results add up to.
    log_total: formats.LOG_POINT + 5
    #: Work on the taught outputs alone, and keep the results to set against the soft targets.
    tempered: 1


class Check(data.Struct):
    """Operands of ``CHECK``: the fields of a ``Rule`` with these names, in fixed point."""

    speculation: Speculation
    threshold: formats.PROBABILITY
    alpha: formats.ALPHA_POINT + 1
    skip: formats.SKIP_POINT + 1


class Stop(data.Struct):
    """Operands of ``STOP``. Only a ``trained`` one counts as a step of the ``period``."""

    trained: 1
    period: 24


class Operands(data.Union):
    """The same bits, read as the operation requires."""

    matrix: Matrix
    softmax: Softmax
    check: Check
    stop: Stop
    geometry: Geometry
    run: Pass
    destination: 16


class Instruction(data.Struct):
    """An operation, the conditions under which it runs, and its operands."""

    op: Op
    #: Bit ``v`` lets the instruction run under verdict ``v``.
    verdicts: len(Verdict)
    #: Run only on the last step of a period.
    periodic: 1
    #: Run only for a job with soft targets.
    distilling: 1
    operands: Operands


ENTRY_BITS = 32
#: The host sees an instruction as this many entries of the program memory.
INSTRUCTION_ENTRIES = 8
MAX_LAYERS = 7
OUTPUT_BITS = 10


class Feature(data.Struct):
    """A non-zero input of a sample."""

    row: 16
    value: formats.WORD


class Job(data.Struct):
    """Ends a sample's features, and says what to do with them."""

    entry: 8
    label: OUTPUT_BITS
    #: The active outputs, which alone take part in the softmax and the prediction.
    first: OUTPUT_BITS
    last: OUTPUT_BITS
    #: The sample's last features are not inputs but the soft targets of this many outputs, from
    #: ``first`` on. They are in the deltas' format, and weighted as the tempered softmax is.
    taught: OUTPUT_BITS


class Outcome(data.Struct):
    """A job's answer: the likeliest active output before any update, and a step's verdict."""

    prediction: OUTPUT_BITS
    verdict: Verdict


class Memory(IntEnum):
    """What the host can read and write between jobs."""

    PROGRAM = 0
    #: Addressed in words, and transferred a lane at a time.
    WEIGHTS = 1
    GATES = 2
    BIASED_RELU = 3
    HISTORY = 4
    #: For each label, a ``LabelOffsets``.
    LABELS = 5
    REGISTERS = 6
    #: Read only. They wrap around.
    COUNTERS = 7


#: The bytes that an entry of each memory takes, for the host.
ENTRY_BYTES = dict.fromkeys(Memory, ENTRY_BITS // 8) | {
    Memory.WEIGHTS: 2,
    Memory.GATES: 2,
    Memory.BIASED_RELU: 1,
}


class LabelOffsets(data.Struct):
    """Where a label's histories start. A table costs less than two multipliers."""

    history: 16
    biased_relu: 16


class Register(IntEnum):
    """The addresses in ``Memory.REGISTERS``: the sequencer's state from one job to the next."""

    #: ``seed + step * KEY_INCREMENT``, from which all dither is hashed.
    KEY = 0
    #: Training steps left before the last one of the period.
    COUNTDOWN = 1


class Counter(IntEnum):
    """The addresses in ``Memory.COUNTERS``. The first three are in the order of ``Verdict``."""

    MISSES = 0
    HITS = 1
    SETTLED = 2
    SATURATED_WEIGHTS = 3
    SATURATED_ACTIVATIONS = 4
    SATURATED_DELTAS = 5
    SATURATED_STEPS = 6
    #: From here on they count clock cycles, which the model does not have.
    CYCLES = 7
    FORWARD_CYCLES = 8
    BACKWARD_CYCLES = 9
    SIMULTANEOUS_CYCLES = 10
    SOFTMAX_CYCLES = 11
    UPDATE_CYCLES = 12
    INTEGRAL_CYCLES = 13
    PULL_CYCLES = 14
    #: Cycles in which both arrays multiplied a row.
    BOTH_ARRAYS_BUSY = 15

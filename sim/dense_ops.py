"""The instructions that sweep a matrix."""

import numpy as np

from unfading.rtl import formats as fmt
from unfading.rtl.isa import Activation, Counter, Mask, Op, Register, Walk

from . import matrix_ops
from .arithmetic import dither, row_step, saturate, weigh
from .state import (
    Integers,
    Record,
    Rows,
    State,
    Words,
    copy,
    end_list,
    internal,
    list_nonzero,
    padded,
    pair_of,
    requantise,
    rows_of,
    weights_of,
)

LATEST_BIT = fmt.BIASED_RELU_POINT - 1


@internal
def forward(s: State, at: Record, offsets: Record) -> None:
    """Gives the logits, or lists the neurons that fire and shifts them into the biased ReLUs."""
    matrix_ops.forward(weights_of(s, at), rows_of(s, at), s.values[at.layer], s.sums[:])
    hidden = at.activation != Activation.LOGITS
    outputs = s.activations[at.target : at.target + at.columns]
    saturated = requantise(s.sums[: at.columns], at.shift, hidden, outputs)
    s.counters[Counter.SATURATED_ACTIVATIONS.value] += saturated
    if not hidden:
        copy(outputs, s.logits[:])
        return

    biased_relu = s.biased_relu[offsets.biased_relu + at.target :]
    if at.activation == Activation.EXPECTED:
        rows, values, length = s.rows[at.layer + 1], s.values[at.layer + 1], np.uint64(0)
        for j, output in enumerate(outputs):
            rows[length], values[length] = j, output
            length += np.uint64((output > 0) | biased_relu[j] >> LATEST_BIT)
        end_list(s, at.layer + 1, np.int64(length), at.columns)
    else:
        list_nonzero(s, at.layer + 1, outputs)
    if at.activation != Activation.RELU:
        for j in range(len(outputs)):
            biased_relu[j] = biased_relu[j] >> 1 | (outputs[j] > 0) << LATEST_BIT


@internal
def masked_deltas(s: State, at: Record, job: Record, offsets: Record) -> Words:
    """The layer's deltas that count, padded with zeros."""
    columns, deltas = s.columns[: padded(s, at.columns)], s.deltas[at.target :]
    columns[:] = 0
    if at.mask == Mask.ACTIVE:
        for j in range(job.first, job.last + 1):
            columns[j] = deltas[j]
    else:
        biased_relu = s.biased_relu[offsets.biased_relu + at.target :]
        bit = LATEST_BIT - (at.mask == Mask.PREVIOUS)
        for j in range(at.columns):
            columns[j] = deltas[j] * (biased_relu[j] >> bit & 1)
    return columns


@internal
def backward(s: State, at: Record, columns: Words) -> None:
    """Sets the deltas of the visited inputs from ``columns``. The others keep their old ones."""
    rows, deltas, results = rows_of(s, at)[:-1], s.deltas[at.source :], s.steps[:]  # Less the bias.
    matrix_ops.backward(weights_of(s, at), rows, columns, s.sums[:])
    saturated = requantise(s.sums[: len(rows)], at.shift, np.bool_(False), results)
    s.counters[Counter.SATURATED_DELTAS.value] += saturated
    for n, row in enumerate(rows):
        deltas[row] = results[n]


@internal
def update(s: State, at: Record, deltas: Words, log_error: int) -> None:
    """``OUTER`` or ``INTEGRATE``."""
    rows, steps, squared = rows_of(s, at), s.steps[:], at.op == Op.INTEGRATE
    values = s.values[at.layer]
    row_gates, column_gates, gated = s.gates[at.source :], s.gates[at.target :], at.gated
    if squared or gated:
        for j in range(at.columns):
            deltas[j] = weigh(deltas[j], deltas[j] if squared else column_gates[j])

    noise, log_factor, saturated = _noise(s, at, rows), at.rate + (log_error << squared), 0
    for n, row in enumerate(rows):
        factor = values[n] if squared else row_gates[row] if gated else 1 << fmt.GATE_POINT
        exact = row_step(weigh(values[n], factor), log_factor, noise[n])
        steps[n] = saturate(exact)
        saturated += saturate(exact) != exact
    s.counters[Counter.SATURATED_STEPS.value] += saturated

    if squared:
        low, high = pair_of(s, at)
        matrix_ops.integrate(low, high, rows, steps, deltas, noise)
    else:
        saturated = matrix_ops.outer(weights_of(s, at), rows, steps, deltas, noise)
        s.counters[Counter.SATURATED_WEIGHTS.value] += saturated


@internal
def pull(s: State, at: Record) -> None:
    """Moves every weight towards its anchor, by the share that its stiffness gives."""
    (stiffness, anchors), noise = pair_of(s, at), _noise(s, at, rows_of(s, at))
    saturated = matrix_ops.pull(weights_of(s, at), stiffness, anchors, noise)
    s.counters[Counter.SATURATED_WEIGHTS.value] += saturated


@internal
def scatter(s: State, at: Record) -> None:
    """Writes the listed inputs among the deltas or, walking every row, clears their place."""
    table, values, listed = s.deltas[at.source :], s.values[at.layer], at.walk == Walk.LISTED
    for n, row in enumerate(rows_of(s, at)[:-1]):
        table[row] = values[n] if listed else 0


@internal
def _noise(s: State, at: Record, rows: Rows) -> Integers:
    key, op, layer, noise = s.registers[Register.KEY.value], at.op, at.layer, s.noise[:]
    for n in range(len(rows)):
        noise[n] = dither(key, op, layer, rows[n] * (at.walk != Walk.FLAT))
    return noise

"""Runs firmware one instruction at a time: the specification of the core."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numba import njit

from unfading.rtl import formats as fmt
from unfading.rtl import isa
from unfading.rtl.isa import Counter, Op, Register, Verdict, Walk

from . import arithmetic, dense_ops, output_ops
from .arithmetic import Int
from .convolution import unit
from .jit import cached_njit
from .state import Integers, Record, State, Words, copy, end_list, internal, list_nonzero


@internal
def _load(s: State, job: Record, sample: Words) -> None:
    list_nonzero(s, np.int64(0), sample)
    features = s.lengths[0] - 1 - job.taught
    for output in range(job.taught):
        s.targets[output] = s.values[0, features + output]
    end_list(s, np.int64(0), features, len(sample))


@njit(inline="always")
def _run_dense(s: State, at: Record, job: Record, offsets: Record, log_error: Int) -> None:
    if at.layer == 0 and at.walk == Walk.LISTED:
        # The sample's width may include soft targets; the instruction's does not.
        s.rows[0, s.lengths[0] - 1] = at.rows
    # The backward half of BOTH reads its masks before the forward half replaces them.
    if at.op == Op.BACKWARD or at.op == Op.BOTH:
        dense_ops.backward(s, at, dense_ops.masked_deltas(s, at, job, offsets))
    if at.op == Op.FORWARD or at.op == Op.BOTH:
        dense_ops.forward(s, at, offsets)
    elif at.op == Op.OUTER or at.op == Op.INTEGRATE:
        dense_ops.update(s, at, dense_ops.masked_deltas(s, at, job, offsets), log_error)
    elif at.op == Op.PULL:
        dense_ops.pull(s, at)
    elif at.op == Op.SCATTER:
        dense_ops.scatter(s, at)


@internal
def _tick(registers: Integers, period: int) -> None:
    key, countdown = Register.KEY.value, Register.COUNTDOWN.value
    registers[key] = (registers[key] + fmt.KEY_INCREMENT) & 0xFFFFFFFF
    registers[countdown] = (registers[countdown] or period) - 1


@internal
def _run_job(
    s: State, program: Record, passes: unit.Passes | None, job: Record, offsets: Record
) -> tuple[int, int]:
    first, stop, label, taught = job.first, job.last + 1, job.label - job.first, job.taught
    logits, probabilities = s.logits[first:stop], s.probabilities[first:stop]
    history = s.history[offsets.history + first : offsets.history + stop]
    tempered = s.tempered[:taught]
    # Numba would compile what is given a bare constant a second time, for that constant.
    log_error: Int = np.int64(0)
    verdict, due = Verdict.MISS.value, s.registers[Register.COUNTDOWN.value] == 0

    entry = program[job.entry].destination if program[job.entry].op == Op.JUMP else job.entry
    for address in range(entry, len(program)):
        at = program[address]
        if at.op == Op.STOP:
            if at.trained:
                _tick(s.registers, at.period)
            break
        if (
            not at.verdicts >> verdict & 1
            or (at.periodic and not due)
            or (at.distilling and not taught)
        ):
            continue
        if at.op == Op.SOFTMAX:
            inputs, results = (
                (logits[:taught], tempered) if at.tempered else (logits, probabilities)
            )
            output_ops.softmax(inputs, at.gain, at.log_total, results)
        elif at.op == Op.CHECK:
            key = s.registers[Register.KEY.value]
            noise = arithmetic.dither(key, at.op, np.int64(0), np.int64(0))
            verdict, log_error = output_ops.check(
                at, probabilities, history, label, taught > 0, noise
            )
            s.counters[Counter.MISSES.value + verdict] += 1
        elif at.op == Op.DIRECTION:
            deltas = s.deltas[at.target + first :]
            if taught and not at.speculative:
                output_ops.taught_error(probabilities, label, tempered, s.targets[:taught], deltas)
            else:
                output_ops.direction(history if at.speculative else probabilities, label, deltas)
        elif at.op != Op.PREPARE and at.op != Op.PASS:
            _run_dense(s, at, job, offsets, log_error)
        # Numba leaves this out for None, and compiles in half the time.
        elif passes is not None:  # noqa: SIM102
            if at.op == Op.PASS:
                unit.run(s, passes, address, log_error)
    return first + logits.argmax(), verdict


def _cached_entry_point() -> Callable[..., None]:
    # Numba checks only this file for changes, but it also keys its cache on what a closure holds.
    folders = Path(__file__).parent, Path(isa.__file__).parent
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    sources = hashlib.sha256(b"".join(map(Path.read_bytes, files)))
    fingerprint = sources.hexdigest()

    @cached_njit
    def run_jobs(
        s: State,
        program: Record,
        passes: unit.Passes | None,
        labels: Record,
        jobs: Record,
        samples: Words,
        outcomes: Integers,
        first_watched: int,
        watched: Words,
    ) -> None:
        """Fills each row of ``outcomes`` with a prediction and a verdict, and each row of
        ``watched`` with the activations from the neuron ``first_watched`` on."""
        _ = fingerprint
        for n, job in enumerate(jobs):
            _load(s, job, samples[n])
            outcomes[n, 0], outcomes[n, 1] = _run_job(s, program, passes, job, labels[job.label])
            copy(s.activations[first_watched : first_watched + watched.shape[1]], watched[n])

    return run_jobs


run_jobs = _cached_entry_point()

"""The model's passes against plain ones, and against themselves on other cores."""

from dataclasses import replace

import numpy as np
import plain_passes
import pytest
from bench import words
from random_firmware import random_case

from unfading.firmware.compiler import entries_of
from unfading.firmware.instructions import instruction
from unfading.firmware.packing import pack
from unfading.rtl import isa
from unfading.rtl.isa import Op
from unfading.sim.model import LARGEST, Model

GRAPHS = range(1, 60, 2)


def core(lanes, **changes):
    return replace(LARGEST, lanes=lanes, weight_words=1 << 18, **changes)


def passes_of(entries):
    """The instructions of a program's passes, with no conditions."""
    bits = (int.from_bytes(np.array(each, "<u4").tobytes(), "little") for each in entries)
    always = instruction(Op.STOP, stop={}).as_bits()
    found = (isa.Instruction.from_bits(each | always) for each in bits)
    return [each for each in found if each.op in (Op.PREPARE, Op.PASS)]


@pytest.mark.parametrize("seed", GRAPHS)
def test_every_word_and_count_is_that_of_plain_passes(seed):
    random, config = np.random.RandomState(seed), core([32, 3, 8, 33, 16][seed % 5])
    case = random_case(seed, config, widest=40, samples=1)
    program = [*passes_of(case.contents[0][1]), instruction(Op.STOP, stop={})]
    used = case.memory.words * config.lanes + 99
    contents = words(random, used, [100, 4000, 32767][seed % 3])
    if seed % 9 == 8:
        contents[:] = -32768  # Two of these products are too much for 32 bits.
    table = words(random, config.deltas)

    fast, plain = Model(config), Model(config)
    for model in fast, plain:
        model.write(case.memory.program(len(program)), entries_of(program))
        model._state.weights[:used], model.deltas[:] = contents, table
    fast.run(pack(isa.Job, entry=[0]), np.zeros((1, 1), np.int16))
    geometries, operands, *_ = plain._passes
    for at in range(1, len(program), 2):
        plain_passes.run(plain._state, geometries[at - 1], operands[at], 0)
    for name in "weights", "counters", "activations":
        np.testing.assert_array_equal(fast._state[name][:used], plain._state[name][:used], name)


@pytest.mark.parametrize("seed", GRAPHS)
def test_no_bit_depends_on_the_lanes(seed):
    first, *others = (
        random_case(seed, config, widest=20, samples=8).run_on(Model(config))
        for config in map(core, [1, 3, 8, 16, 33, 64])
    )
    assert others == [first] * len(others)


@pytest.mark.parametrize("seed", GRAPHS)
def test_no_bit_depends_on_what_is_computed_twice_to_save_room(seed):
    roomy, tight = (
        random_case(seed, config, widest=32, samples=8).run_on(Model(config))
        for config in (core(8), core(8, fast_words=1))
    )
    assert tight == roomy

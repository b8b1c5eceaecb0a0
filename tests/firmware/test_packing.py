"""Nothing that is packed for a device wraps around or is cut short."""

from math import inf, nan

import numpy as np
import pytest

from unfading.firmware.compiler import compile_firmware
from unfading.firmware.memory_map import MemoryMap, Region
from unfading.firmware.network import Needs, Network, Rule
from unfading.firmware.output_code import tempered_softmax
from unfading.firmware.packing import pack, unpack
from unfading.host import open_device
from unfading.rtl import isa
from unfading.rtl.config import CoreConfig
from unfading.rtl.errors import UnfadingError
from unfading.soc.commands import Command, to_bytes

NETWORK, EVERYTHING = Network(4, (3,), 2), Needs(True, True, True, True, True)
OUT_OF_RANGE = {
    "temperature": [0.3, 0, -1, nan],
    "soft_temperature": [0.3, 0, -1, nan],
    "soft_weight": [4.1, -1, inf, nan],
    "skip": [2, -0.1, inf, nan],
    "threshold": [2, -0.1, inf, nan],
    "alpha": [2, -0.1, inf, nan],
    "period": [1 << 24, -1, 2.5, nan],
    "integral_rate": [-1, inf, nan],
    "rates": [(0.1, -0.1), (inf, 0.1), (0.1, nan), (0.1,)],
    "speculation": [3],
}


@pytest.mark.parametrize(
    ("field", "value"), [(field, each) for field, values in OUT_OF_RANGE.items() for each in values]
)
def test_a_rule_out_of_range_is_refused_by_name(field, value):
    rule = Rule(**{"rates": (0.1, 0.1), "soft_weight": 1, field: value})
    with pytest.raises(UnfadingError, match=rf"\b{field}\b"):
        compile_firmware(MemoryMap(NETWORK, EVERYTHING, CoreConfig()), rule)


def test_soft_targets_are_not_made_with_a_temperature_that_wraps():
    with pytest.raises(UnfadingError, match="soft_temperature"):
        tempered_softmax(Rule((), soft_weight=1, soft_temperature=0.3))


def test_a_network_out_of_range_is_refused_by_its_operand():
    memory = MemoryMap(Network(4, (3,), 2, weight_point=16), Needs(), CoreConfig())
    with pytest.raises(UnfadingError, match=r"`shift` of FORWARD.*0 to 15, not 16"):
        compile_firmware(memory, Rule((0.1, 0.1)))


@pytest.mark.parametrize("label", [1024, -1, 0.5, nan, 1 << 70, np.array([3, 1 << 63], "u8")])
def test_pack_refuses_what_a_field_cannot_hold(label):
    with pytest.raises(UnfadingError, match=r"`label`.*0 to 1,023"):
        pack(isa.Job, entry=1, label=label)


def test_pack_takes_each_end_of_a_field():
    jobs = pack(isa.Job, label=[0.0, 1023.0], first=np.uint8(255), taught=True)
    assert unpack(isa.Job, jobs).tolist() == [(0, 0, 255, 0, 1), (0, 1023, 255, 0, 1)]
    assert pack(isa.Feature, value=[-32768, 32767]).tolist() == [0x8000_0000, 0x7FFF_0000]
    assert pack(isa.Job, label=[]).shape == (0,)


def test_a_command_refuses_what_a_field_cannot_hold():
    with pytest.raises(UnfadingError, match="`address`"):
        to_bytes(Command, address=1 << 24)


@pytest.fixture(scope="module", params=["model", "sim"])
def device(request):
    with open_device(request.param) as device:
        yield device


@pytest.fixture
def memory(device):
    return MemoryMap(NETWORK, EVERYTHING, device.config)


def test_each_memory_takes_just_what_its_entries_hold(device, memory):
    for region, least, most in (
        (memory.weights[0], -32768, 32767),
        (memory.penalties[0], -32768, 32767),
        (memory.gates[0], 0, 1023),
        (memory.biased_relu, 0, 255),
        (memory.history, 0, (1 << 24) - 1),
        (memory.labels, 0, (1 << 32) - 1),
    ):
        for value in least, float(most):
            device.write(region, value)
            assert (device.read(region) == value).all()
        for value in least - 1, most + 1, 0.5, nan, inf, 1 << 70:
            with pytest.raises(UnfadingError, match=f"{region.name}.*{least:,} to {most:,}"):
                device.write(region, value)
        assert (device.read(region) == most).all()


def test_the_halves_of_a_path_integral_may_be_unsigned(device, memory):
    device.write(memory.integrals[0], [[[65535.0]], [[-1]]])
    assert (device.read(memory.integrals[0]) == -1).all()
    with pytest.raises(UnfadingError, match="65,536"):
        device.write(memory.integrals[0], 65536)


def test_the_countdown_is_narrower_than_the_key(device, memory):
    device.write(memory.registers, most := [(1 << 32) - 1, (1 << 24) - 1])
    assert device.read(memory.registers).tolist() == most
    with pytest.raises(UnfadingError, match="countdown"):
        device.write(memory.registers, [0, 1 << 24])


def test_a_write_of_another_shape_or_to_the_counters_is_refused(device, memory):
    with pytest.raises(UnfadingError, match=r"weights of layer 0 is \(5, 3\), not \(3, 5\)"):
        device.write(memory.weights[0], np.zeros((3, 5)))
    with pytest.raises(UnfadingError, match="only be read"):
        device.write(Region("counters", isa.Memory.COUNTERS, 0, (1,)), 0)


@pytest.mark.parametrize("value", [0.5, 40_000])
def test_inputs_that_are_not_words_are_refused(device, value):
    with pytest.raises(UnfadingError, match="An input"):
        device.run(pack(isa.Job, entry=[0]), np.full((1, 4), value))

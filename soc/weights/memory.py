"""The weights: in block RAM and, where there is one, beyond that in SDRAM."""

from itertools import accumulate

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.formats import WORD
from unfading.rtl.memories import HOST_PORT, WeightPort, WeightRequest, weight_word
from unfading.rtl.pipeline import Pipeline, named
from unfading.soc.sdram.controller import BUS
from unfading.soc.sdram.words import SdramWords

from .access import WeightAccess

#: A block RAM this deep still uses all its bits, nine an address.
_FULL_DEPTH = 2048


def _banks(words: int) -> list[int]:
    """Powers of two, so that the one choice among the banks is all that follows the block RAMs."""
    deepest = max(_FULL_DEPTH, 1 << words.bit_length() >> 2)
    whole, rest = divmod(words, deepest)
    return [deepest] * whole + [
        1 << bit for bit in range(rest.bit_length())[::-1] if rest >> bit & 1
    ]


class WeightMemory(wiring.Component):
    """Answers a word a cycle from block RAM, and a lane a cycle from ``sdram``.

    Wires as wide as a word are what makes a design hard to route. So there is one register for the
    word that is read and one for the word that is written, and both the SDRAM and the ``host``
    shift their lanes through those. The host must wait for the core to be idle, and is ``busy``
    within a word.
    """

    def __init__(self, lanes: int, on_chip_words: int, *, sdram: bool) -> None:
        self._lanes, self._has_sdram = lanes, sdram
        self._banks = _banks(on_chip_words) if sdram else [on_chip_words]
        super().__init__(
            {
                "port": In(WeightPort(lanes)),
                "host": In(HOST_PORT),
                "busy": Out(1),
                **({"sdram": Out(BUS)} if sdram else {}),
            }
        )

    def _bank_of(self, address: Value) -> Value:
        """One bit for each bank, and none for the SDRAM."""
        if not self._has_sdram:
            return Const(1)
        starts = accumulate(self._banks, initial=0)
        return Cat(
            address[exact_log2(size) :] == start // size
            for start, size in zip(starts, self._banks, strict=False)
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, port = Pipeline(m), self.port
        m.submodules.host = host = WeightAccess(self._lanes)
        incoming, outgoing = (
            Signal(weight_word(self._lanes).size, reset_less=True, name=name)
            for name in ("incoming", "outgoing")
        )
        wiring.connect(m, wiring.flipped(self.host), host.host)

        requests = stream.Signature(WeightRequest).create()
        written = named(m, Mux(host.commit, host.requests.p.address, port.writes.p.address))
        writes, written_bank = port.writes.valid | host.commit, named(m, self._bank_of(written))
        m.d.comb += [
            requests.valid.eq(port.requests.valid | host.requests.valid),
            requests.payload.eq(Mux(host.requests.valid, host.requests.p, port.requests.p)),
            port.requests.ready.eq(requests.ready),
            host.requests.ready.eq(requests.ready),
        ]

        slow_lane, slow_word, shifts_out = Signal(), Signal(), Signal()
        lane = Signal(WORD.width, reset_less=True)
        if self._has_sdram:
            m.submodules.slow = slow = SdramWords(self._lanes, len(self._banks))
            wiring.connect(m, requests, slow.requests)
            wiring.connect(m, slow.sdram, wiring.flipped(self.sdram))
            m.d.comb += [
                slow.bank.eq(self._bank_of(requests.p.address)),
                slow.writes.valid.eq(writes & ~written_bank.any()),
                slow.writes.payload.eq(written),
                slow.outgoing.eq(outgoing),
                shifts_out.eq(slow.shifts),
                slow_lane.eq(slow.lanes.valid),
                slow_word.eq(slow.lanes.valid & slow.lanes.p.last),
            ]
            m.d.sync += lane.eq(slow.lanes.p.data)
            read_address, read_bank = slow.passed.address, slow.passed.bank
        else:
            m.d.comb += requests.ready.eq(1)
            read_address, read_bank = requests.p.address, requests.valid

        # Whatever reaches every lane comes straight from a register.
        reading, shifts_in = stage.strobe(read_bank), slow_lane | host.pop
        sources = [(stage(shifts_in), Cat(incoming[WORD.width :], lane))]
        for index, size in enumerate(self._banks):
            bank = memory.Memory(shape=len(incoming), depth=size, init=[])
            m.submodules[f"bank{index}"] = bank
            read, write = bank.read_port(), bank.write_port()
            m.d.comb += [
                read.addr.eq(stage(read_address)),
                read.en.eq(reading[index]),
                write.en.eq(stage.strobe(writes & written_bank[index])),
                write.addr.eq(stage(written)),
                write.data.eq(outgoing),
            ]
            # The block RAMs lie all over the chip, and their outputs are slow.
            sources.append((stage(reading[index], 2), stage(read.data)))
        arriving = stage.strobe(reading.any())
        with m.If(stage(shifts_in | arriving)):
            m.d.sync += incoming.eq(sources[-1][1])
            for chosen, word in sources[:-1]:
                with m.If(chosen):
                    m.d.sync += incoming.eq(word)

        shifts = shifts_out | host.push.valid
        shifted = Cat(outgoing[WORD.width :], stage(host.push.payload))
        with m.If(stage(shifts | ~host.busy)):
            m.d.sync += outgoing.eq(Mux(stage(shifts), shifted, port.writes.p.word))

        answered = stage.strobe(arriving | slow_word)
        m.d.sync += port.words.valid.eq(answered & ~host.busy)
        m.d.comb += [
            port.words.payload.eq(incoming),
            host.answered.eq(stage.strobe(answered)),
            host.lane.eq(incoming),
            self.busy.eq(host.busy),
        ]
        return m

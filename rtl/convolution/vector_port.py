"""Reads and writes vectors through the weight port, whose words may hold several."""

from enum import IntEnum

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.memories import WeightPort, WeightRequest
from unfading.rtl.passes import VECTOR_ADDRESS_BITS
from unfading.rtl.pipeline import Pipeline, flow, named, queued

from .tiles import RESULT_ROWS, Fetch, OperandRequest, TileRequest, tagged, words

#: Requests that may await their words.
_IN_FLIGHT = 16


class Purpose(IntEnum):
    """What a word was asked for."""

    TILE = 0
    SIDE = 1
    ADDEND = 2
    STORE = 3


class VectorPort(wiring.Component):
    """Makes a request a cycle: for ``stores`` first, then ``operands``, then ``tiles``.

    Each read is answered in order, on ``fetched``, ``sides`` or ``addends``. A store fetches its
    word and writes it back changed, which ``stored`` then tells. The stores of a pass go to rising
    addresses, so only the one before can be to the same word, and that word is still at hand.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "weights": Out(WeightPort(config.lanes)),
                "tiles": In(stream.Signature(TileRequest)),
                "operands": In(flow(OperandRequest)),
                "stores": In(flow(tagged(config, VECTOR_ADDRESS_BITS))),
                "fetched": Out(flow(tagged(config, Fetch))),
                "sides": Out(flow(words(config))),
                "addends": Out(flow(words(config))),
                "stored": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, config, port = Pipeline(m), self._config, self.weights
        group_bits = exact_log2(config.vectors_a_word)
        addresses, vectors = flow(VECTOR_ADDRESS_BITS).create(), flow(words(config)).create()
        for part, payload in (addresses, self.stores.p.tag), (vectors, self.stores.p.vector):
            m.d.comb += [part.valid.eq(self.stores.valid), part.payload.eq(payload)]
        stores = queued(m, addresses, RESULT_ROWS, registered=True)
        operands = queued(m, self.operands, 2 * RESULT_ROWS, registered=True)
        tiles, waiting = queued(m, self.tiles), queued(m, vectors, RESULT_ROWS)

        layout = {"purpose": Purpose, "address": VECTOR_ADDRESS_BITS, "fetch": Fetch}
        chosen = stream.Signature(data.StructLayout(layout)).create()
        m.d.comb += [
            chosen.valid.eq(stores.valid | operands.valid | tiles.valid),
            chosen.p.fetch.eq(tiles.p.fetch),
            stores.ready.eq(chosen.ready),
            operands.ready.eq(chosen.ready & ~stores.valid),
            tiles.ready.eq(chosen.ready & ~stores.valid & ~operands.valid),
        ]
        with m.If(stores.valid):
            m.d.comb += [chosen.p.purpose.eq(Purpose.STORE), chosen.p.address.eq(stores.payload)]
        with m.Elif(operands.valid):
            purpose = Mux(operands.p.addend, Purpose.ADDEND, Purpose.SIDE)
            m.d.comb += [chosen.p.purpose.eq(purpose), chosen.p.address.eq(operands.p.address)]
        with m.Else():
            m.d.comb += chosen.p.address.eq(tiles.p.address)

        asking, asked = queued(m, chosen), stream.Signature(chosen.payload.shape()).create()
        tags, free = queued(m, asked, _IN_FLIGHT), ~port.requests.valid | port.requests.ready
        request = Signal(WeightRequest)
        m.d.comb += [
            asking.ready.eq(free & asked.ready),
            asked.valid.eq(free & asking.valid),
            asked.payload.eq(asking.payload),
            request.address.eq(asking.p.address[group_bits:]),
            request.modify.eq(asking.p.purpose == Purpose.STORE),
            tags.ready.eq(arrives := stage.strobe(port.words.valid)),
        ]
        with m.If(free):
            m.d.sync += [
                port.requests.valid.eq(asking.valid & asked.ready),
                port.requests.p.eq(request),
            ]

        # A word takes a cycle to come here, and another to meet its tag.
        width = words(config).size
        word = stage(port.words.payload.as_value()[: width * config.vectors_a_word], 2)
        tag = stage(tags.payload)
        serves = {each: stage.strobe(arrives & (tags.p.purpose == each)) for each in Purpose}
        group = tag.address[:group_bits]
        vector = stage(word.word_select(group, width))
        m.d.comb += [
            self.fetched.valid.eq(stage.strobe(serves[Purpose.TILE])),
            self.fetched.p.tag.eq(stage(tag.fetch)),
            self.fetched.p.vector.eq(vector),
        ]
        for purpose, answers in (Purpose.SIDE, self.sides), (Purpose.ADDEND, self.addends):
            m.d.comb += [
                answers.valid.eq(stage.strobe(serves[purpose])),
                answers.payload.eq(vector),
            ]

        latest, has_latest = Signal.like(tag.address[group_bits:]), Signal()
        storing = named(m, arrives & (tags.p.purpose == Purpose.STORE))
        again = named(m, has_latest & (latest == tags.p.address[group_bits:]))
        m.d.comb += waiting.ready.eq(storing)
        with m.If(storing):
            m.d.sync += [latest.eq(tags.p.address[group_bits:]), has_latest.eq(1)]
        with m.If(self.start):
            m.d.sync += has_latest.eq(0)
        new, parts = stage(waiting.payload.as_value()), []
        for number in range(config.vectors_a_word):
            ours = named(m, tags.p.address[:group_bits] == number)
            changed = Mux(stage(ours), new, word.word_select(number, width))
            parts.append(Pipeline(m, stage(storing & (ours | ~again)))(changed))
        m.d.comb += [
            port.writes.valid.eq(stage.strobe(serves[Purpose.STORE])),
            port.writes.p.address.eq(stage(latest)),
            port.writes.p.word.eq(Cat(parts)),
            self.stored.eq(stage.strobe(port.writes.valid)),
        ]
        return m

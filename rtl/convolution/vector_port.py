"""Reads and writes vectors through the weight port, whose words may hold several."""

from enum import IntEnum

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.memories import WeightPort, WeightRequest
from unfading.rtl.passes import VECTOR_ADDRESS_BITS
from unfading.rtl.pipeline import Pipeline, flow, named, queued

from .tiles import RESULT_ROWS, Fetch, OperandRequest, TileRequest, credits, stacked, tagged, words

#: Requests that may await their words.
_IN_FLIGHT = 16


class Purpose(IntEnum):
    """What a word was asked for."""

    TILE = 0
    SIDE = 1
    ADDEND = 2
    STORE = 3


class Tag(data.Struct):
    """Waits for the word of a request."""

    purpose: Purpose
    address: VECTOR_ADDRESS_BITS
    fetch: Fetch
    #: A store to the same word as the last.
    again: 1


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
        # A word takes a cycle to come here, and another to meet its tag.
        width, arrives = words(config).size, stage.strobe(port.words.valid)
        word = stage(port.words.payload.as_value()[: width * config.vectors_a_word], 2)
        tags = self._tags(m, self._ask(m, arrives))
        m.d.comb += tags.ready.eq(arrives)

        tag, group_bits = stage(tags.payload), exact_log2(config.vectors_a_word)
        serves = {each: stage.strobe(arrives & (tags.p.purpose == each)) for each in Purpose}
        vector = stage(word.word_select(tag.address[:group_bits], width))
        m.d.comb += [
            self.fetched.valid.eq(stage.strobe(serves[Purpose.TILE])),
            self.fetched.p.tag.eq(stage(tag.fetch)),
            self.fetched.p.vector.eq(vector),
        ]
        for purpose, answers in (Purpose.SIDE, self.sides), (Purpose.ADDEND, self.addends):
            m.d.comb += answers.valid.eq(stage.strobe(serves[purpose]))
            m.d.comb += answers.payload.eq(vector)

        waiting = stacked(m, _part(m, self.stores, self.stores.p.vector), RESULT_ROWS)
        storing = named(m, arrives & (tags.p.purpose == Purpose.STORE))
        new, parts = stage(waiting.payload.as_value()), []
        for number in range(config.vectors_a_word):
            ours = named(m, tags.p.address[:group_bits] == number)
            changed = Mux(stage(ours), new, word.word_select(number, width))
            parts.append(Pipeline(m, stage(storing & (ours | ~tags.p.again)))(changed))
        m.d.comb += [
            waiting.ready.eq(storing),
            port.writes.valid.eq(stage.strobe(serves[Purpose.STORE])),
            port.writes.p.address.eq(stage(tag.address[group_bits:])),
            port.writes.p.word.eq(Cat(parts)),
            self.stored.eq(stage.strobe(port.writes.valid)),
        ]
        return m

    def _ask(self, m: Module, answered: Value) -> stream.Interface:
        """Makes the requests, and gives the tag of each."""
        stores = queued(m, _part(m, self.stores, self.stores.p.tag), RESULT_ROWS, registered=True)
        operands = queued(m, self.operands, 2 * RESULT_ROWS, registered=True)
        tiles, chosen = queued(m, self.tiles), flow(Tag).create()
        asked, requests = stream.Signature(WeightRequest).create(), self.weights.requests
        may_ask = named(m, asked.ready & credits(m, self.start, _IN_FLIGHT, chosen.valid, answered))
        m.d.comb += [
            chosen.valid.eq(may_ask & (stores.valid | operands.valid | tiles.valid)),
            chosen.p.fetch.eq(tiles.p.fetch),
            stores.ready.eq(may_ask),
            operands.ready.eq(may_ask & ~stores.valid),
            tiles.ready.eq(may_ask & ~stores.valid & ~operands.valid),
            asked.valid.eq(chosen.valid),
            asked.p.address.eq(chosen.p.address >> exact_log2(self._config.vectors_a_word)),
            asked.p.modify.eq(stores.valid),
        ]
        with m.If(stores.valid):
            m.d.comb += [chosen.p.purpose.eq(Purpose.STORE), chosen.p.address.eq(stores.payload)]
        with m.Elif(operands.valid):
            purpose = Mux(operands.p.addend, Purpose.ADDEND, Purpose.SIDE)
            m.d.comb += [chosen.p.purpose.eq(purpose), chosen.p.address.eq(operands.p.address)]
        with m.Else():
            m.d.comb += chosen.p.address.eq(tiles.p.address)

        asking = queued(m, asked)
        m.d.comb += asking.ready.eq(~requests.valid | requests.ready)
        with m.If(asking.ready):
            m.d.sync += [requests.valid.eq(asking.valid), requests.payload.eq(asking.payload)]
        return chosen

    def _tags(self, m: Module, chosen: stream.Interface) -> stream.Interface:
        """Queues the tags, and marks each store that is to the word of the one before."""
        stage, marked = Pipeline(m), flow(Tag).create()
        tag = stage(chosen.payload)
        word = tag.address[exact_log2(self._config.vectors_a_word) :]
        latest, has_latest = Signal.like(word, reset_less=True), Signal(reset_less=True)
        m.d.comb += [
            marked.valid.eq(stage.strobe(chosen.valid)),
            marked.payload.eq(tag),
            marked.p.again.eq(has_latest & (latest == word)),
        ]
        with m.If(self.start | marked.valid & (tag.purpose == Purpose.STORE)):
            m.d.sync += [latest.eq(word), has_latest.eq(~self.start)]
        return stacked(m, marked, _IN_FLIGHT)


def _part(m: Module, source: stream.Interface, payload: Value) -> stream.Interface:
    part = flow(payload.shape()).create()
    m.d.comb += [part.valid.eq(source.valid), part.payload.eq(payload)]
    return part

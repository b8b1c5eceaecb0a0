"""The ports of the core's memories, and the narrow memories that it shares with the host."""

from amaranth import Module, Mux, ShapeLike
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from . import isa
from .formats import WORD
from .pipeline import flow

WEIGHT_ADDRESS_BITS = 24


def weight_word(lanes: int) -> data.ArrayLayout:
    """What one address of the weight memory holds: a weight a lane, lane 0 in the lowest bits."""
    return data.ArrayLayout(WORD, lanes)


class WeightRequest(data.Struct):
    """Asks for one word. The address counts words, not weights."""

    address: WEIGHT_ADDRESS_BITS
    #: The word will be written back. By accepting, the memory promises to have room for that.
    modify: 1


class WeightPort(wiring.Signature):
    """The weight memory, as its user sees it. The memory may stall, but only ``requests``.

    ``words`` answers the requests in order, at least a cycle later, and may come straight from
    block RAM. Each write comes a fixed time after its word, and a request sees every write made
    two or more cycles before it.
    """

    def __init__(self, lanes: int) -> None:
        write = data.StructLayout({"address": WEIGHT_ADDRESS_BITS, "word": weight_word(lanes)})
        super().__init__(
            {
                "requests": Out(stream.Signature(WeightRequest)),
                "words": In(flow(weight_word(lanes))),
                "writes": Out(flow(write)),
            }
        )


class Access(data.Struct):
    """A host's read or write of one entry."""

    memory: isa.Memory
    address: WEIGHT_ADDRESS_BITS
    write: 1
    data: isa.ENTRY_BITS


#: As the host sees it: each read, and no write, is answered on ``entries``.
HOST_PORT = wiring.Signature(
    {
        "accesses": Out(stream.Signature(Access)),
        "entries": In(stream.Signature(isa.ENTRY_BITS)),
    }
)

#: One memory's share of the host port. A read is ``selected`` for two cycles; ``entry`` is taken
#: in the next.
WINDOW = wiring.Signature(
    {
        "selected": Out(1),
        "address": Out(WEIGHT_ADDRESS_BITS),
        "write": Out(1),
        "data": Out(isa.ENTRY_BITS),
        "entry": In(isa.ENTRY_BITS),
    }
)


def reader(shape: ShapeLike) -> wiring.Signature:
    """A synchronous read port, as its user sees it. Register ``data`` before computing with it."""
    return wiring.Signature({"address": Out(16), "enable": Out(1, init=1), "data": In(shape)})


def entry(shape: ShapeLike) -> data.StructLayout:
    """The payload of a stream of writes."""
    return data.StructLayout({"address": 16, "data": shape})


class Table(wiring.Component):
    """A block RAM with one writer and some ``readers``. The host borrows the first of those."""

    def __init__(self, shape: ShapeLike, depth: int, readers: int = 1) -> None:
        self._storage = memory.Memory(shape=shape, depth=depth, init=[])
        super().__init__(
            {
                "reads": In(reader(shape)).array(readers),
                "writes": In(flow(entry(shape))),
                "host": In(WINDOW),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.storage = storage = self._storage
        host, writes = self.host, self.writes

        write = storage.write_port()
        m.d.comb += [
            write.en.eq(host.write | writes.valid),
            write.addr.eq(Mux(host.selected, host.address, writes.p.address)),
            write.data.eq(Mux(host.selected, host.data, writes.p.data)),
        ]
        for index, user in enumerate(self.reads):
            read = storage.read_port()
            m.d.comb += [
                read.addr.eq(user.address),
                read.en.eq(user.enable),
                user.data.eq(read.data),
            ]
            if index == 0:
                m.d.comb += host.entry.eq(read.data)
                with m.If(host.selected):
                    m.d.comb += [read.addr.eq(host.address), read.en.eq(1)]
        return m

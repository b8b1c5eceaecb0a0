"""Brings each product's two tiles from the memory to the picker and the array."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.passes import Geometry, Pass, Product
from unfading.rtl.pipeline import Pipeline, flow, named, queued

from .tile_locator import TileLocator
from .tile_walker import TileWalker
from .tiles import BANKS, INPUT_ROWS, Fetch, TileRequest, credits, tagged
from .transposer import Transposer

#: The requests that the walker may be ahead.
_AHEAD = 16


class TileFeeder(wiring.Component):
    """Asks for a row only when there is room for it, so nothing after the memory ever stalls.

    The window's tile gives the ``inputs``, and the kernel's the ``factors``. One of them goes
    through the transposer: the window's in a correlation, and else the kernel's. ``input_taken``
    makes room for a row of the one, and ``factors_taken`` for a tile of the other.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "geometry": In(Geometry),
                "run": In(Pass),
                "requests": Out(stream.Signature(TileRequest)),
                "fetched": In(flow(tagged(config, Fetch))),
                "inputs": Out(flow(tagged(config))),
                "factors": Out(flow(tagged(config))),
                "input_taken": In(1),
                "factors_taken": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, g = Pipeline(m), self.geometry
        m.submodules.walker = walker = TileWalker(self._config)
        m.submodules.locator = locator = TileLocator()
        m.submodules.transposer = transposer = Transposer(self._config)
        correlates = stage(g.product == Product.CORRELATE)
        m.d.comb += [
            walker.start.eq(self.start),
            walker.geometry.eq(g),
            walker.run.eq(self.run),
            locator.geometry.eq(g),
            locator.run.eq(self.run),
            locator.move.eq(walker.move),
            transposer.start.eq(self.start),
            transposer.turns.eq(stage(correlates | (g.product == Product.TRANSPOSE))),
            transposer.by_row.eq(stage(correlates)),
            transposer.room.eq(Mux(correlates, INPUT_ROWS, BANKS)),
            transposer.taken.eq(
                stage.strobe(Mux(correlates, self.input_taken, self.factors_taken))
            ),
        ]

        wanted, requests = self._with_needs(m, locator.requests), self.requests
        needs_bank, needs_room = wanted.p.needs_bank, wanted.p.needs_room
        asks = named(m, requests.valid & requests.ready)
        m.d.comb += walker.ready.eq(
            credits(m, self.start, _AHEAD, walker.move.asks, stage.strobe(asks))
        )
        taken = stage.strobe(Mux(correlates, self.factors_taken, self.input_taken))
        has_bank = credits(m, self.start, BANKS, asks & needs_bank, transposer.freed)
        has_room = credits(
            m, self.start, Mux(correlates, BANKS, INPUT_ROWS), asks & needs_room, taken
        )
        allowed = named(m, (has_bank | ~needs_bank) & (has_room | ~needs_room))
        m.d.comb += [
            requests.valid.eq(wanted.valid & allowed),
            requests.payload.eq(wanted.p.request),
            wanted.ready.eq(requests.ready & allowed),
        ]

        shaped, direct = self._shape(m, correlates), flow(tagged(self._config)).create()
        m.d.comb += [
            transposer.rows.valid.eq(shaped.valid & shaped.p.tag.buffered),
            transposer.rows.payload.eq(shaped.payload),
            direct.valid.eq(shaped.valid & ~shaped.p.tag.buffered),
            direct.p.vector.eq(shaped.p.vector),
            direct.p.tag.eq(shaped.p.tag.row),
        ]
        for sink, buffered in (self.inputs, stage(correlates)), (self.factors, stage(~correlates)):
            given = transposer.given
            m.d.comb += [
                sink.valid.eq(stage.strobe(Mux(buffered, given.valid, direct.valid))),
                sink.payload.eq(stage(Mux(buffered, given.payload, direct.payload))),
            ]
        return m

    def _with_needs(self, m: Module, requests: stream.Interface) -> stream.Interface:
        """Queues the requests, each with the room that it claims."""
        layout = data.StructLayout({"request": TileRequest, "needs_bank": 1, "needs_room": 1})
        marked, fetch = flow(layout).create(), requests.p.fetch
        opens = fetch.row.index == 0
        m.d.comb += [
            marked.valid.eq(requests.valid),
            marked.p.request.eq(requests.payload),
            marked.p.needs_bank.eq(fetch.buffered & opens),
            marked.p.needs_room.eq(~fetch.buffered & ~fetch.winners & (opens | ~fetch.of_kernel)),
        ]
        return queued(m, marked, _AHEAD + 1, registered=True)

    def _shape(self, m: Module, correlates: Signal) -> stream.Interface:
        """Fills in what is not in the memory, and clears the lanes that do not count.

        A depthwise kernel's row is fetched once for each lane, and so makes a diagonal tile.
        """
        stage, g, fetched = Pipeline(m), self.geometry, self.fetched
        tag, shaped = fetched.p.tag, flow(tagged(self._config, Fetch)).create()
        diagonal = named(m, stage(g.depthwise & ~correlates) & tag.of_kernel)
        blank = named(m, tag.filled & g.constant & ~tag.of_kernel)
        routing = Signal()
        with m.If(fetched.valid):
            m.d.sync += routing.eq(tag.winners)

        entries, filled = [], stage(tag.filled)
        for lane, entry in enumerate(fetched.p.vector):
            won = Pipeline(m, fetched.valid)(entry.as_unsigned() == tag.tap)
            counts = stage(~blank & (won | ~routing) & (~diagonal | (tag.row.index == lane)))
            entries.append(stage(Mux(counts, Mux(filled, g.fill, stage(entry)), 0))[: len(entry)])
        m.d.comb += [
            shaped.valid.eq(stage.strobe(fetched.valid & ~tag.winners, 2)),
            shaped.p.tag.eq(stage(tag, 2)),
            shaped.p.vector.eq(Cat(entries)),
        ]
        return shaped

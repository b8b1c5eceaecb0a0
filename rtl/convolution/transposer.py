"""Holds tiles, and gives them back as they came or with rows and lanes exchanged."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.pipeline import Pipeline, flow, named, queued

from .tiles import BANKS, Fetch, Row, credits, tagged

#: A rotation takes a cycle for each of its two digits.
_DIGIT_BITS, _ROTATING_CYCLES = 2, 2


class Transposer(wiring.Component):
    """Takes a row a cycle, and gives one a cycle from a complete tile. ``freed`` follows its last.

    Lane ``l`` of row ``r`` is kept in memory ``l + r``, so that neither a row nor a column has two
    entries in one memory. What follows has ``room`` for that many rows if ``by_row``, and else
    tiles, and makes room for another with ``taken``.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "turns": In(1),
                "by_row": In(1),
                "room": In(8),
                "taken": In(1),
                "rows": In(flow(tagged(config, Fetch))),
                "given": Out(flow(tagged(config))),
                "freed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, lanes, rows = Pipeline(m), self._config.vector, self.rows
        bits = exact_log2(lanes)
        skewed = _rotated(stage, list(rows.p.vector), rows.p.tag.row.index[:bits], -1)
        writes, written = (
            stage.strobe(rows.valid, _ROTATING_CYCLES),
            stage(rows.p.tag, _ROTATING_CYCLES),
        )

        complete, filling, emptying = flow(Fetch).create(), Signal(), Signal()
        m.d.comb += [complete.valid.eq(writes & written.row.closes), complete.payload.eq(written)]
        tile, row, index = queued(m, complete, BANKS), Signal(Row), Signal(bits)
        claims, reads = named(m, self.by_row | (index == 0)), Signal()
        has_room = credits(m, self.start, self.room, reads & claims, self.taken)
        m.d.comb += [
            reads.eq(tile.valid & (has_room | ~claims)),
            row.eq(tile.p.row),
            row.index.eq(index),
            row.closes.eq(index == tile.p.given),
            tile.ready.eq(reads & row.closes),
        ]
        with m.If(reads):
            m.d.sync += index.eq(Mux(row.closes, 0, index + 1))
        m.d.sync += [
            filling.eq(filling ^ complete.valid),
            emptying.eq(emptying ^ tile.ready),
            self.freed.eq(tile.ready),
        ]

        entries = []
        for number, entry in enumerate(skewed):
            m.submodules[f"memory{number}"] = kept = memory.Memory(
                shape=WORD, depth=BANKS * lanes, init=[]
            )
            write, read = kept.write_port(), kept.read_port(domain="comb")
            wanted = Mux(self.turns, (number - index)[:bits], index)[:bits]
            m.d.comb += [
                write.en.eq(writes),
                write.addr.eq(Cat(written.row.index[:bits], filling)),
                write.data.eq(entry),
                read.addr.eq(stage(Cat(wanted, emptying))),
            ]
            entries.append(stage(read.data))
        m.d.comb += [
            self.given.valid.eq(stage.strobe(reads, 2 + _ROTATING_CYCLES)),
            self.given.p.tag.eq(stage(row, 2 + _ROTATING_CYCLES)),
            self.given.p.vector.eq(Cat(_rotated(stage, entries, stage(index, 2), 1))),
        ]
        return m


def _rotated(stage: Pipeline, entries: list[Value], by: Value, direction: int) -> list[Value]:
    """Lane ``l`` gets the entry ``l + direction * by``."""
    for digit in range(_ROTATING_CYCLES):
        for bit in range(digit * _DIGIT_BITS, min((digit + 1) * _DIGIT_BITS, len(by))):
            far = direction << bit
            entries = [
                Mux(by[bit], entries[(lane + far) % len(entries)], entry)
                for lane, entry in enumerate(entries)
            ]
        entries, by = [stage(entry) for entry in entries], stage(by)
    return entries

"""Picks the inputs that are not zero."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.passes import Geometry, Product
from unfading.rtl.pipeline import Pipeline, flow, named, queued

from .tiles import INPUT_ROWS, LANE_BITS, RESULT_ROWS, Row, credits, tagged, words

#: The beats that must lie between two turns of one row of sums.
REVISIT_BEATS = 2


class Turn(data.Struct):
    """Where a beat comes in its row's turn at the accumulators."""

    row: Row
    opens: 1
    closes: 1
    #: The bank that holds its factors.
    bank: 1


def beat(config: CoreConfig) -> data.StructLayout:
    """What the array multiplies in a cycle: some of a row's inputs, or zeros, and their lanes."""
    pick = data.StructLayout({"value": WORD, "lane": LANE_BITS})
    return data.StructLayout({"picks": data.ArrayLayout(pick, config.picked), "turn": Turn})


class Picker(wiring.Component):
    """Turns each row of ``inputs`` into as many ``beats`` as its non-zero entries fill, or one.

    A tile waits until its factors are ``loaded``, and a row that ends its sums until there is room
    for them, which ``result_taken`` makes. In a search it gives ``whole`` rows instead.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "geometry": In(Geometry),
                "inputs": In(flow(tagged(config))),
                "loaded": In(1),
                "result_taken": In(1),
                "beats": Out(flow(beat(config))),
                "whole": Out(flow(tagged(config))),
                "input_taken": Out(1),
                "factors_taken": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, config, inputs, g = Pipeline(m), self._config, self.inputs, self.geometry
        searches = stage(g.product.matches(Product.MAXIMUM, Product.WINNER))
        # Of a depthwise correlation only the diagonal counts, so a tile's rows share one of sums.
        folds = stage(g.depthwise & (g.product == Product.CORRELATE))
        pick_bits = exact_log2(config.picked)
        beat_bits = exact_log2(config.vector) - pick_bits

        counted = (
            entry.any() & (inputs.p.tag.depth >= lane) for lane, entry in enumerate(inputs.p.vector)
        )
        nonzero, row = stage(Cat(counted)), stage(inputs.p.tag, 2)
        count = stage(_ones_before(m, nonzero)[-1])
        layout = {"nonzero": config.vector, "last_beat": beat_bits, "row": Row, "ends_sums": 1}
        surveyed = flow(data.StructLayout(layout)).create()
        m.d.comb += [
            surveyed.valid.eq(stage.strobe(inputs.valid, 2)),
            surveyed.p.nonzero.eq(stage(nonzero)),
            surveyed.p.last_beat.eq(Mux(searches | (count == 0), 0, (count - 1) >> pick_bits)),
            surveyed.p.row.eq(row),
            surveyed.p.ends_sums.eq(row.last & (row.closes | ~folds)),
        ]

        head = queued(m, surveyed, INPUT_ROWS + 1, registered=True)
        number, pause, turn = Signal(beat_bits), Signal(REVISIT_BEATS), Signal(Turn)
        issues, bank, row = Signal(), Signal(), head.p.row
        ends_row = named(m, number == head.p.last_beat)
        ends_tile = named(m, head.ready & row.closes & ~searches)
        has_factors = credits(m, self.start, 0, ends_tile, self.loaded)
        has_room = credits(
            m, self.start, RESULT_ROWS, head.ready & head.p.ends_sums, self.result_taken
        )
        m.d.comb += [
            issues.eq(
                head.valid & ~pause[0] & (has_factors | searches) & (has_room | ~head.p.ends_sums)
            ),
            head.ready.eq(issues & ends_row),
            turn.row.eq(row),
            turn.opens.eq((number == 0) & (~folds | (row.index == 0))),
            turn.closes.eq(ends_row & (~folds | row.closes)),
            turn.bank.eq(bank),
        ]
        with m.If(issues):
            m.d.sync += number.eq(Mux(ends_row, 0, number + 1))
        short = folds | (row.index < REVISIT_BEATS)
        m.d.sync += [pause.eq(Mux(ends_tile & short, -1, pause >> 1)), bank.eq(bank ^ ends_tile)]

        vector = self._vectors(m, stage.strobe(head.ready, 2))
        nonzero = stage(Mux(issues, head.p.nonzero, 0))
        ranks, nonzero = [stage(each) for each in _ones_before(m, nonzero)[:-1]], stage(nonzero)
        number = stage(number, 2)
        for slot, pick in enumerate(self.beats.p.picks):
            wanted = Cat(Const(slot, pick_bits), number)
            chosen = [stage(nonzero[lane] & (rank == wanted)) for lane, rank in enumerate(ranks)]
            for field, options in (pick.value, vector), (pick.lane, range(config.vector)):
                terms = (Mux(it, option, 0) for it, option in zip(chosen, options, strict=True))
                m.d.comb += field.eq(stage(reduce(or_, terms)))
        m.d.comb += [
            self.beats.valid.eq(stage.strobe(issues & ~searches, 4)),
            self.beats.p.turn.eq(stage(turn, 4)),
            self.whole.valid.eq(stage.strobe(issues & searches, 3)),
            self.whole.p.tag.eq(stage(row, 3)),
            self.whole.p.vector.eq(vector),
            self.input_taken.eq(stage.strobe(head.ready)),
            self.factors_taken.eq(stage.strobe(ends_tile)),
        ]
        return m

    def _vectors(self, m: Module, next_one: Value) -> data.View:
        """Queues the rows' entries apart from their tags, which are needed some cycles sooner."""
        shape = words(self._config)
        m.submodules.vectors = kept = memory.Memory(shape=shape, depth=INPUT_ROWS, init=[])
        write, read = kept.write_port(), kept.read_port(domain="comb")
        m.d.comb += [write.en.eq(self.inputs.valid), write.data.eq(self.inputs.p.vector)]
        m.d.sync += [write.addr.eq(write.addr + write.en), read.addr.eq(read.addr + next_one)]
        return Pipeline(m)(read.data)


def _ones_before(m: Module, bits: Value) -> list[Value]:
    """How many of the bits are set below each, and then in all. It adds up by halves."""
    if len(bits) == 1:
        return [Const(0), bits]
    low, high = (_ones_before(m, half) for half in (bits[: len(bits) // 2], bits[len(bits) // 2 :]))
    return [*low, *(named(m, low[-1] + each) for each in high[1:])]

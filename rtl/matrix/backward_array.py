"""The backward MAC array: ``W[i, :] . delta[:]``, and the products that updates are made of."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.isa import Op
from unfading.rtl.memories import weight_word
from unfading.rtl.multiplier import multiply
from unfading.rtl.pipeline import DECODED, TOKEN, Pipeline, among, flow, named, saturate

from .fetcher import ADD_STEPS, BACKPROPAGATE, USE_FORWARD_ARRAY, Part, WordTag, fetched_word


class ColumnDelta(data.Struct):
    """What one lane holds throughout a run. They load one a cycle, from lane 0 up."""

    delta: WORD
    #: The last of its run. Lanes after it get zero.
    last: 1


def lane_products(lanes: int) -> data.ArrayLayout:
    """One multiplier's result for each lane, neither rounded nor cut."""
    return data.ArrayLayout(signed(2 * WORD.width), lanes)


def update_products(lanes: int) -> data.StructLayout:
    """What the updater is given: a word as it was fetched, and the change to each of its lanes."""
    return data.StructLayout(
        {"tag": WordTag, "word": weight_word(lanes), "products": lane_products(lanes)}
    )


def dot_product(config: CoreConfig) -> data.StructLayout:
    """One beat's share of the delta of the neuron that its tag names."""
    return data.StructLayout({"tag": WordTag, "sum": config.accumulator})


class BackwardArray(wiring.Component):
    """Holds one column's delta in each lane, and multiplies it with a row a cycle.

    - ``columns`` load the next run's deltas during this one; ``deltas_ready`` says when.
    - ``dots``: for a backward step, each row's weights times the deltas, summed over the lanes.
    - ``products``: for an update, after two cycles, the row's step times each delta; or, in a
      pull, each stiffness times the weight's distance from its anchor.
    - ``lent``: in a core with one array, throughout a forward instruction, each row's input times
      its weights after two cycles, and zeros between rows.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._lanes, self._lends = config.lanes, config.arrays == 1
        super().__init__(
            {
                "op": In(DECODED),
                "columns": In(stream.Signature(ColumnDelta)),
                "deltas_ready": Out(TOKEN),
                "rows": In(flow(fetched_word(config.lanes))),
                "dots": Out(flow(dot_product(config))),
                "products": Out(flow(update_products(config.lanes))),
                "lent": Out(flow(lane_products(config.lanes))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = Pipeline(m)
        rows, tag = self.rows, self.rows.p.tag
        pulls = stage(self.op[Op.PULL])
        backpropagates = stage(among(self.op, *BACKPROPAGATE))
        steps = stage(among(self.op, *ADD_STEPS))
        lends = stage(among(self.op, *USE_FORWARD_ARRAY)) if self._lends else Const(0)
        value = named(m, Mux(lends & ~rows.valid, 0, tag.visit.value))

        with_deltas = named(m, rows.valid & ~pulls & ~lends & (tag.part != Part.ODD))
        begins = named(m, with_deltas & tag.visit.place.opens_run)
        loads_left = named(m, lends | rows.valid & ~(pulls & (tag.part != Part.EVEN)))
        drifts = named(m, ~lends & (tag.part == Part.WEIGHTS))
        staged = self._stage_deltas(m, stage.strobe(with_deltas & tag.visit.place.release))

        # Standing still when out of use saves power, and time in simulation.
        works = stage.strobe(rows.valid | lends)
        working = Pipeline(m, works)
        summing = Pipeline(m, backpropagates)

        multiplied = []
        for lane, (word, delta) in enumerate(zip(rows.p.word, staged, strict=True)):
            left = Signal(WORD, reset_less=True, name=f"left{lane}")
            right = Signal(WORD, reset_less=True, name=f"right{lane}")
            with m.If(loads_left):
                m.d.sync += left.eq(Mux(steps | lends, value, word))
            drift = named(m, word - right)
            with m.If(begins):
                m.d.sync += right.eq(delta)
            with m.Elif(rows.valid & (pulls | lends)):
                m.d.sync += right.eq(Mux(drifts, saturate(drift), word))
            multiplied.append(multiply(m, left, right, holds_operands=False, enable=works))

        late, tree_latency = stage(tag, 2), ceil_log2(self._lanes)
        m.d.comb += [
            self.products.valid.eq(stage.strobe(rows.valid & tag.modify, 2)),
            self.products.p.tag.eq(late),
            self.products.p.products.eq(Cat(multiplied)),
            self.lent.valid.eq(stage.strobe(lends, 2)),
            self.lent.payload.eq(self.products.p.products),
            self.products.p.word.eq(Cat(working(stage(word)) for word in rows.p.word)),
            self.dots.valid.eq(stage.strobe(rows.valid & backpropagates, 2 + tree_latency)),
            self.dots.p.tag.eq(stage(late, tree_latency)),
            self.dots.p.sum.eq(summing.sum(multiplied)),
        ]
        return m

    def _stage_deltas(self, m: Module, release: Value) -> list[Signal]:
        columns, ready = self.columns, self.deltas_ready
        full, next_lane = Signal(), Signal(range(self._lanes))
        loads = named(m, columns.valid & columns.ready)
        m.d.comb += columns.ready.eq(~full)
        with m.If(ready.ready):
            m.d.sync += ready.valid.eq(0)
        with m.If(release):
            m.d.sync += full.eq(0)
        with m.If(loads):
            m.d.sync += next_lane.eq(next_lane + 1)
            with m.If(columns.p.last):
                m.d.sync += [next_lane.eq(0), full.eq(1), ready.valid.eq(1)]

        # The lanes lie far apart, so each delta gets a cycle of its own to reach them.
        stage = Pipeline(m)
        delta, first = stage(columns.p.delta), stage(loads & (next_lane == 0))
        staged = [Signal(WORD, reset_less=True, name=f"staged{n}") for n in range(self._lanes)]
        for lane, register in enumerate(staged):
            with m.If(stage(loads & (next_lane == lane))):
                m.d.sync += register.eq(delta)
            with m.Elif(first):
                m.d.sync += register.eq(0)
        return staged

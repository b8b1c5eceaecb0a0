"""Fetches each visit's words from the weight memory. Nothing after it ever stalls."""

from enum import IntEnum

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from unfading.rtl.isa import Matrix, Op
from unfading.rtl.memories import WEIGHT_ADDRESS_BITS, WeightRequest, weight_word
from unfading.rtl.pipeline import DECODED, TOKEN, Pipeline, among, flow, named

from .row_walker import Visit

USE_FORWARD_ARRAY = (Op.FORWARD, Op.BOTH)
BACKPROPAGATE = (Op.BACKWARD, Op.BOTH)
#: These change each word by its row's step times its column's delta.
ADD_STEPS = (Op.OUTER, Op.INTEGRATE)
USE_DELTAS = BACKPROPAGATE + ADD_STEPS

#: Requests that may await their words.
IN_FLIGHT = 8


class Part(IntEnum):
    """Which of a visit's words this is. Those of a pair come first."""

    #: The stiffness, or the low half of a path integral.
    EVEN = 0
    #: The anchor, or the high half.
    ODD = 1
    WEIGHTS = 2


class WordTag(data.Struct):
    """Travels with a word from its request to its write, so that no later stage has to count."""

    visit: Visit
    part: Part
    address: WEIGHT_ADDRESS_BITS
    modify: 1
    #: The instruction's very last word.
    final: 1


def fetched_word(lanes: int) -> data.StructLayout:
    """What the arrays are given: a word from the weight memory, with its tag."""
    return data.StructLayout({"tag": WordTag, "word": weight_word(lanes)})


class Fetcher(wiring.Component):
    """Requests a word a cycle, and hands it on with its tag the cycle after it arrives.

    A run begins only with a token of ``deltas_ready``, and ends only with one of ``drain_ready``,
    where the instruction uses the array that gives them. That is why the arrays need not stall.
    """

    def __init__(self, lanes: int) -> None:
        super().__init__(
            {
                "start": In(1),
                "op": In(DECODED),
                "matrix": In(Matrix),
                "visits": In(stream.Signature(Visit)),
                "deltas_ready": In(TOKEN),
                "drain_ready": In(TOKEN),
                "requests": Out(stream.Signature(WeightRequest)),
                "words": In(flow(weight_word(lanes))),
                "fetched": Out(flow(fetched_word(lanes))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        settle = Pipeline(m)
        op, matrix, requests = self.op, self.matrix, self.requests
        # This buffer keeps a stall from reaching the pipelines before it in the same cycle.
        m.submodules.waiting = waiting = SyncFIFO(width=Visit.as_shape().size, depth=2)
        m.submodules.tags = tags = SyncFIFO(width=WordTag.as_shape().size, depth=IN_FLIGHT)
        m.d.comb += [
            waiting.w_data.eq(self.visits.payload),
            waiting.w_en.eq(self.visits.valid),
            self.visits.ready.eq(waiting.w_rdy),
        ]

        first_part = settle(Mux(among(op, Op.INTEGRATE, Op.PULL), Part.EVEN, Part.WEIGHTS))
        last_part = settle(Mux(op[Op.INTEGRATE], Part.ODD, Part.WEIGHTS))
        uses_deltas = settle(among(op, *USE_DELTAS))
        uses_drain = settle(among(op, *USE_FORWARD_ARRAY))
        rewrites_all, pulls = settle(among(op, *ADD_STEPS)), op[Op.PULL]

        visit, offered, part = Signal(Visit), Signal(), Signal(Part)
        begins = Signal()
        ends = named(m, uses_drain & visit.place.closes_run)
        issue = named(
            m,
            offered
            & (~begins | self.deltas_ready.valid)
            & (~ends | self.drain_ready.valid)
            & (~requests.valid | requests.ready)
            & tags.w_rdy,
        )
        completes = named(m, part == last_part)
        m.d.comb += [
            self.deltas_ready.ready.eq(issue & begins),
            self.drain_ready.ready.eq(issue & ends),
            waiting.r_en.eq(~offered | issue & completes),
        ]
        with m.If(waiting.r_en):
            m.d.sync += [
                visit.eq(waiting.r_data),
                offered.eq(waiting.r_rdy),
                part.eq(first_part),
                begins.eq(uses_deltas & Visit(waiting.r_data).place.opens_run),
            ]
        with m.Elif(issue):
            m.d.sync += [part.eq(part + 1), begins.eq(0)]

        origin, pair_origin = (Signal(WEIGHT_ADDRESS_BITS, reset_less=True) for _ in range(2))
        with m.If(self.start):
            m.d.sync += [origin.eq(matrix.base), pair_origin.eq(matrix.pairs)]
        with m.Elif(issue & completes & visit.place.closes_run):
            # A beat's last row is its highest, and the next beat lies straight after it.
            m.d.sync += [
                origin.eq(origin + visit.row + 1),
                pair_origin.eq(pair_origin + Cat(1, visit.row) + 1),
            ]

        tag = Signal(WordTag)
        paired = part != Part.WEIGHTS
        m.d.comb += [
            tags.w_en.eq(issue),
            tags.w_data.eq(tag),
            tag.visit.eq(visit),
            tag.part.eq(part),
            tag.address.eq(
                Mux(paired, pair_origin, origin) + Mux(paired, Cat(part[0], visit.row), visit.row)
            ),
            tag.modify.eq(rewrites_all | pulls & ~paired),
            tag.final.eq(completes & visit.place.closes_run & visit.place.last_beat),
        ]
        with m.If(~requests.valid | requests.ready):
            m.d.sync += [
                requests.valid.eq(issue),
                requests.p.address.eq(tag.address),
                requests.p.modify.eq(tag.modify),
            ]

        m.d.comb += [
            tags.r_en.eq(self.words.valid),
            self.fetched.valid.eq(settle.strobe(self.words.valid)),
            self.fetched.p.tag.eq(settle(tags.r_data)),
            self.fetched.p.word.eq(settle(self.words.payload)),
        ]
        return m

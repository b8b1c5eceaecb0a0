"""The convolution unit's MAC array: ``sum[row, :] += inputs[row, l] * factors[l, :]``."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.multiplier import multiply
from unfading.rtl.passes import SUM, Geometry, Product
from unfading.rtl.pipeline import Pipeline, flow, named

from .picker import beat
from .tiles import BANKS, sums, tagged, words


class TileArray(wiring.Component):
    """Has a vector of multipliers for each pick of a beat, each with its own copy of the factors.

    It keeps a row of sums for each row of a tile, and gives it out on ``sums`` after its turn in
    the last tile. ``loaded`` follows a tile of ``factors``. ``beats`` hold zeros between turns.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "geometry": In(Geometry),
                "factors": In(flow(tagged(config))),
                "loaded": Out(1),
                "beats": In(flow(beat(config))),
                "sums": Out(flow(sums(config))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, config, factors, g = Pipeline(m), self._config, self.factors, self.geometry
        bits, filling = exact_log2(config.vector), Signal()
        completes = factors.valid & factors.p.tag.closes
        m.d.sync += [filling.eq(filling ^ completes), self.loaded.eq(completes)]

        products, turn = [], self.beats.p.turn
        for number, pick in enumerate(self.beats.p.picks):
            copy = memory.Memory(shape=words(config), depth=BANKS * config.vector, init=[])
            m.submodules[f"factors{number}"] = copy
            write, read = copy.write_port(), copy.read_port(domain="comb")
            m.d.comb += [
                write.en.eq(stage.strobe(factors.valid)),
                write.addr.eq(stage(Cat(factors.p.tag.index[:bits], filling))),
                write.data.eq(stage(factors.p.vector)),
                read.addr.eq(Cat(pick.lane[:bits], turn.bank)),
            ]
            value = stage(pick.value)
            products.append(
                [multiply(m, value, factor, holds_operands=True) for factor in stage(read.data)]
            )

        # `turn` is now a cycle ahead of its products' total, so that it can fetch what they join.
        folds = stage(g.depthwise & (g.product == Product.CORRELATE))
        ahead = 2 + exact_log2(config.picked)
        early, valid = stage(turn, ahead), stage.strobe(self.beats.valid, ahead)
        address = stage(Mux(folds, 0, early.row.index[:bits]))
        opens, afresh = stage.strobe(valid & early.opens), stage(early.row.first)
        m.submodules.accumulators = kept = memory.Memory(
            shape=sums(config), depth=config.vector, init=[]
        )
        write, read = kept.write_port(), kept.read_port(domain="comb")

        for lane, terms in enumerate(zip(*products, strict=True)):
            counts = stage(~folds | (early.row.index == lane))
            added, base = stage(Mux(counts, stage.sum(terms), 0)), Signal(SUM, reset_less=True)
            total = named(m, base + added, SUM)
            m.d.sync += base.eq(Mux(opens, Mux(afresh, 0, read.data[lane]), total))
            m.d.comb += write.data[lane].eq(stage(total))
        m.d.comb += [
            read.addr.eq(address),
            write.addr.eq(stage(address, 2)),
            write.en.eq(stage.strobe(valid & early.closes, 3)),
            self.sums.valid.eq(stage.strobe(valid & early.closes & early.row.last, 3)),
            self.sums.payload.eq(write.data),
        ]
        return m

"""Takes each row of sums through the outlets."""

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import WORD
from unfading.rtl.isa import Feature
from unfading.rtl.passes import PLAIN_SHIFT, VECTOR_ADDRESS_BITS, Geometry, Pass, Product
from unfading.rtl.pipeline import Pipeline, flow, named, queued

from .outlet import Outlet
from .placer import Place, reads_side
from .tiles import LANE_BITS, RESULT_ROWS, stacked, sums, tagged, words


class Finisher(wiring.Component):
    """Queues the rows of ``sums``, or ``plain`` ones of words, and what else each row needs.

    A lane goes through each outlet a cycle, and the row then goes to ``stores``. For a list, one
    lane a cycle goes to ``fired`` if it is not zero, and ``listed`` follows the row's last.
    ``taken`` makes room for another row.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config, self._outlets = config, max(config.picked // 2, 1)
        super().__init__(
            {
                "geometry": In(Geometry),
                "run": In(Pass),
                "sums": In(flow(sums(config))),
                "plain": In(flow(words(config))),
                "places": In(flow(Place)),
                "sides": In(flow(words(config))),
                "addends": In(flow(words(config))),
                "taken": Out(1),
                "stores": Out(flow(tagged(config, VECTOR_ADDRESS_BITS))),
                "fired": Out(flow(Feature)),
                "listed": Out(1),
                "clipped": Out(range(self._outlets + 1)),
                "clipped_weights": Out(range(self._outlets + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, run, count = Pipeline(m), self.run, self._outlets
        bits, lists, adds = exact_log2(count), stage(run.listed), stage(run.adds)
        products = Product.CONVOLVE, Product.TRANSPOSE, Product.CORRELATE
        plain = stage(~self.geometry.product.matches(*products))
        results, places = (
            self._results(m, plain),
            queued(m, self.places, RESULT_ROWS, registered=True),
        )
        sides, addends = (stacked(m, each, RESULT_ROWS) for each in (self.sides, self.addends))

        lane, last_lane = Signal(LANE_BITS), places.p.last_lane
        has_side, has_addend = sides.valid | stage(~reads_side(run)), addends.valid | ~adds
        # A row takes a cycle more than its lanes, so that these two come straight from registers.
        moves, closes, stride = Signal(), Signal(), stage(Mux(lists, 1, count))
        goes_on = named(
            m, Mux(moves, ~closes, results.valid & places.valid & has_side & has_addend)
        )
        beyond = Signal(LANE_BITS + 1)  # The first lane after those of the next cycle.
        m.d.sync += [
            moves.eq(goes_on),
            closes.eq(goes_on & (Mux(moves, beyond, stride) > last_lane)),
            beyond.eq(Mux(moves, beyond, stride) + stride),
            lane.eq(Mux(moves, lane + stride, 0)),
        ]
        m.d.comb += [each.ready.eq(closes) for each in (results, places, addends)]
        m.d.comb += sides.ready.eq(closes & places.p.ends_side)
        m.d.sync += self.taken.eq(closes)

        group, place = stage(lane[bits:]), stage(places.payload, 2)
        held = [stage(each.payload) for each in (results, sides, addends)]
        latency, finished, clips = 2 + Outlet.LATENCY, [], []
        for number in range(count):
            m.submodules[f"outlet{number}"] = outlet = Outlet()
            total, side, addend = (stage(_of_group(each, number, count, group)) for each in held)
            m.d.comb += [
                outlet.run.eq(run),
                outlet.sum.eq(Mux(plain, total[: WORD.width].as_signed() << PLAIN_SHIFT, total)),
                outlet.side.eq(side),
                outlet.addend.eq(Mux(adds, addend, 0)),
                outlet.step.eq(place.step),
                outlet.noise.eq(place.noise),
            ]
            own = Cat(Const(number, bits), lane[bits:])
            counts = stage.strobe(moves & (own <= last_lane) & (~lists | (own == lane)), latency)
            finished.append(outlet.result)
            clips.append((counts & outlet.clipped, counts & outlet.clipped_weight))

        early, address = stage(lane, latency - 1), stage(place.address, latency - 2)
        late, ends = stage(early), stage.strobe(closes, latency)
        for number, entry in enumerate(self.stores.p.vector):
            ours = stage(early[bits:] == number // count)
            m.d.comb += entry.eq(Pipeline(m, ours)(finished[number % count]))
        value = Array(finished)[late[:bits]]
        m.d.sync += [
            self.stores.valid.eq(ends & ~lists),
            self.stores.p.tag.eq(address),
            self.fired.valid.eq(stage.strobe(moves, latency) & lists & (value != 0)),
            self.fired.p.row.eq(address + late),
            self.fired.p.value.eq(value),
            self.listed.eq(ends & lists),
            self.clipped.eq(sum(each[0] for each in clips)),
            self.clipped_weights.eq(sum(each[1] for each in clips)),
        ]
        return m

    def _results(self, m: Module, plain: Value) -> stream.Interface:
        """A plain word waits in the low bits of a sum."""
        stage, joined = Pipeline(m), flow(sums(self._config)).create()
        m.d.comb += [
            joined.valid.eq(self.sums.valid | self.plain.valid),
            joined.payload.eq(self.sums.payload),
        ]
        with m.If(stage(plain)):
            for total, word in zip(joined.payload, self.plain.payload, strict=True):
                m.d.comb += total[: WORD.width].eq(word)
        return stacked(m, joined, RESULT_ROWS)


def _of_group(vector: data.View, outlet: int, outlets: int, group: Value) -> Value:
    return Array(list(vector)[outlet::outlets])[group]

"""Runs the passes."""

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.config import CoreConfig
from unfading.rtl.isa import Feature, Op, Operands
from unfading.rtl.memories import WeightPort, reader
from unfading.rtl.passes import Geometry, Pass, Product, Tally
from unfading.rtl.pipeline import DECODED, Pipeline, flow

from .finisher import Finisher
from .gatherer import Gatherer
from .picker import Picker
from .placer import Placer
from .pooler import Pooler
from .tile_array import TileArray
from .tile_feeder import TileFeeder
from .vector_port import VectorPort

#: From a pass's operands to all that its parts work out from them.
_SETTLING_CYCLES = 3


class ConvolutionUnit(wiring.Component):
    """Works from the weight memory to the weight memory, and needs no block RAM of its own.

    ::

        walker -> port -> feeder, transposer -+-> picker -+-> array --+
                                              |  factors -+---^       +-> finisher -> port
                                              |           +-> pooler -+      ^     -> fired
        table ------------------------------------------> gatherer ---+    placer

    ``run`` is the pass that it works on. ``weights.words`` must be valid only during a ``PASS``.
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "done": Out(1),
                "op": In(DECODED),
                "operands": In(Operands),
                "run": Out(Pass),
                "key": In(32),
                "log_error": In(fmt.LOG),
                "weights": Out(WeightPort(config.lanes)),
                "table": Out(reader(fmt.WORD)),
                "restarts_list": Out(1),
                "fired": Out(flow(Feature)),
                "saturated_weights": Out(2),
                "saturated_activations": Out(2),
                "saturated_deltas": Out(2),
                "saturated_steps": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage, config = Pipeline(m), self._config
        m.submodules.port = port = VectorPort(config)
        m.submodules.feeder = feeder = TileFeeder(config)
        m.submodules.picker = picker = Picker(config)
        m.submodules.array = array = TileArray(config)
        m.submodules.pooler = pooler = Pooler(config)
        m.submodules.gatherer = gatherer = Gatherer(config)
        m.submodules.placer = placer = Placer(config)
        m.submodules.finisher = finisher = Finisher(config)

        prepares, runs = (stage.strobe(self.start & self.op[op]) for op in (Op.PREPARE, Op.PASS))
        geometry: Geometry = Pipeline(m, prepares)(self.operands.geometry)
        run: Pass = Pipeline(m, runs)(self.operands.run)
        begins, gathers = (
            stage.strobe(runs, _SETTLING_CYCLES),
            stage(geometry.product == Product.GATHER),
        )
        shared = {
            "start": stage.strobe(begins),
            "geometry": geometry,
            "run": run,
            "key": self.key,
            "log_error": self.log_error,
            "result_taken": stage.strobe(finisher.taken),
        }
        for part in (port, feeder, picker, array, pooler, gatherer, placer, finisher):
            for name, value in shared.items():
                if name in part.signature.members:
                    m.d.comb += getattr(part, name).eq(value)

        for source, sink in (
            (port.weights, wiring.flipped(self.weights)),
            (feeder.requests, port.tiles),
            (port.fetched, feeder.fetched),
            (feeder.inputs, picker.inputs),
            (feeder.factors, array.factors),
            (picker.beats, array.beats),
            (picker.whole, pooler.taps),
            (gatherer.table, wiring.flipped(self.table)),
            (array.sums, finisher.sums),
            (placer.places, finisher.places),
            (placer.operands, port.operands),
            (port.sides, finisher.sides),
            (port.addends, finisher.addends),
            (finisher.stores, port.stores),
            (finisher.fired, wiring.flipped(self.fired)),
        ):
            wiring.connect(m, source, sink)

        gathered, found = gatherer.gathered, pooler.found
        m.d.comb += [
            feeder.start.eq(stage.strobe(begins & ~gathers)),
            gatherer.start.eq(stage.strobe(begins & gathers)),
            feeder.input_taken.eq(picker.input_taken),
            feeder.factors_taken.eq(picker.factors_taken),
            picker.loaded.eq(array.loaded),
            finisher.plain.valid.eq(stage.strobe(gathered.valid | found.valid)),
            finisher.plain.payload.eq(stage(Mux(gathers, gathered.payload, found.payload))),
            placer.finished.eq(stage.strobe(port.stored | finisher.listed)),
            self.run.eq(run),
        ]
        m.d.sync += [
            self.done.eq(prepares | placer.done),
            self.restarts_list.eq(begins & run.listed),
            self.saturated_weights.eq(finisher.clipped_weights),
            self.saturated_activations.eq(Mux(run.tally == Tally.ACTIVATIONS, finisher.clipped, 0)),
            self.saturated_deltas.eq(Mux(run.tally == Tally.DELTAS, finisher.clipped, 0)),
            self.saturated_steps.eq(placer.saturated),
        ]
        return m

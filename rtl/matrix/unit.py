"""Runs the instructions that sweep a matrix."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl import formats as fmt
from unfading.rtl.config import CoreConfig
from unfading.rtl.isa import Feature, Job, LabelOffsets, Matrix, Op, Walk
from unfading.rtl.memories import WINDOW, Table, WeightPort, entry, reader
from unfading.rtl.pipeline import DECODED, Pipeline, among, flow, merge

from .activator import Activator
from .backward_array import BackwardArray
from .column_feeder import ColumnFeeder
from .delta_collector import DeltaCollector
from .fetcher import USE_DELTAS, USE_FORWARD_ARRAY, Fetcher
from .forward_array import ForwardArray
from .row_walker import RowWalker
from .step_scaler import StepScaler
from .updater import Updater


class MatrixUnit(wiring.Component):
    """Joins the two arrays to what feeds them and what takes their results, and holds the
    per-neuron tables. ``matrix`` stands from the cycle before ``start`` until a cycle after
    ``done``.
    During a ``PASS`` it lends the table of ``deltas``, which holds the sample too.

    ::

        walker -> (scaler) -> fetcher -+-> forward array --> activator -> fired, logits
                                       +-> backward array -> collector -> deltas
                            feeder ------------^        +--> updater ---> weights
    """

    def __init__(self, config: CoreConfig) -> None:
        self._config = config
        super().__init__(
            {
                "start": In(1),
                "done": Out(1),
                "op": In(DECODED),
                "matrix": In(Matrix),
                "job": In(Job),
                "offsets": In(LabelOffsets),
                "key": In(32),
                "log_error": In(fmt.LOG),
                "weights": Out(WeightPort(config.lanes)),
                "length": In(16),
                "list": Out(reader(Feature)),
                "fired": Out(flow(Feature)),
                "logits": Out(flow(entry(fmt.WORD))),
                "output_deltas": In(flow(entry(fmt.WORD))),
                "deltas": In(reader(fmt.WORD)),
                "gates": In(WINDOW),
                "biased_relu": In(WINDOW),
                "saturated_weights": Out(range(config.lanes + 1)),
                "saturated_activations": Out(1),
                "saturated_deltas": Out(1),
                "saturated_steps": Out(1),
                "both_arrays_busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        settle = Pipeline(m)
        config, op = self._config, self.op
        m.submodules.walker = walker = RowWalker(config.lanes)
        m.submodules.scaler = scaler = StepScaler()
        m.submodules.fetcher = fetcher = Fetcher(config.lanes)
        m.submodules.feeder = feeder = ColumnFeeder(config.lanes)
        m.submodules.forward = forward = ForwardArray(config)
        m.submodules.backward = backward = BackwardArray(config)
        m.submodules.activator = activator = Activator(config)
        m.submodules.collector = collector = DeltaCollector(config)
        m.submodules.updater = updater = Updater(config.lanes)
        m.submodules.deltas = deltas = Table(fmt.WORD, config.deltas)
        m.submodules.gates = gates = Table(fmt.GATE, config.gates, readers=2)
        m.submodules.biased_relu = biased_relu = Table(fmt.BIASED_RELU, config.biased_relus, 2)

        for unit in (walker, scaler, fetcher, feeder, backward, activator, collector, updater):
            for name in ("start", "op", "matrix", "job", "offsets", "key", "log_error", "length"):
                if name in unit.signature.members:
                    m.d.comb += getattr(unit, name).eq(getattr(self, name))

        for source, sink in (
            (walker.list, wiring.flipped(self.list)),
            (scaler.gates, gates.reads[0]),
            (fetcher.requests, wiring.flipped(self.weights.requests)),
            (wiring.flipped(self.weights.words), fetcher.words),
            (feeder.gates, gates.reads[1]),
            (feeder.biased_relu, biased_relu.reads[1]),
            (feeder.columns, backward.columns),
            (forward.drain_ready, fetcher.drain_ready),
            (forward.sums, activator.sums),
            (activator.biased_relu, biased_relu.reads[0]),
            (activator.remembered, biased_relu.writes),
            (activator.fired, wiring.flipped(self.fired)),
            (activator.logits, wiring.flipped(self.logits)),
            (backward.deltas_ready, fetcher.deltas_ready),
            (backward.lent, forward.borrowed),
            (backward.dots, collector.dots),
            (backward.products, updater.products),
            (updater.writes, wiring.flipped(self.weights.writes)),
            (wiring.flipped(self.gates), gates.host),
            (wiring.flipped(self.biased_relu), biased_relu.host),
        ):
            wiring.connect(m, source, sink)

        updates = settle(among(op, Op.OUTER, Op.INTEGRATE, Op.PULL))
        goes_forward = settle(among(op, *USE_FORWARD_ARRAY))
        uses_backward_array = settle(among(op, *USE_DELTAS, Op.PULL) | (config.arrays == 1))

        # Only an update waits for the scaler's latency.
        visits, rows = fetcher.visits, fetcher.fetched
        m.d.comb += [
            scaler.inputs.payload.eq(walker.visits.payload),
            scaler.inputs.valid.eq(walker.visits.valid & updates),
            walker.visits.ready.eq(visits.ready),
            scaler.steps.ready.eq(visits.ready),
            visits.payload.eq(Mux(updates, scaler.steps.payload, walker.visits.payload)),
            visits.valid.eq(
                Mux(updates, scaler.steps.valid, walker.visits.valid & ~op[Op.SCATTER])
            ),
            feeder.start.eq(self.start & among(op, *USE_DELTAS)),
            forward.rows.payload.eq(rows.payload),
            forward.rows.valid.eq(rows.valid & goes_forward),
            backward.rows.payload.eq(rows.payload),
            backward.rows.valid.eq(rows.valid & uses_backward_array),
            self.saturated_weights.eq(updater.saturated),
            self.saturated_activations.eq(activator.saturated),
            self.saturated_deltas.eq(collector.saturated),
            self.saturated_steps.eq(scaler.saturated),
            self.both_arrays_busy.eq(rows.valid & op[Op.BOTH]),
        ]

        # In a SCATTER, each visit but the bias's writes its row.
        visit, scatters = walker.visits.payload, walker.visits.valid & op[Op.SCATTER]
        scattered, table = flow(entry(fmt.WORD)).create(), deltas.reads[0]
        m.d.sync += [
            scattered.valid.eq(scatters & ~visit.place.closes_run),
            scattered.p.address.eq(self.matrix.source + visit.row),
            scattered.p.data.eq(Mux(settle(self.matrix.walk == Walk.LISTED), visit.value, 0)),
        ]
        merge(m, deltas.writes, collector.deltas, scattered, self.output_deltas)
        lent = settle(op[Op.PASS])
        m.d.comb += [
            table.address.eq(Mux(lent, self.deltas.address, feeder.deltas.address)),
            table.enable.eq(lent | feeder.deltas.enable),
            self.deltas.data.eq(table.data),
            feeder.deltas.data.eq(table.data),
        ]

        one_way_done, all_scattered = Signal(), settle.strobe(scatters & visit.place.closes_run)
        finishes = activator.done | collector.done
        complete = ~op[Op.BOTH] | one_way_done | activator.done & collector.done
        with m.If(finishes):
            m.d.sync += one_way_done.eq(~complete)
        m.d.comb += self.done.eq(updater.done | all_scattered | finishes & complete)
        return m

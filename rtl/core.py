"""The training core."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from . import isa
from .config import CoreConfig, Unit
from .control.counters import Counters
from .control.host_port import HostPort
from .control.row_lists import RowLists
from .control.sequencer import Sequencer
from .convolution.unit import ConvolutionUnit
from .isa import Counter, Memory, Op, Verdict
from .matrix.unit import MatrixUnit
from .memories import HOST_PORT, Table, WeightPort
from .outputs.unit import OutputUnit
from .passes import Finish, Tally
from .pipeline import Pipeline, among

#: The counter that each instruction's cycles go to.
PHASES = {
    Counter.FORWARD_CYCLES: (Op.FORWARD, Op.SCATTER),
    Counter.BACKWARD_CYCLES: (Op.BACKWARD,),
    Counter.SIMULTANEOUS_CYCLES: (Op.BOTH,),
    Counter.SOFTMAX_CYCLES: (Op.SOFTMAX, Op.CHECK, Op.DIRECTION),
    Counter.UPDATE_CYCLES: (Op.OUTER,),
    Counter.INTEGRAL_CYCLES: (Op.INTEGRATE,),
    Counter.PULL_CYCLES: (Op.PULL,),
}
_SWEEPS = [op for phase, ops in PHASES.items() if phase != Counter.SOFTMAX_CYCLES for op in ops]
#: After a job, the last saturations are still on their way to their counter for this long at most.
_SETTLING_CYCLES = 12


class Core(wiring.Component):
    """Learns from, or classifies, one sample at a time, as its firmware says.

    - ``features``, then one of ``jobs``: a sample's non-zero inputs in any order, and what to do
      with it. The next sample may load while this one runs.
    - ``outcomes``: one for each job.
    - ``weights``: to the weight memory, which is outside the core.
    - ``host``: every other memory. Accesses wait for ``idle``.
    - ``idle``: no job is running or on offer.
    """

    def __init__(self, config: CoreConfig) -> None:
        self.config = config
        super().__init__(
            {
                "features": In(stream.Signature(isa.Feature)),
                "jobs": In(stream.Signature(isa.Job)),
                "outcomes": Out(stream.Signature(isa.Outcome)),
                "weights": Out(WeightPort(config.lanes)),
                "host": In(HOST_PORT),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        settle = Pipeline(m)
        config = self.config
        m.submodules.lists = lists = RowLists(config)
        m.submodules.sequencer = sequencer = Sequencer(config)
        m.submodules.matrix = matrix = MatrixUnit(config)
        m.submodules.output = output = OutputUnit(config)
        m.submodules.labels = labels = Table(isa.LabelOffsets, config.outputs)
        m.submodules.counters = counters = Counters()
        m.submodules.host = host = HostPort(each for each in Memory if each != Memory.WEIGHTS)

        for source, sink in (
            (wiring.flipped(self.features), lists.features),
            (wiring.flipped(self.jobs), lists.jobs),
            (lists.job, sequencer.job),
            (sequencer.outcomes, wiring.flipped(self.outcomes)),
            (matrix.weights, wiring.flipped(self.weights)),
            (matrix.fired, lists.fired),
            (matrix.logits, output.logits),
            (output.deltas, matrix.output_deltas),
            (output.verdicts, sequencer.verdicts),
            (wiring.flipped(self.host), host.host),
            (host.program, sequencer.program),
            (host.registers, sequencer.registers),
            (host.gates, matrix.gates),
            (host.biased_relu, matrix.biased_relu),
            (host.history, output.history),
            (host.labels, labels.host),
            (host.counters, counters.host),
        ):
            wiring.connect(m, source, sink)

        op, job, offsets = sequencer.op, lists.job, settle(labels.reads[0].data)
        operands, sweep = sequencer.instruction.operands, Signal(isa.Matrix)
        m.d.comb += sweep.eq(operands.matrix)
        # Tied low, the fields that call on a missing unit take its logic out with them.
        if Unit.CONVOLUTION not in config.units:
            m.d.comb += sweep.walk[-1].eq(0)
        if Unit.DISTILLATION not in config.units:
            m.d.comb += lists.jobs.p.taught.eq(0)

        for unit in (matrix, output):
            m.d.comb += [
                unit.op.eq(op),
                unit.job.eq(job.payload),
                unit.offsets.eq(offsets),
                unit.key.eq(sequencer.key),
                unit.length.eq(lists.length),
            ]
        directs = op[Op.DIRECTION]
        m.d.comb += [
            labels.reads[0].address.eq(job.p.label),
            lists.matrix.eq(sweep),
            lists.below.eq(sweep.layer),
            lists.target.eq(sweep.target),
            lists.restart.eq(sequencer.start & among(op, Op.FORWARD, Op.BOTH)),
            lists.read.address.eq(Mux(directs, output.sample.address, matrix.list.address)),
            lists.read.enable.eq(matrix.list.enable),
            matrix.list.data.eq(lists.read.data),
            matrix.start.eq(
                settle.strobe(sequencer.starting & sequencer.instruction.op.matches(*_SWEEPS))
            ),
            matrix.matrix.eq(sweep),
            matrix.log_error.eq(output.log_error),
            output.start.eq(sequencer.start),
            output.operands.eq(operands),
            output.sample.data.eq(lists.read.data),
            sequencer.prediction.eq(output.prediction),
        ]
        m.d.sync += sequencer.done.eq(matrix.done | output.done)

        settling = Signal(_SETTLING_CYCLES)
        m.d.sync += settling.eq(Mux(job.valid, -1, settling >> 1))
        quiet = ~settling[0] & ~job.valid & ~self.jobs.valid
        m.d.comb += [host.allowed.eq(quiet), self.idle.eq(quiet & ~host.busy)]

        verdicts = output.verdicts
        increments: dict[Counter, Value] = {
            Counter.MISSES: verdicts.valid & (verdicts.payload == Verdict.MISS),
            Counter.HITS: verdicts.valid & (verdicts.payload == Verdict.HIT),
            Counter.SETTLED: verdicts.valid & (verdicts.payload == Verdict.SETTLED),
            Counter.SATURATED_WEIGHTS: matrix.saturated_weights,
            Counter.SATURATED_ACTIVATIONS: matrix.saturated_activations,
            Counter.SATURATED_DELTAS: matrix.saturated_deltas,
            Counter.SATURATED_STEPS: matrix.saturated_steps,
            # Waiting for a sample, or for room for an outcome, is the link's time, not the core's.
            Counter.CYCLES: job.valid & ~(self.outcomes.valid & ~self.outcomes.ready),
            Counter.BOTH_ARRAYS_BUSY: matrix.both_arrays_busy,
        }
        increments |= {phase: sequencer.running & among(op, *ops) for phase, ops in PHASES.items()}
        if Unit.CONVOLUTION in config.units:
            m.submodules.convolution = convolution = ConvolutionUnit(config)
            self._share(m, convolution, matrix, lists, sequencer)
            m.d.comb += convolution.log_error.eq(output.log_error)
            m.d.sync += sequencer.done.eq(matrix.done | output.done | convolution.done)
            for counter, more in _increments(m, convolution, sequencer).items():
                increments[counter] = increments[counter] | more
        m.d.comb += [counters.increments[each].eq(increments[each]) for each in Counter]
        return m

    def _share(
        self,
        m: Module,
        convolution: ConvolutionUnit,
        matrix: MatrixUnit,
        lists: RowLists,
        sequencer: Sequencer,
    ) -> None:
        """During a pass, the convolution unit takes the matrix unit's place at what they share."""
        settle, port, ours = Pipeline(m), self.weights, convolution.weights
        passes = settle(sequencer.op[Op.PASS])
        wiring.connect(m, convolution.table, matrix.deltas)
        m.d.comb += [
            convolution.start.eq(sequencer.start),
            convolution.op.eq(sequencer.op),
            convolution.operands.eq(sequencer.instruction.operands),
            convolution.key.eq(sequencer.key),
            ours.requests.ready.eq(port.requests.ready),
            ours.words.payload.eq(port.words.payload),
            ours.words.valid.eq(port.words.valid & passes),
            matrix.weights.words.valid.eq(port.words.valid & ~passes),
        ]
        with m.If(convolution.restarts_list):
            m.d.comb += lists.restart.eq(1)
        for sink, theirs, source in (
            (port.requests, matrix.weights.requests, ours.requests),
            (port.writes, matrix.weights.writes, ours.writes),
            (lists.fired, matrix.fired, convolution.fired),
        ):
            m.d.comb += sink.valid.eq(theirs.valid | source.valid)
            with m.If(passes):
                m.d.comb += sink.payload.eq(source.payload)
        with m.If(sequencer.op[Op.PASS]):
            m.d.comb += [
                lists.below.eq(convolution.run.layer),
                lists.target.eq(convolution.run.first),
            ]


def _increments(m: Module, unit: ConvolutionUnit, sequencer: Sequencer) -> dict[Counter, Value]:
    """What the convolution unit adds to the counters. It never counts when the others do."""
    settle, run = Pipeline(m), unit.run
    busy = sequencer.running & among(sequencer.op, Op.PREPARE, Op.PASS)
    forward = settle(sequencer.instruction.verdicts.all())
    backward, integrates = settle(run.tally == Tally.DELTAS), settle(run.finish == Finish.INTEGRATE)
    return {
        Counter.SATURATED_WEIGHTS: unit.saturated_weights,
        Counter.SATURATED_ACTIVATIONS: unit.saturated_activations,
        Counter.SATURATED_DELTAS: unit.saturated_deltas,
        Counter.SATURATED_STEPS: unit.saturated_steps,
        Counter.FORWARD_CYCLES: busy & forward,
        Counter.BACKWARD_CYCLES: busy & ~forward & backward,
        Counter.UPDATE_CYCLES: busy & ~forward & ~backward & ~integrates,
        Counter.INTEGRAL_CYCLES: busy & ~forward & integrates,
    }

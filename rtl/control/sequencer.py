"""Steps through the program for each job."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from unfading.rtl import isa
from unfading.rtl.config import CoreConfig
from unfading.rtl.formats import KEY_INCREMENT
from unfading.rtl.isa import Instruction, Op, Register, Verdict
from unfading.rtl.memories import WINDOW
from unfading.rtl.pipeline import DECODED, Pipeline, flow


class Sequencer(wiring.Component):
    """Runs from the job's entry to a ``STOP``, offers the outcome, and then accepts the job.

    ``instruction`` stands from the cycle before ``start`` until ``done``, and ``op`` from
    ``start``. Running one costs two cycles beyond its own; passing over one costs two in all.
    """

    job: In(stream.Signature(isa.Job))
    instruction: Out(Instruction)
    op: Out(DECODED)
    #: High in the cycle before ``start``.
    starting: Out(1)
    start: Out(1)
    running: Out(1)
    done: In(1)
    verdicts: In(flow(Verdict))
    prediction: In(isa.OUTPUT_BITS)
    outcomes: Out(stream.Signature(isa.Outcome))
    key: Out(32)
    program: In(WINDOW)
    registers: In(WINDOW)

    def __init__(self, config: CoreConfig) -> None:
        self._instructions, self._ops = config.instructions, config.ops
        super().__init__()

    def elaborate(self, platform: object) -> Module:
        m = Module()
        instruction, stop = self.instruction, self.instruction.operands.stop
        verdict, countdown = self.outcomes.p.verdict, Signal.like(stop.period)
        settle = Pipeline(m)
        due, soft = settle(countdown == 0), settle(self.job.p.taught != 0)
        applies = (
            instruction.verdicts.bit_select(verdict, 1)
            & (due | ~instruction.periodic)
            & (soft | ~instruction.distilling)
        )
        m.d.comb += [self.op[op].eq(settle(instruction.op == op)) for op in self._ops]
        address, advance = Signal(range(self._instructions)), Signal()
        upcoming = self._program_memory(m, address, advance)

        # The program memory is spread over the chip, so its enable comes straight from registers.
        fetching = Signal()
        m.d.comb += advance.eq(fetching | self.done)
        m.d.sync += fetching.eq(0)
        with m.If(advance):
            m.d.sync += address.eq(address + 1)
        with m.If(advance | self.program.selected):
            m.d.sync += instruction.eq(upcoming)
        with m.If(self.verdicts.valid):
            m.d.sync += verdict.eq(self.verdicts.payload)
        m.d.sync += self.start.eq(self.starting)
        m.d.comb += self.outcomes.p.prediction.eq(self.prediction)

        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [address.eq(self.job.p.entry), verdict.eq(Verdict.MISS)]
                with m.If(self.job.valid):
                    m.d.sync += fetching.eq(1)
                    m.next = "ADDRESS"
            with m.State("ADDRESS"):
                m.d.sync += fetching.eq(1)
                m.next = "FETCH"
            with m.State("FETCH"):
                m.next = "DECODE"
            with m.State("DECODE"):
                with m.If(instruction.op == Op.STOP):
                    m.next = "STOP"
                if Op.JUMP in self._ops:
                    with m.Elif(instruction.op == Op.JUMP):
                        m.next = "JUMP"
                with m.Elif(applies):
                    m.d.comb += self.starting.eq(1)
                    m.next = "RUN"
                with m.Else():
                    m.d.sync += fetching.eq(1)
                    m.next = "FETCH"
            if Op.JUMP in self._ops:
                with m.State("JUMP"):
                    m.d.sync += [address.eq(instruction.operands.destination), fetching.eq(1)]
                    m.next = "ADDRESS"
            with m.State("RUN"):
                m.d.comb += self.running.eq(1)
                with m.If(self.done):
                    m.next = "DECODE"
            with m.State("STOP"):
                with m.If(stop.trained):
                    m.d.sync += [
                        self.key.eq(self.key + KEY_INCREMENT),
                        countdown.eq(Mux(due, stop.period, countdown) - 1),
                    ]
                m.next = "REPORT"
            with m.State("REPORT"):
                m.d.comb += [self.outcomes.valid.eq(1), self.job.ready.eq(self.outcomes.ready)]
                with m.If(self.outcomes.ready):
                    m.next = "IDLE"

        host = self.registers
        for index, register in (Register.KEY, self.key), (Register.COUNTDOWN, countdown):
            with m.If(host.address[0] == index):
                m.d.sync += host.entry.eq(register)
                with m.If(host.write):
                    m.d.sync += register.eq(host.data)
        return m

    def _program_memory(self, m: Module, address: Signal, enable: Signal) -> Signal:
        """An instruction wide, and written by the host an entry at a time."""
        longest = Instruction.as_shape().size
        if Op.PASS not in self._ops:
            longest += isa.Matrix.as_shape().size - isa.Operands.as_shape().size
        entries = -(-longest // isa.ENTRY_BITS)
        shape = data.ArrayLayout(isa.ENTRY_BITS, entries)
        m.submodules.program = program = memory.Memory(
            shape=shape, depth=self._instructions, init=[]
        )
        read, write, host = program.read_port(), program.write_port(granularity=1), self.program
        entry_bits = exact_log2(isa.INSTRUCTION_ENTRIES)
        entry, slot = host.address[:entry_bits], host.address[entry_bits:]
        m.d.comb += [
            read.addr.eq(Mux(host.selected, slot, address)),
            read.en.eq(host.selected | enable),
            # By way of the instruction register, as block RAM's output is too slow to choose from.
            host.entry.eq(self.instruction.as_value().word_select(entry, isa.ENTRY_BITS)),
            write.addr.eq(slot),
            write.data.eq(host.data.replicate(entries)),
            write.en.eq(host.write << entry),
        ]
        return read.data

"""The core, driven by a stream of commands."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.core import Core
from unfading.rtl.isa import Memory, Outcome
from unfading.rtl.pipeline import Pipeline, queued
from unfading.soc.commands import Command, Opcode, Stored, size_of
from unfading.soc.config import SystemConfig
from unfading.soc.samples.decoder import SampleDecoder
from unfading.soc.samples.permuter import Permuter
from unfading.soc.samples.store import SampleStore
from unfading.soc.sdram.controller import BUS
from unfading.soc.weights.memory import WeightMemory

from .transfer import Transfer


class Controller(wiring.Component):
    """Carries out ``commands`` in order. A read or a write waits for the samples before it.

    ``idle`` is high when nothing can happen until another command byte comes. With an SDRAM there
    are two ports ``sdram``: the weights', and then the sample store's.
    """

    def __init__(self, config: SystemConfig) -> None:
        self._config, self._has_store = config, config.sdram is not None
        super().__init__(
            {
                "commands": In(stream.Signature(8)),
                "replies": Out(stream.Signature(8)),
                "idle": Out(1),
                **({"sdram": Out(BUS).array(2)} if config.sdram else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        settle = Pipeline(m)
        config, lanes = self._config, self._config.core.lanes
        m.submodules.core = core = Core(config.core)
        m.submodules.decoder = decoder = SampleDecoder()
        m.submodules.transfer = transfer = Transfer(lanes)
        m.submodules.weights = weights = WeightMemory(
            lanes, config.block_ram_words, sdram=self._has_store
        )
        wiring.connect(m, core.weights, weights.port)

        # The link's buffer may lie far away, so it must not wait on what a byte is taken for.
        commands = queued(m, self.commands)
        outcome, outcome_bytes = Signal(8 * size_of(Outcome)), Signal(range(size_of(Outcome) + 1))
        reporting = outcome_bytes != 0
        m.d.comb += [
            core.outcomes.ready.eq(~reporting),
            self.replies.valid.eq(reporting | transfer.replies.valid),
            self.replies.payload.eq(Mux(reporting, outcome, transfer.replies.payload)),
            transfer.replies.ready.eq(self.replies.ready),
        ]
        with m.If(core.outcomes.valid & core.outcomes.ready):
            m.d.sync += [outcome.eq(core.outcomes.payload), outcome_bytes.eq(size_of(Outcome))]
        with m.Elif(reporting & self.replies.ready):
            m.d.sync += [outcome.eq(outcome >> 8), outcome_bytes.eq(outcome_bytes - 1)]

        command, command_bytes = Signal(Command), Signal(range(size_of(Command)))
        drained = settle(core.idle & ~reporting & ~weights.busy)
        handlers: dict[str, tuple[wiring.Component, stream.Interface]] = {
            "RUN": (decoder, decoder.bytes),
            "TRANSFER": (transfer, transfer.bytes),
        }
        memories: dict[int, wiring.PureInterface] = {Memory.WEIGHTS: weights.host}
        samples = decoder.samples
        if self._has_store:
            m.submodules.store = store = SampleStore()
            m.submodules.permuter = permuter = Permuter(config.core.inputs)
            for client, port in zip((weights.sdram, store.sdram), self.sdram, strict=True):
                wiring.connect(m, client, wiring.flipped(port))
            wiring.connect(m, decoder.samples, permuter.input)
            handlers["RECALL"] = (decoder, store.tickets)
            memories |= {Stored.SAMPLES: store.host, Stored.PERMUTATION: permuter.host}
            samples = permuter.output
        wiring.connect(m, samples.features, core.features)
        wiring.connect(m, samples.jobs, core.jobs)

        with m.FSM() as fsm:
            with m.State("COMMAND"):
                m.d.comb += commands.ready.eq(1)
                with m.If(commands.valid):
                    m.d.sync += [
                        command.eq(Cat(command.as_value()[8:], commands.payload)),
                        command_bytes.eq(command_bytes + 1),
                    ]
                    with m.If(command_bytes == size_of(Command) - 1):
                        m.d.sync += command_bytes.eq(0)
                        m.next = "DISPATCH"
            with m.State("DISPATCH"):
                with m.If(command.opcode.matches(Opcode.RUN_BYTES, Opcode.RUN_WORDS)):
                    m.next = "RUN"
                    if self._has_store:
                        with m.If(command.memory == Stored.SAMPLES):
                            m.next = "RECALL"
                with m.Elif(drained):
                    m.next = "TRANSFER"
            for state, (handler, operands) in handlers.items():
                with m.State(state):
                    m.d.comb += [
                        handler.command.valid.eq(1),
                        operands.valid.eq(commands.valid),
                        commands.ready.eq(operands.ready),
                    ]
                    with m.If(handler.command.ready):
                        m.next = "COMMAND"
        for handler, operands in handlers.values():
            m.d.comb += [handler.command.p.eq(command), operands.payload.eq(commands.payload)]
        if self._has_store:
            recalling = settle.strobe(fsm.ongoing("RECALL"))
            m.d.comb += [store.running.eq(recalling), permuter.enabled.eq(recalling)]
            with m.If(recalling):
                wiring.connect(m, store.samples, decoder.bytes)

        accesses, entries = transfer.memories.accesses, transfer.memories.entries
        choices = [(port, command.memory == memory) for memory, port in memories.items()]
        for port, chosen in *choices, (core.host, ~command.memory.matches(*memories)):
            m.d.comb += [
                port.accesses.payload.eq(accesses.payload),
                port.entries.ready.eq(entries.ready),
            ]
            with m.If(settle(chosen)):
                m.d.comb += [
                    port.accesses.valid.eq(accesses.valid),
                    accesses.ready.eq(port.accesses.ready),
                    entries.valid.eq(port.entries.valid),
                    entries.payload.eq(port.entries.payload),
                ]

        starved = commands.ready & ~commands.valid & ~self.commands.valid & ~samples.features.valid
        m.d.comb += self.idle.eq(starved & core.idle & ~reporting)
        return m

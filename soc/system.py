"""The whole SoC: the link, the controller with its core and memories, and the SDRAM."""

from amaranth import DomainRenamer, Module, ResetInserter, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from unfading.rtl.config import CoreConfig
from unfading.rtl.pipeline import queued

from .config import SystemConfig
from .control.controller import Controller
from .identity import Identity
from .link.endpoint import Link
from .link.uart import Uart
from .sdram.controller import SdramController
from .sdram.pads import PINS


class System(wiring.Component):
    """The SoC behind its UART. Given only a core's configuration, it is all on chip.

    - ``rx``, ``tx``: the line's bytes.
    - ``sdram``, where there is one: to its ``Pads``.
    - ``idle``: nothing would come of more clocks until a byte arrives.

    A host that connects finds the core stopped and its counters and registers at zero, whatever the
    last one left half done. The memories keep their contents.

    The controller and its core run in ``core_domain``, which has the clock of ``sync`` and needs no
    reset. On a large FPGA, a second reset would take too long to reach them.
    """

    def __init__(self, config: SystemConfig | CoreConfig, core_domain: str = "sync") -> None:
        self._core_domain = core_domain
        self.config = config if isinstance(config, SystemConfig) else SystemConfig(config)
        super().__init__(
            {
                "rx": In(stream.Signature(8)),
                "tx": Out(stream.Signature(8)),
                "idle": Out(1),
                **({"sdram": Out(PINS)} if self.config.sdram else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, chip = self.config, self.config.sdram
        m.submodules.link = link = Link(
            Identity.of(config).to_bytes(),
            command_buffer=config.link_buffer,
            reply_buffer=config.link_buffer,
        )
        stopped = Signal(init=1)
        m.d.sync += stopped.eq(link.restarting)
        controller = DomainRenamer(self._core_domain)(ResetInserter(stopped)(Controller(config)))
        m.submodules.controller = controller
        if chip:
            # A reset would break the chip's rules and lose what it holds.
            m.submodules.sdram = sdram = SdramController(chip, config.clock_hz, clients=2)
            for port, client in zip(controller.sdram, sdram.clients, strict=True):
                wiring.connect(m, port, client)
            wiring.connect(m, sdram.pins, wiring.flipped(self.sdram))
            m.d.comb += sdram.abandon.eq(link.restart)

        wiring.connect(m, wiring.flipped(self.rx), link.rx)
        wiring.connect(m, link.tx, wiring.flipped(self.tx))
        wiring.connect(m, link.commands, controller.commands)
        wiring.connect(m, controller.replies, link.replies)
        m.d.comb += self.idle.eq(link.idle & controller.idle)
        return m


class SerialSystem(wiring.Component):
    """The SoC with its UART, whose line is ``rx_pin`` and ``tx_pin``."""

    def __init__(self, config: SystemConfig, core_domain: str = "sync") -> None:
        self.config, self._core_domain = config, core_domain
        super().__init__(
            {
                "rx_pin": In(1, init=1),
                "tx_pin": Out(1, init=1),
                "idle": Out(1),
                **({"sdram": Out(PINS)} if config.sdram else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.system = system = System(self.config, self._core_domain)
        m.submodules.uart = uart = Uart(self.config.clock_hz, self.config.baud)
        wiring.connect(m, uart.rx, system.rx)
        wiring.connect(m, sending := queued(m, system.tx), uart.tx)
        if self.config.sdram:
            wiring.connect(m, system.sdram, wiring.flipped(self.sdram))
        m.d.comb += [
            uart.rx_pin.eq(self.rx_pin),
            self.tx_pin.eq(uart.tx_pin),
            self.idle.eq(system.idle & uart.idle & ~sending.valid),
        ]
        return m

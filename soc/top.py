"""The SoC on a board's pins."""

from amaranth import ClockDomain, Elaboratable, Module, Signal
from amaranth.build import Platform
from amaranth.lib import io, wiring

from unfading.rtl.errors import UnfadingError

from .boards import Board
from .clocks import Clocks
from .sdram.pads import Pads
from .system import SerialSystem


class Top(Elaboratable):
    """From LED 0 up, as far as the board has them: a heartbeat, busy, receiving and sending."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def elaborate(self, platform: Platform) -> Module:
        m = Module()
        config = self._board.config
        m.submodules.clocks = clocks = Clocks(config.clock_mhz)
        m.domains += [clocks.sync, clocks.sdram]
        m.domains.core = core = ClockDomain(reset_less=True)
        m.d.comb += core.clk.eq(clocks.sync.clk)
        m.submodules.soc = soc = SerialSystem(config, core.name)

        uart = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer("i", uart.rx)
        m.submodules.tx = tx = io.Buffer("o", uart.tx)
        m.d.comb += [soc.rx_pin.eq(rx.i), tx.o.eq(soc.tx_pin)]

        if config.sdram:
            if platform.family != "ecp5":
                raise UnfadingError("Only an ECP5 can clock the SDRAM. Leave it out of the board.")
            sdram = platform.request("sdram", dir="-")
            m.submodules.pads = pads = Pads(sdram)
            wiring.connect(m, soc.sdram, pads.pins)
            # Through an I/O cell, the clock takes as long to get out as the other pins do.
            m.submodules.sdram_clock = clock = io.DDRBuffer("o", sdram.clk, o_domain="sdram")
            m.d.comb += [clock.o[0].eq(1), clock.o[1].eq(0)]

        heartbeat, busy = Signal(range(int(config.clock_hz))), Signal()
        m.d.sync += [heartbeat.eq(heartbeat + 1), busy.eq(~soc.idle)]
        outputs = [
            (platform.request("led", number, dir="-"), value)
            for number, value in enumerate((heartbeat[-1], busy, ~rx.i, ~soc.tx_pin))
            if ("led", number) in platform.resources
        ]
        for port, value in outputs:
            m.submodules += (buffer := io.Buffer("o", port))
            m.d.comb += buffer.o.eq(value)

        held, pulled = self._board.held_high, self._board.pulled_up
        resources = {name: platform.request(name, dir="-") for name in dict(held + pulled)}
        for name, pin in held + pulled:
            m.submodules += (buffer := io.Buffer("o", getattr(resources[name], pin)))
            m.d.comb += [buffer.o.eq(1), buffer.oe.eq((name, pin) in held)]
        return m

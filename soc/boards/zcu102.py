"""AMD's ZCU102, the board of Park and Suh's accelerator. Only its programmable logic is used."""

from amaranth.build import Attrs, Clock, DiffPairs, Pins, Resource, Subsignal
from amaranth.vendor import XilinxPlatform

from unfading.rtl.config import CoreConfig

from ..config import SystemConfig
from .board import Board

_3V3 = Attrs(IOSTANDARD="LVCMOS33")


class ZCU102Platform(XilinxPlatform):
    """Only the pins that the SoC uses: a 125 MHz clock, a UART and four LEDs."""

    device = "xczu9eg"
    package = "ffvb1156"
    speed = "2-e"
    default_clk = "clk125"
    resources = (
        Resource(
            "clk125", 0, DiffPairs("G21", "F21", dir="i"), Clock(125e6), Attrs(IOSTANDARD="LVDS_25")
        ),
        Resource(
            "uart",
            0,
            Subsignal("rx", Pins("E13", dir="i")),
            Subsignal("tx", Pins("F13", dir="o")),
            _3V3,
        ),
        *(
            Resource("led", number, Pins(pin, dir="o"), _3V3)
            for number, pin in enumerate(("AG14", "AF13", "AE13", "AJ14"))
        ),
    )
    connectors = ()


ZCU102 = Board(
    SystemConfig(
        CoreConfig(
            lanes=34, arrays=1, weight_words=48 * 1024, inputs=4096, neurons=2048, instructions=1024
        ),
        name="zcu102",
        clock_mhz=100,
        # The most that its CP2108 can do.
        baud=2_000_000,
    ),
    ZCU102Platform,
    programmer="zcu102",
    usb=(0x10C4, 0xEA71),
    usb_port=-2,
    has_flash=False,
    jtag_usb=(0x0403, 0x6014),
)

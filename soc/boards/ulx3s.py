"""The Radiona ULX3S: an ECP5 with 32 MB of SDRAM and an FT231X."""

from unfading.rtl.config import CoreConfig, Unit

from ..config import SystemConfig
from ..sdram.chip import Chip
from .board import Board, from_amaranth_boards

#: A quarter of the SDRAM. The rest is the sample store.
_WEIGHT_SLOTS = 1 << 22
#: A row of 98 columns takes three beats.
_LANES = 33
_FT231X = (0x0403, 0x6015)
#: The board's manual gives this for the TinyFPGA bootloader, and the DFU one's README for that.
_USER_IMAGE = 0x200000
#: Left low, it lets the ESP32 reset the FPGA.
_ESP32_BOOT = (("esp32", "gpio0"),)
#: From revision 3.1 on, this is the pin that goes to GPIO 0.
_ESP32_ENABLE = (("esp32", "en"),)

ULX3S_85F = Board(
    SystemConfig(
        CoreConfig(
            lanes=_LANES,
            weight_words=_WEIGHT_SLOTS // _LANES,
            inputs=4096,
            neurons=2048,
            instructions=1024,
            # With 16, and four picks, nextpnr does not finish routing it.
            vector_lanes=8,
        ),
        name="ulx3s-85f",
        sdram=Chip(),
        on_chip_words=4096,
    ),
    from_amaranth_boards("ulx3s", "ULX3S_85F_Platform"),
    programmer="ulx3s",
    usb=_FT231X,
    user_image=_USER_IMAGE,
    held_high=_ESP32_BOOT,
    pulled_up=_ESP32_ENABLE,
)

ULX3S_12F = Board(
    SystemConfig(
        CoreConfig(
            lanes=2,
            weight_words=_WEIGHT_SLOTS // 2,
            neurons=1023,
            histories=512,
            biased_relus=4096,
            instructions=32,
            units=Unit.CONSOLIDATION,
        ),
        name="ulx3s-12f",
        link_buffer=2048,
        sdram=Chip(),
        on_chip_words=512,
    ),
    from_amaranth_boards("ulx3s", "ULX3S_12F_Platform"),
    programmer="ulx3s",
    usb=_FT231X,
    user_image=_USER_IMAGE,
    held_high=_ESP32_BOOT,
    pulled_up=_ESP32_ENABLE,
    # nextpnr offers all of the 25F, whose die this part shares.
    limits={"luts": 12_000, "flip_flops": 12_000, "multipliers": 28, "block_rams": 32},
)

"""What a SoC has around its core."""

from dataclasses import dataclass, field, replace

from unfading.rtl.config import CoreConfig
from unfading.rtl.errors import UnfadingError

from .link.endpoint import BUFFER_SIZES
from .link.uart import MIN_CYCLES_A_BIT
from .sdram.chip import Chip


@dataclass(frozen=True)
class SystemConfig:
    """All that a SoC is generated from. It refuses a clock or a size that cannot work."""

    core: CoreConfig = field(default_factory=CoreConfig)
    #: The board's name, as the device tells it to a host.
    name: str = ""
    clock_mhz: float = 75
    baud: int = 3_000_000
    #: The bytes of each of the link's two buffers.
    link_buffer: int = 8192
    #: With SDRAM, only the first ``on_chip_words`` of the weights are in block RAM. What the others
    #: leave of it is the sample store.
    sdram: Chip | None = None
    on_chip_words: int = 1024

    def __post_init__(self) -> None:
        if not self.baud * MIN_CYCLES_A_BIT <= self.clock_hz <= 1e9:
            slowest = self.baud * MIN_CYCLES_A_BIT / 1e6
            raise UnfadingError(
                f"clock_mhz must be from {slowest:g} to 1000, not {self.clock_mhz}."
            )
        if self.link_buffer not in BUFFER_SIZES:
            raise UnfadingError(f"link_buffer must be one of {BUFFER_SIZES}.")
        if not self.sdram:
            return
        if self.clock_mhz * self.sdram.t_ck > 1000:
            raise UnfadingError(
                f"The SDRAM cannot run at {self.clock_mhz:g} MHz. "
                f"Set clock_mhz to {1000 / self.sdram.t_ck:g} or less."
            )
        if not 1 <= self.on_chip_words <= self.core.weight_words:
            raise UnfadingError(
                f"on_chip_words must be from 1 to weight_words ({self.core.weight_words:,}), "
                f"not {self.on_chip_words:,}."
            )
        if self.store.start > self.store.stop:
            raise UnfadingError(
                f"The SDRAM cannot hold {self.core.weight_words:,} words of this width. "
                f"Set weight_words to {self.store.stop // self.core.lanes:,} or less."
            )
        object.__setattr__(self, "core", replace(self.core, fast_words=self.on_chip_words))

    @property
    def clock_hz(self) -> float:
        """Of the one clock that the core, the link and the SDRAM share."""
        return self.clock_mhz * 1e6

    @property
    def block_ram_words(self) -> int:
        """The weight words that are on chip: all of them, where there is no SDRAM."""
        return self.on_chip_words if self.sdram else self.core.weight_words

    @property
    def store(self) -> range:
        """The SDRAM's entries that may hold samples."""
        if not self.sdram:
            return range(0)
        return range(self.core.weight_words * self.core.lanes, self.sdram.entries)

"""How a device describes itself when a host connects."""

import zlib
from dataclasses import asdict, dataclass, fields
from enum import Enum
from functools import cache
from importlib.metadata import version
from typing import Self

from amaranth.lib import data

from unfading.rtl import isa, passes
from unfading.rtl.config import LIMITS, CoreConfig, Unit
from unfading.rtl.errors import UnfadingError

from . import commands
from .config import SystemConfig
from .frames import MAX_IDENTITY

_VERSION_SIZE = 4
_LIMITS = LIMITS | {"units": Unit.ALL}
_SIZES = data.StructLayout(
    {each.name: range(_LIMITS[each.name] + 1) for each in fields(CoreConfig)}
    | dict.fromkeys(("on_chip_words", "store_start", "store_stop"), 25)
)
_NAME_START = _VERSION_SIZE + commands.size_of(_SIZES)
MAX_NAME = MAX_IDENTITY - _NAME_START


@dataclass(frozen=True)
class Identity:
    """On the line: a checksum of the version and the formats, then the sizes, then the name."""

    core: CoreConfig
    #: The board, or nothing for a SoC that was made for none.
    name: str
    on_chip_words: int
    store: range

    @classmethod
    def of(cls, config: SystemConfig) -> Self:
        """What a SoC that is generated from ``config`` says of itself."""
        return cls(config.core, config.name, config.block_ram_words, config.store)

    def to_bytes(self) -> bytes:
        """The constant that the link answers a new session with. A name too long is an error."""
        if len(name := self.name.encode()) > MAX_NAME:
            raise UnfadingError(f"Shorten the board's name '{self.name}' to {MAX_NAME} bytes.")
        sizes = asdict(self.core) | {
            "on_chip_words": self.on_chip_words,
            "store_start": self.store.start,
            "store_stop": self.store.stop,
        }
        return _version() + commands.to_bytes(_SIZES, **sizes) + name

    @classmethod
    def from_bytes(cls, identity: bytes) -> Self:
        """Refuses a device whose version or formats are not this host's."""
        if not identity.startswith(_version()):
            raise UnfadingError(
                "The device's bitstream comes from another version of Unfading. "
                "Replace it with `unfading flash --board BOARD`, or restart the emulator."
            )
        sizes = _SIZES.from_bits(int.from_bytes(identity[_VERSION_SIZE:_NAME_START], "little"))
        core = CoreConfig(**{each.name: sizes[each.name] for each in fields(CoreConfig)})
        name = identity[_NAME_START:].decode(errors="replace")
        return cls(core, name, sizes.on_chip_words, range(sizes.store_start, sizes.store_stop))


@cache
def _version() -> bytes:
    """Changes with each release, and between releases with any layout or code of the interface."""
    modules = isa, passes, commands
    formats = [_spelled_out(each) for module in modules for each in vars(module).values()]
    text = repr([version("unfading"), _SIZES, sorted(filter(None, formats))])
    return zlib.crc32(text.encode()).to_bytes(_VERSION_SIZE, "little")


def _spelled_out(definition: object) -> str:
    if isinstance(definition, type) and issubclass(definition, Enum):
        return repr([(name, each.value) for name, each in definition.__members__.items()])
    if isinstance(definition, type) and issubclass(definition, data.View):
        layout = data.Layout.cast(definition)
        return repr([(name, field.offset, field.width) for name, field in layout])
    return ""

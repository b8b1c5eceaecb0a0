"""Places a network on a device or, where it does not fit, says what would."""

from bisect import bisect_left
from dataclasses import replace

from unfading.firmware.memory_map import MemoryMap
from unfading.firmware.network import Needs, Network
from unfading.rtl.config import CoreConfig
from unfading.rtl.errors import UnfadingError


def place(network: Network, needs: Needs, config: CoreConfig, *, imported: bool) -> MemoryMap:
    """Its memory map on such a core. If there is none, the error says what would fit.

    The widths of an ``imported`` network are not the user's to set.
    """
    try:
        return MemoryMap(network, needs, config)
    except UnfadingError as error:
        if not (options := _options(network, needs, config, imported)):
            raise
        raise UnfadingError(f"{error} What would fit: {'; '.join(options)}.") from None


def widest(network: Network, needs: Needs, config: CoreConfig) -> Network | None:
    """The largest that fits of those whose hidden layers are narrower in proportion."""
    most = max(network.hidden, default=0)

    def scaled(width: int) -> Network:
        hidden = tuple(max(1, each * width // most) for each in network.hidden)
        return replace(network, hidden=hidden)

    widths = range(1, min(most, config.neurons) + 1)
    width = bisect_left(widths, True, key=lambda width: not _fits(scaled(width), needs, config))
    return scaled(width) if width else None


def _options(network: Network, needs: Needs, config: CoreConfig, imported: bool) -> list[str]:
    from unfading.soc.boards import BOARDS

    options = []
    if not imported and (narrower := widest(network, needs, config)):
        options.append(f"--hidden {','.join(map(str, narrower.hidden))}")
    for methods, lighter in (
        ("si", replace(needs, integrals=False)),
        ("ewc or si", replace(needs, integrals=False, penalties=False)),
        ("distill", replace(needs, soft_targets=False)),
        ("sb or ah", replace(needs, histories=False, biased_relus=False)),
    ):
        if _fits(network, lighter, config):
            options.append(f"the same network with a method that has no {methods}")
            break
    boards = [name for name, board in BOARDS.items() if _fits(network, needs, board.config.core)]
    if boards:
        options.append(f"the same on {' or '.join(boards)}")
    return options


def _fits(network: Network, needs: Needs, config: CoreConfig) -> bool:
    try:
        MemoryMap(network, needs, config)
    except UnfadingError:
        return False
    return True

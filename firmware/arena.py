"""Gives addresses to the maps that last only for a job, so that they take turns in the memory."""

from collections.abc import Container, Iterable

from unfading.rtl.config import CoreConfig

from .passes import Map, Pass


class Arena:
    """Places each map of ``passes``, other than the ``lasting`` ones, from vector 0 on.

    The largest go first, each into the lowest gap that is free from its first use to its last.
    """

    def __init__(self, passes: Iterable[Pass], lasting: Container[Map], config: CoreConfig) -> None:
        lives: dict[Map, range] = {}
        for time, each in enumerate(passes):
            for used in each.maps:
                if used not in lasting:
                    lives[used] = range(lives[used].start if used in lives else time, time + 1)

        rooms: dict[Map, range] = {}
        for used in sorted(lives, key=lambda used: -used.vectors(config)):
            start, size = 0, used.vectors(config)
            taken = [room for other, room in rooms.items() if _meet(lives[other], lives[used])]
            for room in sorted(taken, key=lambda room: room.start):
                if _meet(room, range(start, start + size)):
                    start = room.stop
            rooms[used] = range(start, start + size)

        self.addresses = {used: room.start for used, room in rooms.items()}
        #: The words that it takes.
        self.words = -(-max(room.stop for room in rooms.values()) // config.vectors_a_word)


def _meet(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop

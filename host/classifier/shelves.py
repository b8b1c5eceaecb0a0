"""Where a learner's snapshots are kept: in a folder, or only in memory."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from pathlib import Path

from unfading.rtl.errors import UnfadingError

from ..saved import folders
from ..saved.folders import CHECKPOINT, LEARNER, PREVIOUS
from ..saved.snapshots import Snapshot


class FolderShelf:
    """Snapshots are files, by the names in ``folders``."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def taken(self) -> Iterator[None]:
        """Keep others out."""
        folder = self._folder
        with folders.locked(folder):
            if (folder / folders.CONFIG).exists() or (folder / folders.RESULT).exists():
                raise UnfadingError(f"{folder} holds a benchmark's run. Choose another folder.")
            yield

    def has(self, name: str) -> bool:
        """Whether there is such a snapshot."""
        return (self._folder / name).exists()

    def read(self, name: str) -> Snapshot:
        """One that it has."""
        return Snapshot.read(self._folder / name)

    def write(self, name: str, snapshot: Snapshot) -> None:
        """Whole or not at all."""
        snapshot.write(self._folder / name)

    def drop(self, name: str) -> None:
        """If it is there."""
        (self._folder / name).unlink(missing_ok=True)

    def keep_previous(self) -> None:
        """So that the task that is about to replace the learner can be taken back."""
        folders.keep_previous(self._folder)

    def take_back(self) -> None:
        """An interrupted task, or else the last one."""
        folders.take_back(self._folder)


class MemoryShelf:
    """The same, for a learner without a folder."""

    def __init__(self) -> None:
        self._snapshots: dict[str, Snapshot] = {}

    def taken(self) -> AbstractContextManager[None]:
        """Nothing else can reach it."""
        return nullcontext()

    def has(self, name: str) -> bool:
        """Whether there is such a snapshot."""
        return name in self._snapshots

    def read(self, name: str) -> Snapshot:
        """A copy, as a learner takes over the arrays that it is given."""
        return deepcopy(self._snapshots[name])

    def write(self, name: str, snapshot: Snapshot) -> None:
        """A copy, as a snapshot shares its learner's arrays."""
        self._snapshots[name] = deepcopy(snapshot)

    def drop(self, name: str) -> None:
        """If it is there."""
        self._snapshots.pop(name, None)

    def keep_previous(self) -> None:
        """So that the task that is about to replace the learner can be taken back."""
        self._snapshots[PREVIOUS] = self._snapshots[LEARNER]

    def take_back(self) -> None:
        """An interrupted task, or else the last one."""
        if self._snapshots.pop(CHECKPOINT, None) is None:
            if not self.has(PREVIOUS):
                raise UnfadingError(
                    "There is nothing to go back to. Only the last task can be taken back, and not "
                    "the first."
                )
            self._snapshots[LEARNER] = self._snapshots.pop(PREVIOUS)


type Shelf = FolderShelf | MemoryShelf

"""The folder that holds a run or a learner: its files, its lock and its checkpoints."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

import filelock
import tomli_w

from unfading.rtl.errors import UnfadingError

from ..files import read_toml, write_atomically
from ..networks.pretrained import Pretrained
from ..settings.experiment import Experiment, Hardware
from ..settings.training import NETWORKS
from .migrations import FORMAT, migrated_config
from .pretrained import saved_pretrained
from .snapshots import Snapshot

CONFIG, RESULT = "config.toml", "result.json"
CHECKPOINT, LEARNER = "checkpoint.safetensors", "learner.safetensors"
PREVIOUS, UNDONE = "previous.safetensors", "undone.safetensors"
_LOCK, _HEADING = ".lock", "# An Unfading run, format"

#: Settings that change no bit of a result, and so may change when a run is resumed. What
#: `data` and `series` decide is checked by its fingerprint.
_HARDWARE = {"device", "lanes", "board"}
_FREE = {*Hardware.model_fields, "data", "series", "checkpoint_seconds"}
#: Checkpoints are at least this many times as far apart as one takes to save.
_THRIFT = 30


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other processes out of it. The lock dies with its process."""
    lock, existed = filelock.FileLock(folder / _LOCK, blocking=False, thread_local=False), True
    try:
        existed = folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise UnfadingError(
            f"{folder} is in use by another run. Wait for that to end, or choose another folder."
        ) from None
    except OSError as error:
        raise UnfadingError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder."
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):
            if [path.name for path in folder.iterdir()] == [_LOCK]:  # It failed before it began.
                (folder / _LOCK).unlink()
                if not existed:
                    folder.rmdir()
        lock.release()


def new_folder(benchmark: str, parts: Sequence[str]) -> Path:
    """Make an empty folder under ``runs/``, which no other process can have been given."""
    name = f"{benchmark}-{'+'.join(parts)}"
    for number in count(1):
        folder = Path("runs", f"{name}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except OSError as error:
            if not folder.exists():
                raise UnfadingError(f"Cannot make {folder}: {error.strerror}. Use --out.") from None
    return folder


def earlier_settings(folder: Path, given: dict[str, Any], resume: bool) -> dict[str, Any]:
    """Those of the run in the folder that still apply. Refuses a run that is not to be resumed."""
    if not any((folder / name).exists() for name in (CONFIG, RESULT, CHECKPOINT, LEARNER)):
        return {}
    if not (folder / CONFIG).exists():
        raise UnfadingError(f"{folder} already holds a run or a learner. Choose another --out.")
    if not resume:
        raise UnfadingError(f"{folder} already holds a run. Add --resume, or choose another --out.")
    earlier = read_config(folder / CONFIG)
    moved = given.get("device", earlier.get("device")) != earlier.get("device")
    return {name: value for name, value in earlier.items() if not (moved and name in _HARDWARE)}


def earlier_network(folder: Path) -> Pretrained | None:
    """The imported network of the run in the folder, if it has one."""
    for path in folder / CHECKPOINT, folder / LEARNER:
        if path.exists() and read_toml(folder / CONFIG).get("network", "mlp") not in NETWORKS:
            return saved_pretrained(Snapshot.read(path))
    return None


def check_unchanged(folder: Path, now: Experiment) -> None:
    """Refuse to resume the run in a folder with settings that would give another result."""
    stored = read_config(folder / CONFIG, now.method.split("+"))
    old, new = (
        each.model_dump(mode="json", exclude=_FREE) for each in (Experiment.of(stored), now)
    )
    for name in old:
        # Format 1 did not record the arguments, and a method may since have lost a setting.
        unknown = name not in new or (name == "method_arguments" and name not in stored)
        if not unknown and old[name] != new[name]:
            raise UnfadingError(
                f"The run in {folder} has {name} = {old[name]!r}, not {new[name]!r}. "
                "Resume it with the same settings, or choose another --out."
            )


def read_config(path: Path, presumed: Sequence[str] = ()) -> dict[str, Any]:
    """The settings in a user's own file, or in a run's, whichever release wrote that.

    Format 1 named a user's methods only in a checkpoint. Without one, they are ``presumed``.
    """
    config, checkpoint = read_toml(path), path.with_name(CHECKPOINT)
    heading = re.match(rf"{_HEADING} (\d+)", path.read_text("utf-8-sig"))
    version = int(heading[1]) if heading else FORMAT
    if version > FORMAT:
        raise UnfadingError(f"{path} is in format {version}. Use the version that wrote it.")
    unfinished = version < FORMAT and path.name == CONFIG and checkpoint.exists()
    methods = Snapshot.read(checkpoint).facts["learner"]["methods"] if unfinished else presumed
    return migrated_config(version, config, methods)


def write_config(folder: Path, experiment: Experiment) -> None:
    """Every setting, so that the file repeats the run."""
    settings = experiment.model_dump(mode="json", exclude={"trace"}, exclude_none=True)
    if not experiment.method_arguments:
        del settings["method_arguments"]
    if experiment.data:
        settings["data"] = str(Path(experiment.data).expanduser().absolute())
    heading = f"{_HEADING} {FORMAT}. Repeat it with: unfading train --config FILE\n"
    write_atomically(folder / CONFIG, (heading + tomli_w.dumps(settings)).encode())


def keep_previous(folder: Path) -> None:
    """Copy the saved learner, so that the task that is about to replace it can be taken back."""
    write_atomically(folder / PREVIOUS, (folder / LEARNER).read_bytes())


def take_back(folder: Path) -> None:
    """Drop an interrupted task or else put that copy in the learner's place, which is kept."""
    if (folder / CHECKPOINT).exists():
        (folder / CHECKPOINT).unlink()
        return
    if not (folder / PREVIOUS).exists():
        raise UnfadingError(
            f"{folder} holds nothing to go back to. Only the last task can be taken back, and not "
            "the first: to start again, choose a new folder."
        )
    Snapshot.read(folder / PREVIOUS)  # A damaged one must not replace a whole one.
    write_atomically(folder / UNDONE, (folder / LEARNER).read_bytes())
    (folder / PREVIOUS).replace(folder / LEARNER)


class Pacer:
    """Spaces checkpoints by the clock, so that a slow link or disk gets fewer of them."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._due = seconds, monotonic()

    def when_due(self, save: Callable[[], object]) -> None:
        """Call ``save`` if the time has come, as it has the first time."""
        if (started := monotonic()) >= self._due:
            save()
            if self._seconds:
                ended = monotonic()
                self._due = ended + max(self._seconds, _THRIFT * (ended - started))

"""What each feature costs on the model, through the command line and the API."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from costs import UNFADING, Cost, measure
from scale import Scale
from windows import mnist

from unfading.host.cli import COMMANDS
from unfading.host.datasets import Samples

TINY = "train permuted-digits --method esa"
TINY_LENET = "train split-mnist --network lenet5 --samples 100"
#: In this order, because some read what others have saved.
COMMAND_LINES = {
    "Ten tasks": "train permuted-mnist --method esa --tasks 10 --out ten",
    "Resuming a finished run": "train --out ten --resume",
    "Fifty tasks": "train permuted-mnist --method ssa --tasks 50 --samples 2000 --out fifty",
    "Odd widths": "train permuted-fashion --method esa --hidden 97,33,51 --epochs 1",
    "Exemplars": "train split-mnist --method replay",
    "Distillation": "train split-fashion --method distill",
    "LeNet-5": "train split-mnist --method esa --network lenet5 --epochs 1",
    "Ten times the data": "train permuted --data tenfold.npz --method ewc --tasks 2 --epochs 1",
    "A first task": "learn kept --data first.npz",
    "Five new classes": "learn kept --data second.npz",
    "Labelling 10,000 rows": "predict kept test.csv",
    "A report": "report ten",
    "A report on fifty tasks": "report fifty",
    "Four tiny runs": "sweep sweep.toml --jobs 1",
}
SWEEP = 'benchmark = "split-digits"\n[grid]\nmethod = ["sgd", "esa"]\nseed = [0, 1]\n'

#: Each call is made on a 784-400-400-10 learner that has learned MNIST once, with this method.
CALLS = {
    "Loading MNIST": ("sgd", 'load_dataset("mnist", data)'),
    "Labelling 60,000 images": ("sgd", "learner.predict(x)"),
    "Learning one sample": ("sgd", "learner.learn(x[:1], y[:1])"),
    "The Fisher information of `ewc`": ("ewc", "learner.consolidate()"),
    "The importance of `si`": ("si", "learner.consolidate()"),
    "Herding 2,000 exemplars for `replay`": ("replay", "learner.consolidate()"),
    "Saving a checkpoint of `ssa`": ("ssa", "capture(learner).write(path)"),
    "Restoring it": ("ssa", "restore(learner, Snapshot.read(path))"),
}
_CALLER = """
from pathlib import Path
from time import process_time
from unfading.host import Learner, load_dataset
from unfading.host.saved.learners import capture, restore
from unfading.host.saved.snapshots import Snapshot

data, path = {data!r} and Path({data!r}), Path("checkpoint")
samples = load_dataset("mnist", data).train
x, y = samples.x, samples.y
learner = Learner(784, 10, method={method!r}, epochs=1)
learner.learn(x, y)
started = process_time()
{call}
print(process_time() - started)
"""


def features_table(scale: Scale) -> Iterator[str]:
    data, tiny = scale.data, scale.tiny
    located = str(data.absolute()) if data else None
    yield "| Feature | Command or call | Time | Peak memory |"
    yield "| --- | --- | ---: | ---: |"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_inputs(folder, data)
        # A cache of its own shows what compiling costs, and then serves the rest.
        environment = {} if tiny else {"NUMBA_CACHE_DIR": str(folder / "numba")}

        def command(line: str) -> Cost:
            words = line.split()
            if located and any(word.endswith(("-mnist", "-fashion")) for word in words):
                words += ["--data", located]
            if tiny and words[0] == "train" and "--resume" not in words:
                words += ["--tasks", "2", "--hidden", "8"]
            return measure(*UNFADING, *words, folder=folder, **environment)

        helps = {line: command(line) for line in ("--help", *(f"{c} --help" for c in COMMANDS))}
        slowest = max(helps, key=lambda line: helps[line].seconds)
        yield _row("The slowest help", f"unfading {slowest}", helps[slowest])
        for name, line in (
            ("The first run, which compiles", TINY),
            ("A tiny run after that", TINY),
            ("The first convolution", TINY_LENET),
            *COMMAND_LINES.items(),
        ):
            yield _row(name, f"unfading {line}", command(line))

        for name, (method, call) in CALLS.items():
            program = _CALLER.format(data=located, method=method, call=call)
            cost = measure("-c", program, folder=folder, **environment)
            yield _row(name, call, cost, float(cost.output))


def _write_inputs(folder: Path, data: Path | None) -> None:
    train, test = mnist(data).train, mnist(data).test

    def save(name: str, samples: Samples) -> None:
        np.savez(folder / name, x=samples.x, y=samples.y)

    save("tenfold", Samples(np.tile(train.x, (10, 1)), np.tile(train.y, 10)))
    for name, rows in ("first", train.y < 5), ("second", train.y >= 5):
        save(name, Samples(train.x[rows], train.y[rows]))
    header = ",".join(f"pixel{column}" for column in range(test.x.shape[1]))
    np.savetxt(folder / "test.csv", test.x, "%d", ",", header=header, comments="")
    (folder / "sweep.toml").write_text(SWEEP)


def _row(name: str, code: str, cost: Cost, seconds: float | None = None) -> str:
    seconds = cost.seconds if seconds is None else seconds
    time = f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"
    return f"| {name} | `{code}` | {time} | {cost.megabytes:,.0f} MB |"

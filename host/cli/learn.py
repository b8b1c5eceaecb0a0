"""``unfading learn``"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..files import printable
from . import options

if TYPE_CHECKING:
    from ..classifier.keeper import Keeper

_HEADS = {
    "network": "the network, as its method leaves it (head=network)",
    "prototypes": "a neuron for each kept sample (head=prototypes)",
    "lda": "a linear discriminant of the inputs (head=lda)",
    "lda-hidden": "a linear discriminant of the last hidden layer (head=lda-hidden)",
}
_UNTESTED = "Each class: not tested. That takes a test set, or two kept samples of a class."


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--data", metavar="PATH", help="A table, arrays or images: a file, folder or archive."
)
@click.option("--undo", is_flag=True, help="Take back the last task, instead of adding one.")
@options.device
@options.board
@options.lanes
@options.verify
@click.option("--method", help="For a new learner: parts joined by '+'.  [default: replay]")
@options.plugins
@click.option(
    "--network",
    metavar="mlp|lenet5|resnet8|cnn1d|resnet18|FILE.onnx",
    help="For a new learner.  [default: mlp; cnn1d for series]",
)
@click.option("--hidden", metavar="N,N", help="For a new learner: widths of the hidden layers.")
@click.option(
    "--epochs", type=int, help="Passes over the data; 0 only tests.  [default: while it improves]"
)
@click.option("--seed", type=int, help="Decides everything random.  [default: 0]")
@options.config_file
@options.assignments
def learn(
    folder: Path,
    data: str | None,
    undo: bool,
    plugins: tuple[Path, ...],
    device: str | None,
    board: str | None,
    lanes: int | None,
    verify: bool | None,
    config: Path | None,
    assignments: tuple[str, ...],
    **named: Any,
) -> None:
    """Add one task to the learner kept in DIR, which is created if new.

    New labels become new classes, and the old ones are kept. If it is interrupted, the same command
    goes on from a checkpoint.
    """
    if undo == (data is not None):
        raise click.UsageError("Give --data PATH to add a task, or --undo to take one back.")

    from ..classifier.keeper import Keeper
    from ..classifier.options import Options
    from ..devices import open_device
    from ..learning.catalogue import Catalogue

    settings = options.gather(config, named, assignments)
    options.refuse_as_settings(settings, "data", "device", "board", "lanes", "verify")
    # A name such as `methods` must not reach the parameter of that name.
    Catalogue(plugins=plugins).resolve(Options, settings)
    with (
        open_device(device or "model", lanes=lanes, board=board, verify=bool(verify)) as opened,
        Keeper(folder, device=opened, plugins=plugins, **settings) as classifier,
    ):
        if data is None:
            tasks = classifier.learner.task
            classifier.undo()
            finished = classifier.learner.task < tasks
            _say(f"Took back {f'task {tasks}' if finished else 'an unfinished task'} in {folder}")
            _say(f"Tasks: {classifier.learner.task}; classes: {len(classifier.labels)}")
        else:
            _add_task(classifier, data)
        _say(f"Weights {classifier.learner.weights_sha256()}")


def _add_task(classifier: Keeper, data: str) -> None:
    import numpy as np

    from ..classifier.performance import Performance
    from .display import progress_bar

    samples, known = classifier.read(data), classifier.labels
    for line in samples.understood():
        _say(line)
    with progress_bar() as report:
        added = classifier.learn_task(
            samples, progress=lambda _: report("Learning", classifier.learner.steps, 0)
        )
    if added:
        _say(f"Saved in {classifier.folder}")
    else:
        _say("This data was the last task, so it was not added. --set allow=repeat adds it again.")
    answers, truth = classifier.spelt(classifier.predict(samples)), samples.labels()
    is_test = np.zeros(len(truth), bool) if samples.is_test is None else samples.is_test
    right, labels = answers == truth, classifier.labels
    learned, accuracy = np.count_nonzero(~is_test), right[~is_test].mean()
    _say(f"Task {classifier.learner.task}: learned {learned:,} samples, {accuracy:.1%} now right")
    performance = classifier.performance()
    if is_test.any():
        _say(f"Test accuracy {right[is_test].mean():.1%} on {is_test.sum():,} samples")
        if not performance or set(truth[is_test].tolist()) >= set(labels):
            pairs = zip(truth[is_test].tolist(), answers[is_test].tolist(), strict=True)
            performance = Performance("the test set", labels, Counter(pairs))
    if len(labels) > 1:
        _say(f"Predicts with: {_HEADS[classifier.head_]}")
        for line in str(performance or _UNTESTED).splitlines():
            _say(line)
    _say(f"Classes: {len(labels)}; new: {', '.join(labels[len(known) :]) or 'none'}")


def _say(line: str) -> None:
    click.echo(printable(line))

"""``unfading train``"""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from . import options


@click.command()
@click.argument("benchmark", required=False)
@click.option(
    "--method",
    help="Parts joined by '+': sgd, sb, ah, ewc, si, replay, distill, lda, joint. "
    "esa is ewc+sb+ah, and ssa is si+sb+ah.  [default: sgd]",
)
@options.plugins
@options.device
@options.board
@options.lanes
@options.trace
@click.option(
    "--network",
    metavar="mlp|lenet5|resnet8|cnn1d|resnet18|FILE.onnx",
    help="The network.  [default: mlp]",
)
@click.option("--hidden", metavar="N,N", help="Widths of one to four hidden layers.")
@click.option("--scenario", metavar="task|domain|class", help="What is asked at test time.")
@click.option("--tasks", type=int, help="Tasks to learn.")
@click.option("--epochs", type=int, help="Passes over each task; 0 only tests.")
@click.option("--samples", type=int, help="At most this many training and test samples a task.")
@click.option("--seed", type=int, help="Decides everything random.  [default: 0]")
@click.option("--data", metavar="PATH", help="Your own data, or a copy of the data set.")
@options.config_file
@options.assignments
@options.verify
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The run's folder.  [default: a new one under runs/]",
)
@click.option("--resume", is_flag=True, help="Go on from the last checkpoint in --out, if any.")
def train(
    config: Path | None,
    assignments: tuple[str, ...],
    out: Path | None,
    resume: bool,
    plugins: tuple[Path, ...],
    **named: Any,
) -> None:
    """Learn the tasks of BENCHMARK one after another.

    BENCHMARK is permuted-SET or split-SET, where SET is digits, mnist, fashion or cifar10; or
    permuted or split, with your own --data. Defaults are tuned for each benchmark and method.
    """
    from ..errors import LearningWarning
    from ..experiments import running
    from ..files import read_toml
    from ..learning.catalogue import Catalogue
    from ..saved import folders
    from ..settings.experiment import Experiment
    from .display import progress_bar, show_result

    settings = options.gather(config, named, assignments)
    if resume and out and (out / folders.CONFIG).exists():
        settings.setdefault("benchmark", read_toml(out / folders.CONFIG).get("benchmark"))
    if "benchmark" not in settings:
        raise click.UsageError("Name a BENCHMARK, such as permuted-digits, or give --config.")
    catalogue = Catalogue(plugins=plugins)
    checked = catalogue.resolve(Experiment, settings)
    if resume and not out:
        raise click.UsageError("--resume needs the run's folder. Give it as --out.")

    folder = out or folders.new_folder(checked.benchmark, catalogue.parts(checked.method))
    try:
        with progress_bar() as report:
            result = running.train(
                report=report, out=folder, resume=resume, plugins=plugins, **settings
            )
    except BaseException:
        if (folder / folders.CHECKPOINT).exists():
            click.echo(f"A checkpoint is kept. To go on: --out {folder} --resume", err=True)
        if not out:
            with suppress(OSError):
                folder.rmdir()  # Only if it is empty.
        raise
    show_result(result)
    for warning in result.warnings:  # Those from before a resume too.
        warnings.warn(warning, LearningWarning, stacklevel=1)
    click.echo(f"Saved {folder / folders.RESULT}")

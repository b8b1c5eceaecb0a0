"""``unfading predict``"""

import csv
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..classifier.predictor import Predictor
    from ..datasets.raw_data import RawData


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("files", metavar="[FILE]...", nargs=-1)
@options.device
@options.board
@options.lanes
@click.option("--task", type=int, help="The task to answer for, where each has its own outputs.")
@click.option(
    "--onnx", type=click.Path(path_type=Path), metavar="FILE", help="Export the network to ONNX."
)
@click.option(
    "--scores", is_flag=True, help="Add each label's confidence, and whether the sample is known."
)
@options.assignments
def predict(
    folder: Path,
    files: tuple[str, ...],
    device: str | None,
    board: str | None,
    lanes: int | None,
    task: int | None,
    onnx: Path | None,
    scores: bool,
    assignments: tuple[str, ...],
) -> None:
    """Label the samples in each FILE with the network trained in DIR, and print them as CSV.

    A FILE is anything that `learn` takes as --data, with or without labels. A recording gets a
    label for each window, with its start.
    """
    if not files and not onnx:
        raise click.UsageError("Give a FILE to label, or --onnx FILE to export the network.")

    from ..classifier.predictor import Predictor
    from ..datasets.series import places
    from ..devices import open_device
    from ..files import printable, spreadsheet_text
    from ..settings.reading import Reading

    reading = options.gather(None, {}, assignments)
    options.refuse_as_settings(reading, "device", "board", "lanes", "task")
    Reading.of(reading)  # A name such as `folder` must not reach the parameter of that name.
    with (
        open_device(device or "model", lanes=lanes, board=board) as opened,
        Predictor(folder, device=opened, task=task, **reading) as predictor,
    ):
        if onnx:
            predictor.export_onnx(onnx)
            click.echo(f"Saved {onnx}", err=True)
        table = csv.writer(sys.stdout, lineterminator="\n")
        for number, file in enumerate(files):
            data = predictor.read(file)
            labels, more = _answers(predictor, data, scores)
            if data.starts is not None:
                more = {name: _as_text(each) for name, each in places(data).items()} | more
            if not number:
                table.writerow(["file", "sample", "label", *more])
            samples = map(str, range(1, len(labels) + 1)) if data.files is None else data.files
            for row in zip(samples, labels.tolist(), *more.values(), strict=True):
                table.writerow(spreadsheet_text(printable(each)) for each in (file, *row))
            if data.y is not None and set(data.y) & set(predictor.labels):
                share = (labels == data.y).mean()
                click.echo(f"{printable(file)}: {share:.1%} match its labels", err=True)


def _as_text(values: np.ndarray) -> list[str]:
    return ["" if each is None else str(each) for each in values]


def _answers(
    predictor: Predictor, data: RawData, scores: bool
) -> tuple[NDArray[np.str_], dict[str, list[str]]]:
    """The labels, and any further columns by their names."""
    if not scores:
        return predictor.spelt(predictor.predict(data)), {}
    labels, confidence, known = predictor.predict_scores(data)
    return predictor.spelt(labels), {
        "confidence": [f"{each:.4f}" for each in confidence.tolist()],
        "known": [str(each).lower() for each in known.tolist()],
    }

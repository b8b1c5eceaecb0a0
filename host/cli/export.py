"""``unfading export``"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import hardware, options

if TYPE_CHECKING:
    from ..learning.learner import Learner

_INPUTS = "inputs.json"


@click.command()
@hardware.board()
@click.option(
    "--part",
    type=click.Choice(["core", "soc"]),
    help="The core alone, or with its memories and UART.  [default: soc with --board, else core]",
)
@click.option(
    "--widths",
    default="64,32,10",
    show_default=True,
    metavar="N,N,N",
    help="The image's network, from its inputs to its outputs.",
)
@click.option("--network", metavar="FILE.onnx", help="Start the image as this network instead.")
@click.option("--data", metavar="PATH", help="Samples to calibrate that network on.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Hardware, as in lanes=8, or how the image learns, as in method=sb. May be repeated.",
)
@options.plugins
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR")
def export(
    board: str | None,
    part: str | None,
    widths: str,
    network: str | None,
    data: str | None,
    assignments: tuple[str, ...],
    plugins: tuple[Path, ...],
    out: Path,
) -> None:
    """Write plain Verilog, and a memory image of a new or imported network and its program."""
    from unfading.rtl.core import Core
    from unfading.rtl.errors import UnfadingError
    from unfading.sim.model import Model
    from unfading.soc.boards import find_board
    from unfading.soc.boards.board import SETTINGS, configure
    from unfading.soc.config import SystemConfig
    from unfading.soc.export import to_verilog
    from unfading.soc.system import SerialSystem

    from ..learning.learner import Learner
    from ..memory_image import FACTS, SETUP, WEIGHTS, MemoryImage
    from ..settings.training import Settings

    learning = options.gather(None, {"network": network}, assignments)
    sizes = {name: learning.pop(name) for name in SETTINGS if name in learning}
    config = configure(find_board(board).config if board else SystemConfig(), sizes)
    make, facts = partial(Learner, device=Model(config.core), plugins=plugins), None
    if Settings.among(learning).imports:
        learner, facts = _imported(make, learning, data, plugins)
    elif data:
        raise UnfadingError("--data calibrates an imported network. Give --network FILE.onnx.")
    else:
        try:
            inputs, *hidden, outputs = map(int, widths.split(","))
        except ValueError:
            raise UnfadingError(
                f"--widths cannot be {widths}. Give two or more, as in 64,32,10."
            ) from None
        learning.setdefault("hidden", hidden)
        learner = make(inputs, outputs, **learning)

    part = part or ("soc" if board else "core")
    name = f"unfading_{part}"
    try:
        out.mkdir(parents=True, exist_ok=True)
        MemoryImage.of(learner).save(out)
        if facts:
            (out / _INPUTS).write_text(json.dumps(facts, indent=2) + "\n")
        if part == "soc":
            verilog = to_verilog(SerialSystem(config), name, config)
        else:
            verilog = to_verilog(Core(config.core), name, config.core)
        (out / f"{name}.v").write_text(verilog)
    except OSError as error:
        raise UnfadingError(
            f"Cannot write to {out}: {error.strerror}. Choose another --out."
        ) from error
    click.echo(f"Saved {name}.v, {WEIGHTS}, {SETUP} and {FACTS} in {out}")
    if facts:
        click.echo(f"{_INPUTS} there has its labels, and how raw values become its inputs")


def _imported(
    make: Callable[..., Learner], given: dict[str, Any], path: str | None, plugins: tuple[Path, ...]
) -> tuple[Learner, dict[str, Any]]:
    """A learner that starts as the file's network, and what a design must know to feed it."""
    from ..datasets.labels import class_names, numbered
    from ..datasets.readers import read_data
    from ..datasets.scaling import Scaling
    from ..learning.catalogue import Catalogue
    from ..networks.announcing import announce
    from ..networks.importing.importer import Importer
    from ..settings.reading import Reading
    from ..settings.training import Settings

    learning = {name: given[name] for name in given if name not in Reading.model_fields}
    settings = Catalogue(plugins=plugins).resolve(Settings, learning)
    data = path and read_data(path, reading=Reading.among(given), labelled=False).training_part()
    importer = Importer(settings, data.x.shape[1:] if data else None)
    labels, y = importer.labels, None
    if data:
        like = Scaling(shape=data.x.shape[1:], columns=data.columns)
        if data.y is not None:
            y = numbered(data.y, labels := class_names(data.y))
        pretrained = importer.calibrated(like.rows(data), y, labels, like)
    else:
        rows = importer.made_up_samples()
        pretrained = importer.calibrated(rows, None, labels)
        click.echo(
            f"Calibrated on made-up samples from {rows.min():.3g} to {rows.max():.3g}. "
            "If yours differ much, give some with --data."
        )
    announce(settings.network, pretrained, labels, None)
    facts = pretrained.scaling.model_dump(include={"shape", "columns", "offset", "spread"})
    learner = make(pretrained.scaling.shape, len(labels), pretrained=pretrained, **learning)
    return learner, facts | {"labels": labels}

"""``unfading profile``"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from . import hardware, options

if TYPE_CHECKING:
    from ..profiling import Profile


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@hardware.board(required=True)
@click.option(
    "--network", metavar="NAME|FILE.onnx", help="A new network, as for train.  [default: mlp]"
)
@click.option("--hidden", metavar="N,N", help="Widths of its hidden layers.")
@click.option("--method", help="As for train.  [default: sgd, or the folder's]")
@options.plugins
@click.option("--data", metavar="PATH", help="Samples to run.  [default: noise]")
@options.assignments
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def profile(
    folder: Path | None,
    board: str,
    plugins: tuple[Path, ...],
    assignments: tuple[str, ...],
    as_json: bool,
    **named: Any,
) -> None:
    """Say whether a network fits a board, and how fast it learns there.

    DIR is a folder of train or learn. Without it the network is a new one. Steps run on the
    simulated RTL, and each of them updates the weights unless you set skip.
    """
    from .. import profiling

    settings = options.gather(None, named, assignments)
    options.refuse_as_settings(settings, "board", "plugins")
    found = profiling.profile(folder, board=board, plugins=plugins, **settings)
    if as_json:
        click.echo(json.dumps(asdict(found)))
    else:
        _show(found)


def _show(found: Profile) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    def table(first: str, *others: str) -> Table:
        return Table(first, *(Column(each, justify="right") for each in others), box=box.SIMPLE)

    layers = table("Layer", "Output", "Weights", "Lie in", "Cycles", "Busy")
    for layer in found.layers:
        places: dict[float, str] = {0: "SDRAM", 1: "block RAM"}
        place = places.get(layer.on_chip, f"{1 - layer.on_chip:.0%} SDRAM")
        weights, busy = (f"{layer.weights:,}", place), f"{layer.busy:.0%}"
        layers.add_row(
            layer.name,
            " x ".join(map(str, layer.output_shape)),
            *(weights if layer.weights else ("", "")),
            f"{layer.cycles:,}",
            busy if layer.weights else "",
        )
    layers.add_row("others", "", "", "", f"{found.other_cycles:,}", "")
    room = table("Memory", "Used", "Left")
    for name, (used, present) in found.room.items():
        room.add_row(name, f"{used:,}", f"{present - used:,}")

    samples = "of noise. Give --data for your own" if found.made_up_samples else "of your data"
    Console(highlight=False, markup=False, soft_wrap=True).print(
        f"{found.network} with {found.method} fits the {found.board}.",
        layers,
        room,
        f"A step: {found.cycles_per_step:,} cycles, {found.steps_per_second:,.0f} a second\n"
        f"A prediction: {found.cycles_per_prediction:,} cycles, "
        f"{found.predictions_per_second:,.0f} a second\n"
        f"Simulated at {found.clock_mhz:g} MHz, on {found.samples} samples {samples}.",
    )

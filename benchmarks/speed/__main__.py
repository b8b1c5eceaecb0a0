"""Prints the tables of docs/performance.md: the ones named, or all.

The RTL's take about an hour of one core. `model`, `ten-tasks` and `convolutions` need PyTorch.
"""

from pathlib import Path

import click
from board_time import board_table
from convolutions import convolutions_table
from core import sdram_table, small_table, speculation_table, zcu102_table
from features import features_table
from link import link_table
from scale import Scale
from software import model_table, ten_tasks_table

TABLES = {
    "core": small_table,
    "link": link_table,
    "zcu102": zcu102_table,
    "speculation": speculation_table,
    "sdram": sdram_table,
    "board": board_table,
    "model": model_table,
    "ten-tasks": ten_tasks_table,
    "convolutions": convolutions_table,
    "features": features_table,
}


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path, resolve_path=True),
    help="A folder with the folders mnist and fashion-mnist.  [default: download them]",
)
@click.option(
    "--window", type=click.IntRange(4), default=2000, help="Samples in each stretch on the RTL."
)
@click.option("--tiny", is_flag=True, help="Only show that it runs. Give a tiny --data too.")
def main(tables: tuple[str, ...], data: Path | None, window: int, tiny: bool) -> None:
    scale = Scale(data, 4 if tiny else window, tiny)
    for name in tables or TABLES:
        click.echo(f"\n{name}\n")
        for line in TABLES[name](scale):
            click.echo(line)


if __name__ == "__main__":
    main()

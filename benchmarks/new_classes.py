"""Prints the tables of docs/new-classes.md. If stopped, it goes on from the runs in --out."""

from pathlib import Path
from statistics import fmean

import click
from sklearn.neighbors import NearestCentroid

from unfading.host import load_dataset, train
from unfading.host.networks.backbone import backbone_inputs
from unfading.host.replication.tables import cell

#: The data set, the network, and each row's own settings.
TABLES = {
    "mnist-mlp": [
        {"method": "distill"},
        {"method": "replay"},
        {"method": "distill", "exemplars": 200},
        {"method": "replay", "exemplars": 200},
    ],
    "mnist-lenet5": [{"method": "distill"}],
    "cifar10-resnet18": [{"method": name} for name in ("distill", "replay", "joint")],
    "cifar10-resnet8": [{"method": "distill"}],
    "cifar10-lenet5": [{"method": name} for name in ("distill", "joint")],
}
TINY = {"tasks": 2, "samples": 20, "epochs": 1, "hidden": 8}


def nearest_class_mean(data: str | None) -> float:
    """On the backbone's own features, with nothing trained."""
    cifar = load_dataset("cifar10", Path(data) if data else None)
    known, unseen = (
        backbone_inputs(part.x.reshape(-1, *cifar.shape)) for part in (cifar.train, cifar.test)
    )
    return NearestCentroid().fit(known, cifar.train.y).score(unseen, cifar.test.y)


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
@click.option("--mnist", metavar="PATH", help="Read MNIST here instead of downloading it.")
@click.option("--cifar10", metavar="PATH", help="The same for CIFAR-10.")
@click.option("--seeds", default=3, show_default=True)
@click.option(
    "--out", type=click.Path(path_type=Path), default="runs/new-classes", show_default=True
)
@click.option("--tiny", is_flag=True, help="Only show that it runs.")
def main(tables: tuple[str, ...], seeds: int, out: Path, tiny: bool, **data: str | None) -> None:
    for table in tables or TABLES:
        name, network = table.split("-")
        shared = {"network": network, "scenario": "class", "data": data[name], "resume": True}
        shared |= TINY if tiny else {}
        click.echo(f"\n| {table} | Accuracy | Steps | Seconds |\n| --- | ---: | ---: | ---: |")
        for row in TABLES[table]:
            label = " ".join(map(str, row.values()))
            runs = [
                train(
                    f"split-{name}", seed=seed, out=out / f"{table} {label} {seed}", **shared | row
                )
                for seed in range(seeds)
            ]
            accuracy = cell([100 * run.average_accuracy for run in runs], ".2f")
            seconds = fmean(run.train_seconds for run in runs)
            click.echo(f"| {label} | {accuracy} | {runs[0].samples:,} | {seconds:.0f} |")
        if network == "resnet18":
            click.echo(f"| nearest class mean | {100 * nearest_class_mean(data[name]):.2f} | | |")


if __name__ == "__main__":
    main()

"""Prints the table of docs/series.md, for folders that hold NAME_TRAIN.ts and NAME_TEST.ts."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import click
import numpy as np
from sklearn.model_selection import StratifiedKFold

from unfading.host import Classifier

type Part = tuple[np.ndarray, np.ndarray]

LEARNERS = {"the defaults": {}, "`head=network`": {"head": "network"}, "`mlp`": {"network": "mlp"}}


def accuracy(train: Part, test: Part, *, one_by_one: bool, **settings: object) -> float:
    """Of a new learner, with the defaults for all but these settings."""
    x, y = train
    lessons = [y == label for label in np.unique(y)] if one_by_one else [slice(None)]
    with TemporaryDirectory() as folder, Classifier(folder, **settings) as classifier:
        for rows in lessons:
            classifier.learn_task(x[rows], y[rows])
        return classifier.score(*test)


def splits(path: Path, *, validate: bool) -> Sequence[tuple[Part, Part]]:
    """The published training set and test set, or three folds of the former."""
    data = Classifier().read(path)
    x, y, is_test = data.x, data.labels(), data.is_test
    if not validate:
        return [((x[~is_test], y[~is_test]), (x[is_test], y[is_test]))]
    x, y = x[~is_test], y[~is_test]
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(x, y)
    return [((x[taught], y[taught]), (x[held], y[held])) for taught, held in folds]


def made_up() -> Sequence[tuple[Part, Part]]:
    """Noise of two sizes."""
    y = np.arange(12) % 2
    x = np.random.default_rng(0).normal(size=(12, 20, 2)) * (1 + y[:, None, None])
    return [((x, y), (x, y))]


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--seeds", default=3, show_default=True)
@click.option("--validate", is_flag=True, help="Cross-validate, and leave the test sets alone.")
@click.option("--tiny", is_flag=True, help="Only show that it runs.")
def main(folders: tuple[Path, ...], seeds: int, validate: bool, tiny: bool) -> None:
    sets = {folder.name: splits(folder, validate=validate) for folder in folders}
    click.echo("| Set | Learner | All at once | A class at a time |\n|---|---|---:|---:|")
    for name, parts in ({"noise": made_up()} if tiny else sets).items():
        for learner, settings in LEARNERS.items():
            means = (
                fmean(
                    accuracy(*pair, one_by_one=one_by_one, seed=seed, **settings)
                    for pair in parts
                    for seed in range(1 if tiny else seeds)
                )
                for one_by_one in (False, True)
            )
            click.echo(f"| {name} | {learner} | {' | '.join(f'{each:.1%}' for each in means)} |")


if __name__ == "__main__":
    main()

"""Long and awkward lives of `learn` under its defaults, beside scikit-learn retrained on all."""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unfading.host import Classifier, LearningWarning, UnfadingError

type Table = tuple[np.ndarray, np.ndarray]
#: The weeks that are given, the good data among them, and the test set.
type Life = tuple[list[Table], list[Table], Table]


class Clouds:
    """Twenty features. A class is three clouds of unit noise, around centres of deviation 0.9."""

    def __init__(self, seed: int, amplitudes: Sequence[float]) -> None:
        self.random, self.amplitudes = np.random.RandomState(seed), np.array(amplitudes)
        self.centres = self.random.normal(0, 0.9, (len(amplitudes), 3, 20))

    def draw(self, classes: Sequence[int], rows: int) -> Table:
        y = np.repeat(classes, rows)
        x = self.random.normal(self.centres[y, self.random.randint(3, size=len(y))])
        return x * self.amplitudes[y, None], y

    def life(self, weeks: Sequence[Sequence[int]], rows: int) -> Life:
        tables = [self.draw(classes, rows) for classes in weeks]
        return tables, list(tables), self.draw(range(len(self.centres)), 200)


def glitch(seed: int) -> Life:
    weeks, good, test = Clouds(seed, [1] * 6).life([range(4), [4], [5]], 300)
    weeks[0] = weeks[0][0].copy(), weeks[0][1]
    weeks[0][0][700] = -9999
    return weeks, good, test


def wrong_units(seed: int) -> Life:
    weeks, good, test = Clouds(seed, [1] * 4).life([range(4)] * 5, 300)
    weeks[1] = 1000 * good.pop(1)[0], weeks[1][1]
    return weeks, good, test


def loud(seed: int) -> Life:
    return Clouds(seed, [1] * 4 + [20] * 2 + [1]).life([range(4), [4, 5], [6]], 300)


def loud_then_known(seed: int) -> Life:
    return Clouds(seed, [1] * 4 + [20] * 2).life([range(4), [4, 5], range(4)], 300)


def weekly(classes: int, rows: int) -> Callable[[int], Life]:
    return lambda seed: Clouds(seed, [1] * classes).life([[n] for n in range(classes)], rows)


LIVES: dict[str, Callable[[int], Life]] = {
    "One row of -9999 among the first 1,200": glitch,
    "A week times 1,000, then three good ones": wrong_units,
    "Two classes 20 times as loud, then a new one": loud,
    "Two classes 20 times as loud, then the first four": loud_then_known,
    "50 classes of 100 rows at once": lambda seed: Clouds(seed, [1] * 50).life([range(50)], 100),
    "A class of 100 rows a week, for 24 weeks": weekly(24, 100),
    "A class of 300 rows a week, for 24 weeks": weekly(24, 300),
    "A class of 1,000 rows a week, for 24 weeks": weekly(24, 1000),
    "The same four classes for 150 weeks": (
        lambda seed: Clouds(seed, [1] * 4).life([range(4)] * 150, 50)
    ),
}


def learned(weeks: Sequence[Table], test: Table, *, stream: bool = False) -> float:
    """Test accuracy at the end. A week that is refused is left out, as its user would."""
    with tempfile.TemporaryDirectory() as folder, Classifier(folder) as classifier:
        for week in weeks:
            with suppress(UnfadingError):
                classifier.learn(*week) if stream else classifier.learn_task(*week)
        return fmean(classifier.predict(test[0]) == test[1])


def retrained(weeks: Sequence[Table], test: Table) -> float:
    mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    return float(mlp.fit(*map(np.concatenate, zip(*weeks, strict=True))).score(*test))


def streams(seed: int, rows: int | None) -> Iterator[tuple[str, float, float]]:
    x, y = load_digits(return_X_y=True)
    order = np.random.RandomState(seed).permutation(len(y))
    test, train = (x[order[:360]], y[order[:360]]), order[360:][:rows]
    reference = retrained([(x[train], y[train])], test)
    for name, each in ("shuffled", train), ("class after class", train[np.argsort(y[train])]):
        chunks = [(x[at], y[at]) for at in np.array_split(each, len(each) // 20)]
        yield f"The digits in chunks of 20, {name}", learned(chunks, test, stream=True), reference


def activities(folder: Path) -> Iterator[tuple[str, float, float]]:
    """BasicMotions, as the mean, deviation and range of each axis."""

    def read(part: str) -> Table:
        lines = (folder / f"BasicMotions_{part}.ts").read_text().partition("@data\n")[2].split()
        cells = [line.split(":") for line in lines]
        axes = np.array([[axis.split(",") for axis in row[:-1]] for row in cells], float)
        x = np.hstack([axes.mean(axis=2), axes.std(axis=2), np.ptp(axes, axis=2)])
        return x, np.array([row[-1] for row in cells])

    (x, y), test = read("TRAIN"), read("TEST")
    orders = permutations((x[y == name], y[y == name]) for name in np.unique(y))
    worst = min(learned(weeks, test) for weeks in orders)
    yield "Four activities, one a week, in the worst of 24 orders", worst, retrained([(x, y)], test)


def measure(seed: int, options: argparse.Namespace) -> Iterator[tuple[str, float, float]]:
    for name in list(LIVES)[: 2 if options.tiny else None]:
        if options.only in name:
            weeks, good, test = LIVES[name](seed)
            yield name, learned(weeks, test), retrained(good, test)
    if options.only in "The digits":
        yield from streams(seed, 100 if options.tiny else None)
    if options.series and options.only in "Four activities":
        yield from activities(options.series)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=Path, help="a folder with BasicMotions_TRAIN.ts and _TEST")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", default="", help="a part of the lives' names")
    parser.add_argument("--tiny", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "Values of", LearningWarning)
    print("| Life | `learn` | scikit-learn |\n|---|---|---|")
    seeds = options.seeds[: 1 if options.tiny else None]
    for rows in zip(*(measure(seed, options) for seed in seeds), strict=True):
        names, ours, theirs = zip(*rows, strict=True)
        print(f"| {names[0]} | {fmean(ours):.1%} | {fmean(theirs):.1%} |", flush=True)

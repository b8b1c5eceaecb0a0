"""A few samples a class, one class at a time, beside scikit-learn given them all at once."""

import argparse
import warnings
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unfading.host import Classifier, LearningWarning, load_dataset

type Table = tuple[np.ndarray, np.ndarray]

SETS = ["wine", "breast_cancer", "digits", "fashion"]


def load(name: str, folder: Path | None) -> tuple[Table, Table | None]:
    """The samples to draw from, and the set's own test samples if it has any."""
    if name in ("fashion", "mnist"):
        data = load_dataset(name, folder)
        return (data.train.x, data.train.y), (data.test.x, data.test.y)
    return getattr(datasets, f"load_{name}")(return_X_y=True), None


def draw(table: Table, test: Table | None, each: int, seed: int) -> tuple[list[Table], Table]:
    """So many samples of each class, in a random order of classes; and samples to test on."""
    (x, y), random = table, np.random.RandomState(seed)
    labels = random.permutation(np.unique(y))
    rows = [random.permutation(np.flatnonzero(y == label))[:each] for label in labels]
    rest = np.setdiff1d(np.arange(len(y)), np.concatenate(rows))
    return [(x[at], y[at]) for at in rows], test or (x[rest], y[rest])


def learned(lessons: list[Table], **settings: str) -> Classifier:
    classifier = Classifier(**settings)
    for lesson in lessons:
        classifier.learn_task(*lesson)
    return classifier


def compare(lessons: list[Table], test: Table, heads: Counter[str]) -> list[float]:
    x, y = map(np.concatenate, zip(*lessons, strict=True))
    peers = [
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        make_pipeline(StandardScaler(), MLPClassifier(random_state=0)),
    ]
    ours = [learned(lessons), learned(lessons, method="lda")]
    heads[ours[0].head_] += 1
    return [each.score(*test) for each in (*(peer.fit(x, y) for peer in peers), *ours)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS, help="or iris, or mnist")
    parser.add_argument("--data", type=Path, help="a folder with Fashion-MNIST or MNIST")
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tiny", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    if options.tiny:
        options.sets, options.draws = ["wine"], 1
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "Values of", LearningWarning)
    print("| Data | A class | Shrinkage LDA | MLP | `learn` | Over LDA | `--method lda` | Heads |")
    print("|---|---|---|---|---|---|---|---|")
    for name in options.sets:
        table, test = load(name, options.data)
        for each in 5, 20:
            heads: Counter[str] = Counter()
            seeds = range(options.first_seed, options.first_seed + options.draws)
            rows = [compare(*draw(table, test, each, seed), heads) for seed in seeds]
            lda, mlp, ours, streaming = map(fmean, zip(*rows, strict=True))
            chosen = ", ".join(f"{head} {count}" for head, count in heads.most_common())
            print(
                f"| {name} | {each} | {lda:.1%} | {mlp:.1%} | {ours:.1%} | "
                f"{100 * (ours - lda):+.1f} | {streaming:.1%} | {chosen} |",
                flush=True,
            )

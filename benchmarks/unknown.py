"""How well samples of classes that were never learned are noticed, and confidence is calibrated."""

import argparse
import warnings
from pathlib import Path
from statistics import fmean

import numpy as np
from few_samples import Table, learned, load
from sklearn.metrics import roc_auc_score

from unfading.host import LearningWarning

#: Each set, and how many samples of a class are learned.
CASES = [("digits", 120), ("digits", 20), ("digits", 5), ("wine", 20), ("fashion", 1000)]
CASES += [("fashion", 20)]


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def measure(table: Table, each: int, seed: int, **settings: str) -> list[float]:
    """Seven tenths of the classes are learned, one at a time."""
    (x, y), random = table, np.random.RandomState(seed)
    labels = random.permutation(np.unique(y))[: round(0.7 * len(np.unique(y)))]
    rows = [random.permutation(np.flatnonzero(y == label))[:each] for label in labels]
    rest = random.permutation(np.setdiff1d(np.arange(len(y)), np.concatenate(rows)))[:3000]
    classifier = learned([(x[at], y[at]) for at in rows], **settings)
    label, confidence, known = classifier.predict_scores(x[rest])
    familiar, right = np.isin(y[rest], labels), label == y[rest]
    return [
        roc_auc_score(familiar, classifier.score_samples(x[rest])),
        roc_auc_score(familiar, confidence),
        known[familiar].mean(),
        known[~familiar].mean(),
        right[familiar].mean(),
        calibration_error(confidence[familiar], right[familiar]),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the sets' names")
    parser.add_argument("--network", default="mlp")
    parser.add_argument("--method", default="replay")
    parser.add_argument("--data", type=Path, help="a folder with Fashion-MNIST")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--tiny", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    if options.tiny:
        options.only, options.seeds = "wine", [0]
    settings = {"network": options.network, "method": options.method}
    warnings.filterwarnings("ignore", "Values of", LearningWarning)
    print(
        "| Data | A class | AUROC | AUROC of confidence | Familiar called known | "
        "Others called known | Accuracy | Calibration error |\n|---|---|---|---|---|---|---|---|"
    )
    for name, each in (case for case in CASES if options.only in case[0]):
        table, _ = load(name, options.data)
        rows = [measure(table, each, seed, **settings) for seed in options.seeds]
        ours, softmax, *shares = map(fmean, zip(*rows, strict=True))
        figures = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {name} | {each:,} | {ours:.3f} | {softmax:.3f} | {figures} |", flush=True)

"""Half of the classes drift, and get 5 new samples each. What do they gain, and the others lose?"""

import argparse
import pickle
import warnings
from collections.abc import Callable
from statistics import fmean

import numpy as np
from few_samples import Table
from lives import Clouds
from scipy.ndimage import affine_transform
from sklearn.datasets import load_digits, load_iris, load_wine

from unfading.host import Classifier, LearningWarning

type Drift = Callable[[np.ndarray], np.ndarray]
NEW = 5


def slanted(seed: int) -> tuple[Table, Drift]:
    """As from a new writer."""
    slant = 0.35 * (-1) ** seed
    shear, centre = [[1, 0, 0], [0, 1, 0], [0, slant, 1]], [0, 0, -3.5 * slant]
    return load_digits(return_X_y=True), lambda x: affine_transform(
        x.reshape(-1, 8, 8), shear, centre, order=1
    ).reshape(x.shape)


def offset(table: Table, seed: int) -> tuple[Table, Drift]:
    """Each feature's zero moves by about one of its deviations."""
    moved = np.random.RandomState(seed).normal(size=table[0].shape[1]) * table[0].std(axis=0)
    return table, lambda x: x + moved


CASES: dict[str, tuple[Callable[[int], tuple[Table, Drift]], int]] = {
    "Digits, slanted": (slanted, 120),
    "Digits, slanted, few": (slanted, 20),
    "Wine, offset": (lambda seed: offset(load_wine(return_X_y=True), seed), 25),
    "Iris, offset": (lambda seed: offset(load_iris(return_X_y=True), seed), 25),
    "Clouds, offset": (lambda seed: offset(Clouds(seed, [1] * 6).draw(range(6), 600), seed), 400),
    "Digits, no drift": (lambda _: (load_digits(return_X_y=True), lambda x: x), 120),
}


def measure(table: Table, drift: Drift, each: int, seed: int) -> list[float]:
    """The drifted classes and the others: before, after without adapting, and after."""
    (x, y), random = table, np.random.RandomState(seed)
    classes = random.permutation(np.unique(y))
    rows = [random.permutation(np.flatnonzero(y == label)) for label in classes]
    moving = rows[: -(-len(rows) // 2)]
    first = np.concatenate([at[:each] for at in rows])
    new = np.concatenate([at[each : each + NEW] for at in moving])
    drifted = np.concatenate([at[each + NEW :] for at in moving])
    others = np.concatenate([at[each:] for at in rows[len(moving) :]])

    learners = [Classifier().fit(x[first], y[first])]
    for adapt in False, True:
        learners.append(pickle.loads(pickle.dumps(learners[0])).set_params(adapt=adapt))
        learners[-1].learn_task(drift(x[new]), y[new])
    tests = (drift(x[drifted]), y[drifted]), (x[others], y[others])
    return [learner.score(*test) for test in tests for learner in learners]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10))
    parser.add_argument("--tiny", action="store_true", help="only show that it runs")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Values of", LearningWarning)
    print(
        "| Data | Earlier samples a class | Drifted: before | `adapt=false` | After | "
        "Others: before | `adapt=false` | After |\n|---|---|---|---|---|---|---|---|"
    )
    for name in ["Wine, offset"] if options.tiny else CASES:
        make, each = CASES[name]
        rows = [measure(*make(seed), each, seed) for seed in options.seeds[: options.tiny or None]]
        figures = " | ".join(f"{fmean(column):.1%}" for column in zip(*rows, strict=True))
        print(f"| {name.removesuffix(', few')} | {each} | {figures} |", flush=True)

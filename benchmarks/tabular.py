"""Untuned defaults on scikit-learn's bundled tables, beside its MLP on standardised features."""

import tempfile
import warnings
from statistics import fmean

import numpy as np
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unfading.host import Classifier

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def compare(x: np.ndarray, y: np.ndarray) -> list[float]:
    """Held-out accuracy of the MLP, of one `learn`, and of two that add the last class later."""
    reference, at_once, in_turn = (np.empty_like(y) for _ in range(3))
    late = y == y.max()
    for train, test in FOLDS.split(x, y):
        mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
        reference[test] = mlp.fit(x[train], y[train]).predict(x[test])
        for answers, weeks in (
            (at_once, [train]),
            (in_turn, [train[~late[train]], train[late[train]]]),
        ):
            with tempfile.TemporaryDirectory() as folder:
                for rows in weeks:
                    with Classifier(folder) as classifier:
                        classifier.learn_task(x[rows], y[rows])
                        answers[test] = classifier.predict(x[test])
    kept = in_turn == y
    return [fmean(each) for each in (reference == y, at_once == y, kept[~late], kept[late])]


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Table | Rows | scikit-learn | `learn` | Earlier classes | Added class |")
    print("|---|---|---|---|---|---|")
    for name in "breast_cancer", "wine", "iris", "digits":
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        figures = " | ".join(f"{each:.1%}" for each in compare(x, y))
        print(f"| {name} | {len(y):,} | {figures} |", flush=True)

"""Made-up tables, and learners that are given them week by week."""

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from unfading.host import (
    Classifier,
)

CENTRES = np.random.RandomState(0).normal(0, 0.9, (50, 3, 20))


def clouds(classes, rows, seed, loud=()):
    """A class is three clouds of unit noise."""
    random, y = np.random.RandomState(seed), np.repeat(classes, rows)
    x = random.normal(CENTRES[y, random.randint(3, size=len(y))])
    return x * np.where(np.isin(y, loud), 20, 1)[:, None], y


def score(classifier, x, y):
    return (classifier.predict(x) == y).mean()


def lived(folder, weeks, test, **settings):
    with Classifier(folder, **settings) as classifier:
        for week in weeks:
            classifier.learn_task(*week)
        return score(classifier, *test)


def retrained(weeks, test):
    mlp = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
    return mlp.fit(*map(np.concatenate, zip(*weeks, strict=True))).score(*test)


def stored(folder):
    return (folder / "learner.safetensors").read_bytes()

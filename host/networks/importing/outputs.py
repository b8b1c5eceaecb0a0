"""Finds which label each of a file's outputs stands for."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from ...datasets.labels import written

#: The label of each output, where it has one.
type Names = list[str | None]


def checked_names(given: Sequence[str], outputs: int) -> Names:
    """Those that the user or the file gave."""
    names: Names = [written(name) for name in given]
    if len(set(names)) != outputs or len(names) != outputs:
        raise UnfadingError(
            f"it has {outputs} outputs, so output_labels must be {outputs} different labels, "
            f"not {', '.join(given)}."
        )
    return names


def guessed_names(
    labels: Sequence[str], outputs: int, y: NDArray[np.int64] | None, answers: NDArray[np.intp]
) -> Names:
    """The labels in order, where the counts match. Otherwise the network's ``answers`` for samples
    of the labels ``y`` must bear a guess out."""
    if len(labels) == outputs or (y is None and len(labels) > outputs):
        return list(labels[:outputs])
    if y is not None:
        votes = np.zeros((len(labels), outputs))
        np.add.at(votes, (y, answers), 1)
        shares = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
        for names, bar in _guesses(labels, shares, len(y)):
            right = [
                shares[labels.index(name), n] for n, name in enumerate(names) if name in labels
            ]
            if len(right) > 1 and np.mean(right) > bar:
                return names
    return [None] * outputs


def beats_guessing(names: Names, truth: Sequence[str], answers: NDArray[np.intp]) -> bool:
    """Whether the answers go a quarter of the way from guessing to always being right."""
    right = [names[n] == label for n, label in zip(answers, truth, strict=True) if label in names]
    return bool(right) and sum(right) / len(right) > (1 + 3 / len(names)) / 4


def _guesses(
    labels: Sequence[str], shares: NDArray[np.float64], samples: int
) -> Iterator[tuple[Names, float]]:
    """That a label is its output's number; or that the outputs keep the labels' order. Each comes
    with the share of answers that must agree."""
    from scipy.optimize import linear_sum_assignment

    outputs = range(shares.shape[1])
    bar = (1 + 1 / len(outputs)) / 2
    yield [str(output) for output in outputs], bar
    rows, columns = linear_sum_assignment(shares, maximize=True)
    if (np.diff(columns) > 0).all():
        names = {column: labels[row] for row, column in zip(rows, columns, strict=True)}
        # The answers chose this guess, so a few of them often bear it out by chance.
        yield [names.get(output) for output in outputs], bar + sqrt(bar * (1 - bar) / samples)

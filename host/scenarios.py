"""A data set made into a sequence of tasks.

The kind says how tasks differ: by a permutation of the inputs, or by their classes. The scenario
says what the learner is asked at test time:

- task: which class, given the task? Each task has a head of its own.
- domain: which class within its task, whichever that is? All tasks share one head.
- class: which of all the classes seen so far?
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError

from .datasets import Dataset, Samples
from .datasets.splits import are_windows, held_out_windows, learnable
from .seeding import generator

Kind = Literal["permuted", "split"]
Scenario = Literal["task", "domain", "class"]

_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class _Pool:
    """The rows that all tasks draw on, shuffled so that the first few are a fair choice."""

    source: Samples
    rows: NDArray[np.integer]
    cap: int | None

    def rows_of(self, classes: Sequence[int]) -> NDArray[np.integer]:
        matching = self.rows[np.isin(self.source.y[self.rows], classes)]
        return np.sort(matching[: self.cap])


@dataclass(frozen=True, eq=False)
class Task:
    """One task. Its samples are made anew on each call, so a long curriculum stays small.

    The data set's class `classes[i]` has the label `outputs[i]`. Input `i` is the data set's
    feature `permutation[i]`, or feature `i` where there is no permutation.
    """

    classes: tuple[int, ...]
    outputs: range
    permutation: NDArray[np.integer] | None = field(repr=False)
    _train: _Pool = field(repr=False)
    _test: _Pool = field(repr=False)

    @property
    def training_samples(self) -> int:
        """How many ``train`` returns, without copying them."""
        return len(self._train.rows_of(self.classes))

    def train(self) -> Samples:
        """The samples to learn from, in the data set's order."""
        return self._draw(self._train)

    def test(self) -> Samples:
        """The samples to measure accuracy on: those held out for validation, if any are."""
        return self._draw(self._test)

    def _draw(self, pool: _Pool) -> Samples:
        rows = pool.rows_of(self.classes)
        x = np.empty((len(rows), pool.source.x.shape[1]), pool.source.x.dtype)
        for start in range(0, len(rows), _ROWS_AT_ONCE):  # So that no second copy is held.
            part = pool.source.x[rows[start : start + _ROWS_AT_ONCE]]
            if self.permutation is not None:
                part = part.take(self.permutation, axis=1)
            x[start : start + _ROWS_AT_ONCE] = part
        output_of_class = np.zeros(max(self.classes) + 1, dtype=np.int64)
        output_of_class[list(self.classes)] = self.outputs
        return Samples(x, output_of_class[pool.source.y[rows]])


@dataclass(frozen=True)
class Curriculum:
    """Tasks in the order of learning, and the input and output widths that a network needs."""

    scenario: Scenario
    inputs: int
    outputs: int
    tasks: list[Task]
    #: Of one sample, as in `Dataset`.
    shape: tuple[int, ...]
    #: The name of each output. Classes that share one are joined by a slash.
    labels: list[str]

    def active(self, task_index: int, seen: int) -> range:
        """The outputs in a task's softmax once `seen` tasks have been met. Tasks count from 0."""
        own = self.tasks[task_index]
        if self.scenario == "class":
            return range(max(task.outputs.stop for task in [own, *self.tasks[:seen]]))
        return own.outputs


def make_tasks(
    dataset: Dataset,
    kind: Kind,
    scenario: Scenario,
    *,
    tasks: int,
    seed: int,
    samples: int | None = None,
    validation: float = 0.0,
    class_order: Sequence[int] | None = None,
) -> Curriculum:
    """Make `tasks` tasks of a data set.

    `samples` caps each task's training samples and its test samples. `validation` is the fraction
    of the training set to hold out and use in place of the test set. `class_order` lists the
    classes that split tasks take in turn.
    """
    _check_settings(kind, scenario, tasks, samples, validation)
    if kind == "split":
        groups = _split_classes(dataset.classes, class_order, tasks, scenario)
    elif class_order is None:
        groups = [tuple(range(dataset.classes))] * tasks
    else:
        raise UnfadingError("Every permuted task has all the classes. Leave out class_order.")

    train, test = _make_pools(dataset, seed, samples, validation)
    _check_not_empty(groups, train, "training")
    _check_not_empty(groups, test, "validation" if validation else "test")

    inputs = dataset.train.x.shape[1]
    sequence: list[Task] = []
    for index, classes in enumerate(groups):
        start = 0 if index == 0 or scenario == "domain" else sequence[-1].outputs.stop
        permutation = None
        if kind == "permuted" and index > 0:
            permutation = generator(seed, "permutation", index).permutation(inputs)
        sequence.append(Task(classes, range(start, start + len(classes)), permutation, train, test))
    labels = _output_names(dataset, sequence)
    return Curriculum(scenario, inputs, len(labels), sequence, dataset.shape, labels)


def _output_names(dataset: Dataset, tasks: Sequence[Task]) -> list[str]:
    names: list[list[str]] = [[] for _ in range(tasks[-1].outputs.stop)]
    for task in tasks:
        for output, member in zip(task.outputs, task.classes, strict=True):
            names[output].append(dataset.labels[member])
    return ["/".join(dict.fromkeys(shared)) for shared in names]


def _split_classes(
    classes: int, class_order: Sequence[int] | None, tasks: int, scenario: Scenario
) -> list[tuple[int, ...]]:
    order = list(range(classes) if class_order is None else class_order)
    if len(order) < 2 or len(set(order)) < len(order) or not set(order) <= set(range(classes)):
        raise UnfadingError(
            f"class_order is {order}. List two or more classes from 0 to {classes - 1}, each once."
        )
    # A head with one output is always right, so there would be nothing to learn.
    most_tasks = len(order) if scenario == "class" else len(order) // 2
    if tasks > most_tasks:
        raise UnfadingError(
            f"{len(order)} classes are too few for {tasks} tasks in the {scenario} scenario. "
            f"Set --tasks to {most_tasks} or fewer."
        )
    if scenario == "domain" and len(order) % tasks:
        raise UnfadingError(
            f"Tasks in the domain scenario share a head, but {len(order)} classes do not make "
            f"{tasks} equal groups. Set --tasks to a divisor of {len(order)}."
        )
    return [tuple(group.tolist()) for group in np.array_split(order, tasks)]


def _make_pools(
    dataset: Dataset, seed: int, cap: int | None, validation: float
) -> tuple[_Pool, _Pool]:
    rows = generator(seed, "training rows").permutation(len(dataset.train))
    if validation and (spans := dataset.train.spans) is not None and are_windows(spans):
        held = held_out_windows(spans, dataset.train.y, validation, generator(seed, "validation"))
        kept, held_out = rows[learnable(spans, held)[rows]], rows[held[rows]]
        return _Pool(dataset.train, kept, cap), _Pool(dataset.train, held_out, cap)
    if validation:
        held_out, kept = np.split(rows, [round(validation * len(rows))])
        return _Pool(dataset.train, kept, cap), _Pool(dataset.train, held_out, cap)
    test_rows = generator(seed, "test rows").permutation(len(dataset.test))
    return _Pool(dataset.train, rows, cap), _Pool(dataset.test, test_rows, cap)


def _check_settings(
    kind: Kind, scenario: Scenario, tasks: int, samples: int | None, validation: float
) -> None:
    if kind not in get_args(Kind):
        raise UnfadingError(f"There are no '{kind}' benchmarks. Choose permuted or split.")
    if scenario not in get_args(Scenario):
        raise UnfadingError(f"There is no '{scenario}' scenario. Choose task, domain or class.")
    if tasks < 1:
        raise UnfadingError(f"--tasks is {tasks}. Set it to 1 or more.")
    if samples is not None and samples < 1:
        raise UnfadingError(f"--samples is {samples}. Set it to 1 or more, or leave it out.")
    if not 0 <= validation < 1:
        raise UnfadingError(f"validation is {validation}. Set it to at least 0 and less than 1.")


def _check_not_empty(groups: Sequence[tuple[int, ...]], pool: _Pool, role: str) -> None:
    present = set(pool.source.y[pool.rows].tolist())
    for number, classes in enumerate(groups, start=1):
        if present.isdisjoint(classes):
            raise UnfadingError(
                f"Task {number} has no {role} samples. "
                "Use more data or fewer --tasks, or change the validation fraction."
            )

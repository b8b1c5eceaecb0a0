"""Convolutional networks on the model, through `Learner`, beside the same ones in PyTorch."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from time import process_time

import numpy as np
from scale import Scale

from unfading.host import Learner, LearningWarning

#: The shape of each network's samples, and how many a turn takes.
NETWORKS = {"resnet8": ((32, 32, 3), 256), "lenet5": ((28, 28), 1024), "cnn1d": ((128, 6), 1024)}
PLAIN_STEPS = {"epochs": 1, "skip": 0, "rate": 0.001, "shifts": 0}
CLASSES, LARGE_BATCH, TURNS = 10, 128, 3

type Way = Callable[[], object]


def pytorch_ways(*arguments: object, trains: bool) -> list[Way]:
    from pytorch_graph import ways  # Only this table needs PyTorch.

    return ways(*arguments, trains=trains)


def convolutions_table(scale: Scale) -> Iterator[str]:
    yield (
        f"| Samples/s, one core | The model | PyTorch at batch 1 | At batch {LARGE_BATCH} "
        f"| Against batch 1 | Against batch {LARGE_BATCH} |"
    )
    yield "| --- | ---: | ---: | ---: | ---: | ---: |"
    for name, (shape, samples) in NETWORKS.items():
        random, samples = np.random.RandomState(0), 4 if scale.tiny else samples
        x, y = random.rand(samples, *shape), random.randint(CLASSES, size=samples)
        with Learner(shape, CLASSES, network=name, **PLAIN_STEPS) as learner:
            learn, predict = partial(learner.learn, x, y), partial(learner.predict, x)
            for work, call in ("training", learn), ("predicting", predict):
                peers = (
                    pytorch_ways(learner.network, x, y, batch, trains=call is learn)
                    for batch in (1, LARGE_BATCH)
                )
                ours, single, batched = (samples / each for each in _best([[call], *peers]))
                yield (
                    f"| `{name}`, {work} | {ours:,.0f} | {single:,.0f} | {batched:,.0f} "
                    f"| {ours / single:.1f}x | {ours / batched:.1f}x |"
                )


def _best(sides: list[list[Way]]) -> list[float]:
    """The sides take turns. Gives the least processor time that any way of each took."""
    best = [inf] * len(sides)
    with warnings.catch_warnings(action="ignore", category=LearningWarning):  # It is given noise.
        for _ in range(TURNS):
            for side, ways in enumerate(sides):
                for way in ways:
                    started = process_time()
                    way()
                    best[side] = min(best[side], process_time() - started)
    return best

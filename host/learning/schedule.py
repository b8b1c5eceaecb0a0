"""How long a lesson lasts, the order of its samples, and how its learning rate falls."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ..seeding import generator
from ..settings.training import Settings
from .samples import Indices, Jobs, Rows

#: The rate falls, and warms up, in this many equal steps.
RATE_STAGES = 10
#: Where the data decides: the first round has about this many steps, in at most so many epochs.
_FIRST_STEPS, _MOST_FIRST_EPOCHS = 4000, 8
#: Another round follows while the share of mistakes falls by this much, up to so many epochs.
_LEAST_GAIN, _MOST_EPOCHS = 0.01, 200
#: It also follows while there are more than this share of the mistakes that guessing makes.
_UNDER_WAY = 0.75
#: The weights shrink by this share at a time, at the full rate.
SHRINKAGE = 1 / 16


@dataclass(frozen=True)
class Stretch:
    """Steps that share their epoch and their rate."""

    #: The share of the rate that is left.
    annealed: float
    samples: Indices
    #: Whether the weights shrink first.
    shrinks: bool


@dataclass
class Lesson:
    """A call of ``learn`` that has not finished."""

    first_step: int
    #: The inputs and jobs, if the methods made them differ from those given.
    training_set: tuple[Rows, Jobs] | None
    #: How many predictions were wrong in each epoch that has begun.
    mistakes: list[int] = field(default_factory=list)

    def stretches(
        self, settings: Settings, jobs: Jobs, step: int, shrink_period: int
    ) -> Iterator[tuple[int, Stretch]]:
        """Those from ``step`` on, each with its epoch. Add to ``mistakes`` as they are learned."""
        samples = len(jobs)
        warm_up = min(settings.warm_up, settings.epochs * samples // 4)
        rises = [-(-warm_up * stage // RATE_STAGES) for stage in range(1, RATE_STAGES)]
        for epoch, (done, total) in enumerate(self._epochs(settings, jobs)):
            first = self.first_step + epoch * samples
            if first + samples <= step and samples:
                continue
            order = generator(settings.seed, "order", first).permutation(samples)
            stages = range(RATE_STAGES if total and settings.anneal < 1 else 0)
            starts = {0, samples, *(-(-total * stage // RATE_STAGES) - done for stage in stages)}
            shrinks = range(-first % shrink_period, samples, shrink_period) if shrink_period else ()
            starts |= {*shrinks, step - first, *(at - first for at in rises)}
            within = sorted(at for at in starts if max(step - first, 0) <= at <= samples)
            for start, stop in pairwise(within):
                stage = (done + start) * RATE_STAGES // total if total else 0
                fallen = (1 - settings.anneal) * stage / (RATE_STAGES - 1)
                risen = (1 + bisect_right(rises, first + start)) / RATE_STAGES
                yield epoch, Stretch(risen * (1 - fallen), order[start:stop], start in shrinks)

    def _epochs(self, settings: Settings, jobs: Jobs) -> Iterator[tuple[int, int]]:
        """For each epoch, how many steps of the annealing are done and how many it has in all.

        With ``most_steps``, rounds at the full rate come first. Each doubles the epochs so far,
        which lets slow progress show.
        """
        samples = len(jobs)
        annealing, most = settings.epochs, min(settings.most_steps // max(samples, 1), _MOST_EPOCHS)
        if samples and most > settings.epochs:
            first = min(-(-_FIRST_STEPS // samples), _MOST_FIRST_EPOCHS, most // 3)
            guessing = 1 - np.bincount(jobs["label"]).max() / samples
            start, stop, before = 0, first, 2.0
            while stop + stop // 2 <= most and stop:
                yield from [(0, 0)] * (stop - start)
                wrong = sum(self.mistakes[start:stop]) / (stop - start) / samples
                annealing, start, stop = max(stop // 2, 1), stop, 2 * stop
                # A hard task may take long to get under way.
                if before - wrong < _LEAST_GAIN and wrong <= _UNDER_WAY * guessing:
                    break
                before = wrong
        yield from ((epoch * samples, annealing * samples) for epoch in range(annealing))

"""Replay: a fixed budget of old samples is learned again beside the new ones."""

from typing import Literal, override

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from unfading.rtl.errors import UnfadingError

from ..grouping import members, rank_within
from ..learning.method import Holds, Method
from ..learning.samples import JOB, Indices, Inputs, Jobs, Rows, widened
from ..learning.view import LearnerView
from .balance import pooled, side_by_side
from .class_means import class_mean_layer
from .exemplars import herding, nearest, share_out
from .variation import Variation

#: Exemplars are chosen among at most this many of a class's samples, so a stream stays bounded.
CANDIDATES = 10_000
#: With fewer a class, the output layer favours the newest classes, and the class means do better.
FEW_EXEMPLARS = 100


class Replay(Method):
    """The state holds the exemplars as ``inputs``, ``jobs`` and ``ranks`` (0 for the best of its
    class in its task), and the current task's candidates as ``new_inputs`` and ``new_jobs``."""

    name, order = "replay", 50
    holds = dict.fromkeys(["inputs", "new_inputs"], Holds.SAMPLES) | dict.fromkeys(
        ["jobs", "new_jobs", "ranks"], Holds.OTHER
    )

    class Settings(Variation):
        """Which samples are kept, and how they are used."""

        exemplars: int = Field(2000, ge=1, le=1_000_000)
        """How many old samples are kept, over all classes."""
        selection: Literal["nearest", "herding", "random"] = "herding"
        """Keep the samples nearest to their class's mean features, those whose own mean is nearest
        to it, or any."""
        rehearsal: float = Field(1000.0, ge=0, le=1000)
        """Exemplars are repeated until each old class is as large as a new one, or there are this
        many for each new sample. With 0 each is used once an epoch."""
        pooling: bool = False
        """Draw each class from its new samples and its exemplars together, in place of `rehearsal`.
        Otherwise a few new samples of a known class weigh as much as all its exemplars."""
        prediction: Literal["softmax", "nearest-mean", "auto"] = "softmax"
        """Predict with the output layer, or the class whose mean features are nearest. `auto`
        takes the means where there are fewer than 100 exemplars a class."""

        @override
        def check_unused(self) -> None:
            if self.prediction == "nearest-mean":
                raise UnfadingError(
                    "Class means need exemplars. Add replay or distill to the method."
                )

    settings: Settings

    @override
    def start(self, learner: LearnerView) -> None:
        budget, classes = self.settings.exemplars, learner.network.outputs
        if budget < classes:
            raise UnfadingError(
                f"{budget} exemplars cannot keep one of each of {classes} classes. "
                f"Set exemplars={classes} or more."
            )
        self.settings.check_images(learner)
        for prefix in "", "new_":
            self.state[f"{prefix}inputs"] = np.zeros((0, learner.network.inputs), np.uint8)
            self.state[f"{prefix}jobs"] = np.zeros(0, JOB)
        self.state["ranks"] = np.zeros(0, np.int64)

    @override
    def training_set(
        self, learner: LearnerView, inputs: Inputs, jobs: Jobs
    ) -> tuple[Inputs | Rows, Jobs]:
        # The task's earlier calls count too, or a stream would forget until it was consolidated.
        old_inputs, old_jobs = self.remembered(learner)
        self._nominate(learner, inputs, jobs)
        if not len(jobs) or not len(old_jobs):
            return inputs, jobs
        random, labels = learner.random("replay", learner.steps), (old_jobs["label"], jobs["label"])
        if self.settings.pooling:
            old, new = pooled(*labels, random)
        else:
            old, new = side_by_side(*labels, random, self.settings.rehearsal)
        old_jobs = widened(old_jobs, jobs[0])
        if self.settings.varies:
            varied = self.settings.vary(learner, (old_inputs, old_jobs, old), (inputs, jobs, new))
            return self.annotate(learner, varied, np.concatenate([old_jobs[old], jobs[new]]))

        used, places = np.unique(old, return_inverse=True)
        inputs, jobs = self.annotate(
            learner,
            np.concatenate([old_inputs[used], inputs]),
            np.concatenate([old_jobs[used], jobs]),
        )
        chosen = np.concatenate([places, len(used) + new], dtype=np.int32)
        return Rows(inputs, chosen), jobs[chosen]

    def annotate(self, learner: LearnerView, inputs: Inputs, jobs: Jobs) -> tuple[Inputs, Jobs]:
        """Add to the exemplars and the new samples that are about to be trained on."""
        return inputs, jobs

    @override
    def output_layer(self, learner: LearnerView) -> NDArray[np.int16] | None:
        settings = self.settings
        few = settings.exemplars < FEW_EXEMPLARS * learner.network.outputs
        by_means = settings.prediction == "nearest-mean" or (settings.prediction == "auto" and few)
        if not (by_means and learner.steps):
            return None
        inputs, jobs = self.remembered(learner)
        return class_mean_layer(learner, inputs, jobs["label"])

    @override
    def consolidate(self, learner: LearnerView) -> None:
        state, budget = self.state, self.settings.exemplars
        inputs, jobs = state["new_inputs"], state["new_jobs"]
        # With all ranks still tied, this tells how many of each class there is room for.
        labels = np.concatenate([jobs["label"], state["jobs"]["label"]])
        shares = np.bincount(labels[share_out(labels, labels, budget)])
        picks = self._pick(learner, inputs, jobs["label"], shares)

        # The newest task comes first, and so wins ties within a class that several tasks share.
        merged = {
            "inputs": np.concatenate([*(inputs[each] for each in picks), state["inputs"]]),
            "jobs": np.concatenate([*(jobs[each] for each in picks), state["jobs"]]),
            "ranks": np.concatenate([*(np.arange(len(each)) for each in picks), state["ranks"]]),
        }
        kept = share_out(merged["jobs"]["label"], merged["ranks"], budget)
        state.update({name: values[kept] for name, values in merged.items()})
        state["new_inputs"], state["new_jobs"] = inputs[:0].copy(), jobs[:0].copy()

    @override
    def remembered(self, learner: LearnerView) -> tuple[Inputs, Jobs]:
        state = self.state
        return (
            np.concatenate([state["inputs"], state["new_inputs"]]),
            np.concatenate([state["jobs"], state["new_jobs"]]),
        )

    @override
    def forget(self, learner: LearnerView, labels: Indices) -> None:
        for names in ("jobs", "inputs", "ranks"), ("new_jobs", "new_inputs"):
            kept = ~np.isin(self.state[names[0]]["label"], labels)
            self.state.update({name: self.state[name][kept] for name in names})

    def drop_repeats(self, labels: Indices) -> None:
        """Keep only the first of any equal samples of these classes."""
        for names in ("jobs", "inputs", "ranks"), ("new_jobs", "new_inputs"):
            y, inputs = self.state[names[0]]["label"], self.state[names[1]]
            kept = ~np.isin(y, labels)
            kept[np.unique(np.column_stack([y, inputs]), axis=0, return_index=True)[1]] = True
            self.state.update({name: self.state[name][kept] for name in names})

    def _nominate(self, learner: LearnerView, inputs: Inputs, jobs: Jobs) -> None:
        inputs = np.concatenate([self.state["new_inputs"], inputs])
        jobs = np.concatenate([self.state["new_jobs"], jobs])
        lots = learner.random("candidates", learner.steps).permutation(len(jobs))
        kept = rank_within(jobs["label"], lots) < max(CANDIDATES, self.settings.exemplars)
        self.state["new_inputs"], self.state["new_jobs"] = inputs[kept], jobs[kept]

    def _pick(
        self, learner: LearnerView, inputs: Inputs, labels: Indices, shares: Indices
    ) -> list[Indices]:
        """Each class's share of the rows, best first."""
        selection, classes = self.settings.selection, dict(members(labels))
        if selection == "random":
            random = learner.random("exemplars", learner.task)
            return [random.permutation(rows)[: shares[label]] for label, rows in classes.items()]
        choose = nearest if selection == "nearest" else herding
        # A frozen backbone's features never drift, so a mean matched in them stays matched.
        has_backbone = learner.settings.network == "resnet18"
        features = inputs if has_backbone else learner.frozen().features(inputs)
        return [rows[choose(features[rows], shares[label])] for label, rows in classes.items()]

"""How well a learner does on each class, and which classes it confuses."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from ..datasets.wording import listed, shortened
from .verdict import Verdict

#: With more classes than this, only the worst are listed.
_MOST_LISTED = 20


@dataclass(frozen=True)
class Performance:
    """Answers for samples that had not been learned."""

    #: ``held-out``, ``cross-validation`` or ``the test set``.
    source: str
    #: Every class, whether or not it could be tested.
    labels: list[str]
    #: How many samples of one class were taken for another, or for itself.
    confusion: Counter[tuple[str, str]]

    @classmethod
    def of(cls, verdict: Verdict | None, labels: list[str]) -> Self | None:
        """What a learner's last trial showed, if it had samples to test on."""
        if not verdict or verdict.source == "training" or not verdict.confusion:
            return None
        counts = {(labels[truth], labels[answer]): n for truth, answer, n in verdict.confusion}
        return cls(verdict.source, labels, Counter(counts))

    @property
    def accuracy(self) -> float:
        """Over all the samples."""
        return sum(self.confusion[label, label] for label in self.labels) / self.confusion.total()

    @property
    def recalls(self) -> dict[str, float]:
        """The share that is right of each class that was tested."""
        tested = self._tested()
        return {label: self.confusion[label, label] / tested[label] for label in tested}

    def __str__(self) -> str:
        tested, recalls = self._tested(), self.recalls
        shown = sorted(tested, key=recalls.__getitem__)[:_MOST_LISTED]
        width = max(len(shortened(label, 30)) for label in shown)
        lines = [
            f"Each class, by {self.source}{' samples' * (self.source == 'held-out')}: "
            f"{self.accuracy:.1%} of {tested.total():,} right"
            + f" (the worst {len(shown)} are listed)"
            * (len(shown) < len(tested))
        ]
        for label in filter(shown.__contains__, tested):
            wrong = [(b, n) for (a, b), n in self.confusion.most_common() if a == label != b]
            taken = ", ".join(f"{shortened(other, 30)} ({n:,})" for other, n in wrong[:3])
            lines.append(
                f"  {shortened(label, 30):{width}} {recalls[label]:4.0%} of {tested[label]:,}"
                + f", taken for {taken}" * bool(wrong)
            )
        if untested := [shortened(label, 30) for label in self.labels if label not in tested]:
            lines.append(f"  Not tested: {listed(untested)}")
        return "\n".join(lines)

    def _tested(self) -> Counter[str]:
        tested = Counter(dict.fromkeys(self.labels, 0))
        for (label, _), count in self.confusion.items():
            tested[label] += count
        return +tested

"""The settings that a ``Classifier`` takes."""

from typing import Literal

from pydantic import ConfigDict

from ..settings.experiment import Saving
from ..settings.group import Checked, Listed
from ..settings.reading import Reading
from ..settings.training import Settings


class Guards(Checked):
    """What would otherwise be stopped. A folder does not remember it."""

    allow: Listed[Literal["shift", "damage", "repeat"]] = ()
    """Learn samples of known labels that lie far from the earlier ones; save a task that has ruined
    the earlier classes; or learn the same data as the last task again."""


class Policy(Checked):
    """How a learner answers and adapts. A folder remembers it, and it may change."""

    head: Literal["auto", "network", "prototypes", "lda", "lda-hidden"] = "auto"
    """What predicts. `auto` tests each on samples that it has not learned."""
    adapt: bool = True
    """Where known classes have drifted, their new samples count for more than the old."""


class Options(Policy, Guards, Saving, Reading, Settings):
    """All of them."""

    model_config = ConfigDict(extra="allow")

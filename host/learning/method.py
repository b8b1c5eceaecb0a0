"""The contract through which a method, built in or a user's own, takes part in learning."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import count, takewhile
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from unfading.firmware.network import Needs, Rule
from unfading.rtl.errors import UnfadingError

from ..settings.group import Checked
from .arguments import Arguments, recorded_arguments
from .samples import Inputs, Jobs, Rows
from .view import LearnerView

#: An array for each layer, from the input up.
type Layers = Sequence[NDArray[Any]]


class Holds(Enum):
    """What an array of a method's state holds, so that it can follow the learner's changes."""

    #: A row of input codes for each sample. They are rescaled as the inputs are.
    SAMPLES = auto()
    #: For each layer, the codes of its weights at some time. They change as the weights do.
    WEIGHTS = auto()
    #: For each layer, a curvature for each weight, as ``penalty`` returns.
    IMPORTANCE = auto()
    #: An entry for each output along its last axis. New outputs get zeros.
    OUTPUTS = auto()
    #: Rows of means of the codes that the last layer is given. They follow the inputs' scale.
    MEANS = auto()
    #: Summed outer products of differences between such codes. They follow it too.
    SCATTER = auto()
    #: Anything that depends neither on the inputs' scale nor on the number of outputs.
    OTHER = auto()


class Method:
    """Override the hooks that you need. Each may use the ``LearnerView`` that it is given."""

    #: For ``--method``. By default it is the class's own name, in lower case.
    name: ClassVar[str] = "method"
    #: Names that stand for this method together with others, as ``esa`` does.
    aliases: ClassVar[tuple[str, ...]] = ()
    #: Methods whose work this one includes, and which are left out beside it.
    replaces: ClassVar[tuple[str, ...]] = ()
    #: The methods' hooks are called in this order, and then in the order that they are named in.
    order: ClassVar[int] = 100
    #: What the firmware compiler must make room for.
    needs = Needs()
    #: What each array of ``state`` is, by its name. A layer's number is no part of the name.
    holds: ClassVar[Mapping[str, Holds]] = {}
    #: Defaults for settings that are not the method's own, such as ``rate``.
    defaults: ClassVar[Mapping[str, Any]] = {}

    class Settings(Checked):
        """The method's own settings. The learner puts their values in ``self.settings``."""

    settings: Any
    #: All that the method remembers on the host. Checkpoints save it.
    state: dict[str, np.ndarray]
    _made_with: Arguments

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        """Here, so that a subclass need not call ``__init__``, nor keep what it was made with."""
        self = super().__new__(cls)
        vars(self).update(state={}, _made_with=recorded_arguments(cls, arguments, keywords))
        return self

    def __init__(self) -> None:
        """Takes nothing: settings are given to the learner."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "tally"):
            raise UnfadingError(
                f"{cls.__name__} has the hook tally, which is now part of observe. Rename it to "
                "observe(learner, inputs, jobs), and write inputs for inputs[chosen]."
            )
        if not (isinstance(cls.Settings, type) and issubclass(cls.Settings, Checked)):
            raise UnfadingError(f"In {cls.__name__}, write class Settings(Method.Settings).")
        for name, usual in ("name", cls.__name__.lower()), ("aliases", ()), ("order", Method.order):
            if name not in vars(cls):
                setattr(cls, name, usual)
        cls.name = re.sub(r"[^\w-]+", "-", str(cls.name).lower())  # Folders are named by it too.

    def keep_layers(self, name: str, layers: Layers) -> None:
        """Put an array for each layer in ``state``, as ``name0``, ``name1`` and so on."""
        self.state.update({f"{name}{layer}": each for layer, each in enumerate(layers)})

    def kept_layers(self, name: str) -> list[np.ndarray]:
        """Those arrays again, or none if they have not been kept yet."""
        names = takewhile(self.state.__contains__, (f"{name}{layer}" for layer in count()))
        return [self.state[each] for each in names]

    def held(self, name: str) -> tuple[Holds | None, int]:
        """What an array of ``state`` is declared to hold; and the layer in its name, or -1."""
        stem = name.rstrip("0123456789")
        return self.holds.get(name) or self.holds.get(stem), int(name[len(stem) :] or -1)

    def start(self, learner: LearnerView) -> None:
        """The device holds a new network."""

    def training_set(
        self, learner: LearnerView, inputs: Inputs, jobs: Jobs
    ) -> tuple[Inputs | Rows, Jobs]:
        """Change what one call of ``learn`` trains on, before it is shuffled."""
        return inputs, jobs

    def rule(self, learner: LearnerView, rule: Rule) -> Rule:
        """Change what the device does on each step. Called before each batch."""
        return rule

    def observe(self, learner: LearnerView, inputs: Rows, jobs: Jobs) -> None:
        """See samples that the device has just learned from, as it received them."""

    def learned(self, learner: LearnerView, inputs: Inputs, jobs: Jobs) -> None:
        """A call of ``learn`` has ended. See the samples that it was given, each once."""

    def consolidate(self, learner: LearnerView) -> None:
        """The current task has ended. The gates and the penalty are asked for next."""

    def remembered(self, learner: LearnerView) -> tuple[Inputs, Jobs] | None:
        """The samples that it keeps to train on again, if it keeps some of every class.

        A ``Classifier`` tests on them that a task has not ruined the earlier ones.
        """
        return None

    def forget(self, learner: LearnerView, labels: NDArray[np.integer]) -> None:
        """Drop any samples of these classes, which the user has said are outdated."""

    def output_layer(self, learner: LearnerView) -> NDArray[np.int16] | None:
        """Codes to predict with in place of the last layer's weights."""
        return None

    def gates(self, learner: LearnerView) -> Layers | None:
        """For each region of ``learner.memory.gates``, a factor from 0 to 1 on the updates of
        each neuron's weights during the next task. The gates of several methods multiply."""
        return None

    def filter_gates(self, learner: LearnerView) -> Layers | None:
        """The same for each of ``learner.network.kernels``, with a factor for each filter."""
        return None

    def penalty(self, learner: LearnerView) -> Layers | None:
        """For each weight, the ``c`` of a loss ``c / 2 * (weight - its value now) ** 2`` during
        the next task. Takes ``Needs(penalties=True)``. The penalties of several methods add."""
        return None

    def remedy(self, learner: LearnerView, saturated: bool) -> str | None:
        """What to try when weights have ``saturated`` or, if not, accuracy has collapsed."""
        too_stiff = self.needs.penalties and learner.task and not saturated
        return f"a lower strength of {self.name}'s penalty" if too_stiff else None

"""The public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unfading.firmware.network import Needs, Rule
    from unfading.rtl.errors import UnfadingError

    from .classifier.classifier import Classifier
    from .classifier.predictor import Predictor
    from .datasets import load_dataset
    from .devices import open_device
    from .errors import LearningWarning
    from .experiments.results import Result
    from .experiments.running import train
    from .learning.frozen import FrozenNetwork
    from .learning.learner import Learner
    from .learning.method import Holds, Method
    from .learning.samples import Rows, make_jobs, widened
    from .learning.view import LearnerView
    from .profiling import profile
    from .saved.learners import load_learner, save_learner

__all__ = [
    "Classifier",
    "FrozenNetwork",
    "Holds",
    "Learner",
    "LearnerView",
    "LearningWarning",
    "Method",
    "Needs",
    "Predictor",
    "Result",
    "Rows",
    "Rule",
    "UnfadingError",
    "load_dataset",
    "load_learner",
    "make_jobs",
    "open_device",
    "profile",
    "save_learner",
    "train",
    "widened",
]

# Imported on first use, so that `unfading --help` does not wait for NumPy and Amaranth.
_MODULES = {
    "FrozenNetwork": ".learning.frozen",
    "make_jobs": ".learning.samples",
    "widened": ".learning.samples",
    "Holds": ".learning.method",
    "LearnerView": ".learning.view",
    "Rows": ".learning.samples",
    "load_learner": ".saved.learners",
    "save_learner": ".saved.learners",
    "Classifier": ".classifier.classifier",
    "Learner": ".learning.learner",
    "LearningWarning": ".errors",
    "Method": ".learning.method",
    "Needs": "unfading.firmware.network",
    "Predictor": ".classifier.predictor",
    "Result": ".experiments.results",
    "Rule": "unfading.firmware.network",
    "UnfadingError": "unfading.rtl.errors",
    "load_dataset": ".datasets",
    "open_device": ".devices",
    "profile": ".profiling",
    "train": ".experiments.running",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)

"""Defaults that suit a user's own data, where those of the benchmarks were tuned to theirs."""

from collections.abc import Collection, Sequence
from math import prod
from typing import Any

import numpy as np

from unfading.rtl.errors import UnfadingError

from ..datasets.raw_data import is_series
from ..datasets.scaling import Scaling
from ..datasets.summary import Summary
from ..networks.bodies import cnn1d
from ..networks.pretrained import Pretrained
from ..settings.training import Settings
from .method import Method

#: An MLP on at most this many features is small: its steps and its exemplars cost little.
_FEW_FEATURES = 256
#: The values that a small network's exemplars may hold in all, and the most exemplars.
_EXEMPLAR_VALUES, _MOST_EXEMPLARS = 200_000, 10_000
#: Plain SGD's rate, and the sum of squares of the inputs that it suits, which MNIST's nearly have.
_RATE, _POWER = Settings.of({}).rate, 100
#: Where the weights shrink, quieter inputs get up to this many times that rate, on up to so many
#: samples. And no class may be more than this much too loud for the rate.
_BOOST, _BOOSTED_SAMPLES = 3, 12_000
#: The weights shrink as under a prior with this precision for each feature, up to so many; and no
#: more than they would with so many samples.
_PRIOR, _PRIOR_FEATURES, _FEWEST_SAMPLES = 1 / 4, 20, 2500
#: The same for cnn1d, whatever its inputs.
_SERIES_PRIOR, _FEWEST_SERIES = 2.5, 250
#: Beside loud classes the quiet ones need large weights, so there is as little as this of that.
_LEAST_EVEN = 1 / 4
#: The most steps where the weights shrink. Elsewhere long training overfits, so there are this many
#: for each class, and at least so many.
_MOST_STEPS, _STEPS_A_CLASS, _LEAST_STEPS = 1_000_000, 3000, 20_000
#: A minor lesson is one pass at this share of the rate, so that it unsettles nothing.
_MINOR_RATE = 1 / 3


def kind_of_network(shape: tuple[int, ...], given: Collection[str]) -> dict[str, Any]:
    """The ``network`` for samples of this shape, where it is not ``given`` and not the usual."""
    if "network" in given or not is_series(shape):
        return {}
    try:
        cnn1d(shape[0], shape[1], weight_point=13)
    except UnfadingError:  # Too many steps or channels for a convolution.
        return {}
    return {"network": "cnn1d"}


def suited_network(scaling: Scaling, usual: Settings, given: Collection[str]) -> dict[str, Any]:
    """What is chosen once, from the shape of a sample, where it is not ``given``."""
    chosen: dict[str, Any] = {} if scaling.of_pixels else {"contrast": 1}  # They are standardised.
    if _is_small(scaling, usual):
        exemplars = min(_EXEMPLAR_VALUES // prod(scaling.shape), _MOST_EXEMPLARS)
        # Few inputs need large weights, so these get twice the usual range.
        chosen |= {"hidden": (100,), "weight_point": 12}
        chosen |= {"exemplars": exemplars} if exemplars > 2000 else {}
    return {name: chosen[name] for name in chosen if name not in given}


def suited_training(
    scaling: Scaling,
    seen: Summary,
    usual: Settings,
    given: Collection[str],
    samples: int | None,
    *,
    minor: bool = False,
    pretrained: Pretrained | None = None,
) -> dict[str, Any]:
    """What is chosen for each lesson, from all that has been ``seen``, where it is not ``given``.

    Shrinking fades whatever is not trained on. So it is only for a lesson that has every class,
    in that many different ``samples``. A ``minor`` one only adds a little to what is known.
    """
    powers = scaling.powers(seen)
    chosen: dict[str, Any] = {"pooling": "rehearsal" not in given}
    boost, steps = 1.0, max(_STEPS_A_CLASS * len(powers), _LEAST_STEPS)
    if len(powers) < 2:  # There is nothing to tell apart yet.
        chosen["epochs"], steps = 1, 0
    elif samples and _is_small(scaling, usual):
        prior = _PRIOR * min(prod(scaling.shape), _PRIOR_FEATURES)
        evenness = np.clip(np.median(powers) / max(powers.mean(), 1e-9), _LEAST_EVEN, 1)
        chosen["shrink"] = _rounded(prior / max(samples, _FEWEST_SAMPLES) * evenness)
        boost = max(_BOOST * min(_BOOSTED_SAMPLES / samples, 1), 1)
        steps = _MOST_STEPS
    elif samples and usual.network == "cnn1d":
        chosen["shrink"] = _rounded(_SERIES_PRIOR / max(samples, _FEWEST_SERIES))
    if usual.network == "mlp":  # Otherwise the dense layers do not see the inputs themselves.
        loudness = max(powers.mean(), powers.max() / _BOOST, 1) / _POWER
        chosen["rate"] = _rounded(min(usual.rate / loudness, max(usual.rate, _RATE * boost)))
    if pretrained and pretrained.only_adapts:  # Long training would undo what it came with.
        steps = 0
    if minor:
        chosen["rate"] = _rounded(chosen.get("rate", usual.rate) * _MINOR_RATE)
        chosen["epochs"], steps = 1, 0
    chosen["most_steps"] = 0 if "epochs" in given else steps
    return {name: chosen[name] for name in chosen if name not in given}


def remembers(methods: Sequence[Method]) -> bool:
    """Whether any keeps samples of every class."""
    return any(type(method).remembered is not Method.remembered for method in methods)


def rehearses(methods: Sequence[Method], settings: Settings) -> bool:
    """Whether later lessons train on every class, with nothing that ties the weights."""
    tied = settings.weight_decay or any(method.needs.penalties for method in methods)
    return remembers(methods) and not tied


def preferred(methods: Sequence[Method]) -> set[str]:
    """The settings that methods have their own defaults for, which stand as if they were given."""
    return {name for method in methods for name in method.defaults}


def _is_small(scaling: Scaling, usual: Settings) -> bool:
    return prod(scaling.shape) <= _FEW_FEATURES and usual.network == "mlp"


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")

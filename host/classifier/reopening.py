"""What opening a stored learner has to check, and to make up for."""

import numpy as np

from unfading.rtl.errors import UnfadingError

from ..datasets.scaling import Scaling
from ..datasets.summary import Summary
from ..learning.catalogue import Catalogue
from ..learning.learner import Learner
from ..settings.training import Settings

#: The learner's arrays are laid out by these, so they last as long as it does.
_LASTING = (
    "preset",
    "network",
    "hidden",
    "weight_decay",
    "input_mean",
    "input_std",
    "output_labels",
)
#: A folder that has no summary of its data, and no samples to make one of, is taken to have seen
#: this many of each class, within so many spreads of the offset.
_GUESSED_COUNT, _GUESSED_REACH = 10, 4


def check_lasting(before: Settings, now: Settings, catalogue: Catalogue) -> None:
    """Refuse to change a setting that a learner cannot follow."""
    changed = [name for name in _LASTING if getattr(now, name) != getattr(before, name)]
    # The catalogue adds the methods that it was handed to both, and `restore` checks those.
    changed += ["method"] * (catalogue.parts(now.method) != catalogue.parts(before.method))
    changed += ["weight_point"] * (now.weight_point > before.weight_point)
    if changed:
        raise UnfadingError(
            f"This learner has {changed[0]} = {getattr(before, changed[0])!r}, which cannot "
            f"{'rise' if changed[0] == 'weight_point' else 'change'}. Leave that setting out, or "
            "choose a new folder."
        )


def guessed_summary(learner: Learner, scaling: Scaling) -> Summary:
    """Format 1 kept no summary."""
    classes, features = learner.network.outputs, int(np.prod(scaling.shape))
    offset, spread = np.array(scaling.offset), np.array(scaling.spread)
    if (remembered := learner.remembered()) and learner.settings.network != "resnet18":
        codes, y = remembered
        return Summary.of(scaling.features(codes), y, classes)
    if scaling.of_pixels:
        offset, spread = spread / 2, spread / 2 / _GUESSED_REACH
    reach = _GUESSED_REACH * spread
    figures = (offset, np.square(spread), offset - reach, offset + reach)
    return Summary(
        np.full(classes, _GUESSED_COUNT), *(np.full((classes, features), each) for each in figures)
    )

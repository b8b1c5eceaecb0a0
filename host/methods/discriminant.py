"""Linear discriminant analysis (LDA): classes as clouds of one shape around their own means.

Few samples show that shape badly, so it is shrunk towards a cloud of independent features.
"""

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.formats import ACTIVATION_POINT, WORD_MAX, WORD_MIN

from ..learning.samples import Inputs
from ..portable import Floats, product, solve, whole_product

#: The code of 1, by which a layer's bias is multiplied.
ONE = 1 << ACTIVATION_POINT
#: Scaled features count this many steps to a deviation, and at most so many, to sum exactly.
STEPS, MOST_STEPS = 256, 1 << 18
#: A feature is taken to vary within its classes by at least this share of the mean variance.
_FLOOR = 1 / 16
#: Outputs are scaled to at most this on typical inputs, which leaves room for others.
LARGEST_OUTPUT = 32 * ONE


def deviations(within: Floats, overall: Floats) -> Floats:
    """What to divide each feature by, given its variance ``within`` classes and ``overall``."""
    return np.sqrt(within + _FLOOR * overall.mean() + 1)


def from_scatter(counts: NDArray[np.integer], means: Floats, scatter: Floats) -> Floats:
    """A layer, with the bias last, from the summed outer products of samples less their means."""
    within = np.diagonal(scatter) / counts.sum()
    scale = deviations(within, within + means.var(axis=0))
    scatter = scatter / scale / scale[:, None]
    centred = (means - means.mean(axis=0)) / scale
    weights = solve(_shrunk(scatter, counts.sum(), *means.shape)[0], centred.T)
    return _layer(weights / scale[:, None], means)


def from_residuals(residuals: Floats, means: Floats, scale: Floats) -> Floats:
    """The same from those differences themselves, which is quicker for fewer than features."""
    rows = np.rint(residuals * (STEPS / scale)).clip(-MOST_STEPS, MOST_STEPS)
    centred = ((means - means.mean(axis=0)) / scale).T
    if len(rows) >= len(scale):
        weights = solve(_shrunk(whole_product(rows.T, rows), len(rows), *means.shape)[0], centred)
    else:  # By Woodbury's identity.
        gram, ridge = _shrunk(whole_product(rows, rows.T), len(rows), *means.shape)
        weights = (centred - product(rows.T, solve(gram, product(rows, centred)))) / ridge
    return _layer(weights / scale[:, None], means)


def outputs(layer: Floats, inputs: Inputs | Floats) -> Floats:
    """What a layer of real weights gives."""
    return product(np.asarray(inputs, np.float64), layer[:-1]) + layer[-1] * ONE


def output_codes(
    layer: Floats, typical: Inputs | Floats, known: NDArray[np.bool_], weight_point: int
) -> NDArray[np.int16]:
    """A layer for the ``known`` classes, as large as its codes and ``typical`` inputs allow.

    Its outputs must sum to zero. The other classes then never win.
    """
    largest = np.abs(outputs(layer, typical)).max() / (LARGEST_OUTPUT << weight_point)
    codes = np.zeros((len(layer), len(known)), np.int16)
    codes[-1] = WORD_MIN
    codes[:, known] = np.rint(layer / (max(largest, np.abs(layer).max() / WORD_MAX) or 1))
    return codes


def _shrunk(gram: Floats, samples: int, classes: int, features: int) -> tuple[Floats, float]:
    """A scatter or Gram matrix with a ridge on its diagonal, and that ridge."""
    trace, squares = np.diagonal(gram).sum(), np.square(gram).sum()
    # Oracle approximating shrinkage (Chen and others, 2010) suits the covariance itself.
    uneven = (samples - classes + 1 - 2 / features) * (squares - trace * trace / features)
    share = min(((1 - 2 / features) * squares + trace * trace) / uneven, 1) if uneven > 0 else 1
    # Its inverse needs more, where there are few samples to a feature.
    trusted = max((1 - share) * samples / (samples + features), 1e-6)
    ridge = float((1 - trusted) / trusted * trace / features) or 1.0
    return gram + ridge * np.eye(len(gram)), ridge


def _layer(weights: Floats, means: Floats) -> Floats:
    bias = -(weights.T * (means + means.mean(axis=0))).sum(axis=1) / 2
    return np.vstack([weights, (bias - bias.mean()) / ONE])

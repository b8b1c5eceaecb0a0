"""Kernel ridge regression as a network with a hidden neuron for each sample.

A Gaussian kernel ``exp(-g |x - e|^2)`` is ``exp(-g |x|^2)`` times a function of ``x . e``. The
first factor is the same for all classes, and can go. The second is close to a straight line with
one bend. So a ReLU for each sample ``e``, and a linear term for each class, come near to the whole.
"""

import numpy as np

from ..methods.discriminant import ONE, STEPS, outputs
from ..portable import Floats, exp, product, solve, whole_product
from .examples import Examples, in_steps

#: With samples scaled to a mean squared length of one: the kernel's ``g``, the ridge, and how far
#: along a sample its neuron begins to fire.
_NARROWNESS, _RIDGE, _BEND = 0.6, 0.1, 0.2
#: The share of a linear discriminant in the answer, which steadies it where samples are fewest.
_LINEAR_SHARE = 0.4


def neurons(examples: Examples) -> int:
    """The width of the hidden layer."""
    return len(examples) + 2 * len(examples.labels)


def prototype_layers(examples: Examples, discriminant: Floats) -> tuple[Floats, Floats]:
    """The hidden layer and the output layer, as real weights with the bias last."""
    centre, classes = examples.means.mean(axis=0), len(examples.labels)
    rows = in_steps(examples.codes, centre, examples.scale)
    gram = whole_product(rows, rows.T)
    size = np.diagonal(gram).mean() + 1
    gram /= size
    squares = np.diagonal(gram)
    kernel = exp(-_NARROWNESS * (squares + squares[:, None] - 2 * gram).clip(min=0))

    # A small class speaks up, or its large neighbours would drown it out.
    voices = 1 / np.sqrt(np.bincount(examples.y)[examples.y, None])
    targets = ((examples.y[:, None] == examples.labels) - 1 / classes) * voices
    shares = solve(kernel + np.diag(_RIDGE / examples.weights), targets)
    shares *= exp(np.array(-_NARROWNESS)) / (targets.std() or 1)

    lengths = np.sqrt(squares + 1e-9)
    level, slope, bend = _bent_lines(kernel, gram / lengths[:, None], squares)
    along = (rows / lengths[:, None] * (STEPS / size / examples.scale)).T
    along = np.vstack([along, -product(centre[None], along) / ONE])
    linear = product(along, slope[:, None] * shares)
    linear[-1] += (level[:, None] * shares).sum(axis=0) / ONE
    linear += discriminant * (_LINEAR_SHARE / (outputs(discriminant, examples.codes).std() or 1))
    along[-1] -= _BEND / ONE

    # Two ReLUs pass a linear term: one takes its positive part, and one its negative.
    identity = np.eye(classes)
    top = np.vstack([bend[:, None] * shares, identity, -identity, np.zeros(classes)])
    return np.hstack([along, linear, -linear]), top


def _bent_lines(kernel: Floats, along: Floats, squares: Floats) -> Floats:
    """For each sample's row, the level, slope and bend that fit its kernel best."""
    fading = exp(-_NARROWNESS * squares)
    terms = [np.broadcast_to(fading, along.shape), fading * along]
    terms.append(fading * np.maximum(along - _BEND, 0))
    sums = np.array([[(a * b).sum(axis=1) for b in (*terms, kernel)] for a in terms])
    sums = sums.transpose(2, 0, 1)
    return solve(sums[..., :3] + 1e-4 * np.eye(3), sums[..., 3:])[..., 0].T

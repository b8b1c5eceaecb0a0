"""A floating-point network that shares no code with the model, to judge it by."""

from math import frexp, ldexp, prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.pooling import MaxPooling


class Trace:
    """One sample's way through a network.

    If `rounds`, each output is rounded to its layer's point and a mean's factor to 14 bits, so that
    the same neurons fire and win as in fixed point. Deltas are never rounded.
    """

    def __init__(self, network, weights, x, *, rounds=False):
        self.network, self.rounds, matrices = network, rounds, iter(weights)
        #: The outputs of each layer of the body, and at -1 the sample.
        self.nodes = {-1: x.reshape(network.body[0].image) if network.body else x}
        self._kernels = {}
        for node, layer in enumerate(network.body):
            if isinstance(layer, Convolution):
                self._kernels[node] = next(matrices)
            sums = self._sums(node, layer) + (self.nodes[node + layer.added] if layer.added else 0)
            self.nodes[node] = self._output(sums, layer.rectified, layer.point)
        self._head = list(matrices)
        #: The head's inputs, and the outputs of each of its layers.
        self.levels = [self._output(self.nodes[len(network.body) - 1].ravel(), False)]
        for matrix in self._head:
            sums = self.levels[-1] @ matrix[:-1] + matrix[-1]
            self.levels.append(self._output(sums, matrix is not self._head[-1]))
        self.logits = self.levels[-1]

    def gradients(self, error):
        """For each matrix, given a loss's gradient at the logits."""
        found, body = [], self.network.body
        for depth, matrix in reversed(list(enumerate(self._head))):
            found.append(np.outer([*self.levels[depth], 1], error))
            error = matrix[:-1] @ error * (self.levels[depth] > 0 if depth else 1)
        deltas = {node: np.zeros(each.shape) for node, each in self.nodes.items()}
        deltas[len(body) - 1] += error.reshape(deltas[len(body) - 1].shape)
        for node, layer in reversed(list(enumerate(body))):
            own = deltas[node] * (self.nodes[node] > 0 if layer.rectified else 1)
            if layer.added:
                deltas[node + layer.added] += own
            deltas[node + layer.source] += _folded(layer, self._spread(node, layer, own))
            if node in self._kernels:
                sum_of = "yxijc,yxc->ijc" if layer.depthwise else "yxijc,yxf->ijcf"
                rows = np.einsum(sum_of, self._windows(node, layer), own)
                found.append(np.vstack([rows.reshape(-1, layer.filters), own.sum((0, 1))]))
        return found[::-1]

    def _sums(self, node, layer):
        windows = self._windows(node, layer)
        if isinstance(layer, MaxPooling):
            return windows.max((2, 3))
        if node not in self._kernels:
            return windows.sum((2, 3)) * self._share(layer)
        sum_of = "yxijc,ijc->yxc" if layer.depthwise else "yxijc,ijcf->yxf"
        return np.einsum(sum_of, windows, self._taps(node, layer)) + self._kernels[node][-1]

    def _spread(self, node, layer, deltas):
        """The deltas of each entry of each window."""
        windows = self._windows(node, layer)
        if node in self._kernels:
            sum_of = "yxc,ijc->yxijc" if layer.depthwise else "yxf,ijcf->yxijc"
            return np.einsum(sum_of, deltas, self._taps(node, layer))
        if isinstance(layer, MaxPooling):
            winners = windows.reshape(*deltas.shape[:2], -1, deltas.shape[2]).argmax(2)
            taps = np.arange(prod(layer.kernel)).reshape(*layer.kernel, 1)
            return deltas[:, :, None, None] * (winners[:, :, None, None] == taps)
        return np.broadcast_to(deltas[:, :, None, None] * self._share(layer), windows.shape)

    def _windows(self, node, layer):
        """By position down and across, tap down and across, and channel."""
        (top, left, bottom, right), (down, across) = layer.padding, layer.stride
        image = np.pad(
            self.nodes[node + layer.source],
            [(top, bottom), (left, right), (0, 0)],
            constant_values=-np.inf if isinstance(layer, MaxPooling) else 0,
        )
        windows = sliding_window_view(image, layer.kernel, (0, 1))[::down, ::across]
        return np.moveaxis(windows, 2, -1)

    def _taps(self, node, layer):
        channels = () if layer.depthwise else layer.image[2:]
        return self._kernels[node][:-1].reshape(*layer.kernel, *channels, layer.filters)

    def _share(self, layer):
        fraction, exponent = frexp(1 / prod(layer.kernel))
        return ldexp(round(fraction * 2**14) / 2**14 if self.rounds else fraction, exponent)

    def _output(self, sums, rectified, point=8):
        sums = np.floor(sums * 2**point + 0.5) / 2**point if self.rounds else sums
        return np.maximum(sums, 0) if rectified else sums


def _folded(layer, windows):
    """Adds up, for each pixel of the layer's input, the windows' entries that stand for it."""
    (height, width, channels), (top, left, bottom, right) = layer.image, layer.padding
    image = np.zeros((top + height + bottom, left + width + right, channels))
    for y, x in np.ndindex(windows.shape[:2]):
        corner = image[y * layer.stride[0] :, x * layer.stride[1] :]
        corner[: layer.kernel[0], : layer.kernel[1]] += windows[y, x]
    return image[top : top + height, left : left + width]


def finite_differences(loss, weights):
    """The gradient of `loss()`, which reads `weights`."""
    gradients, before = [np.zeros_like(matrix) for matrix in weights], loss()
    for matrix, gradient in zip(weights, gradients, strict=True):
        for place in np.ndindex(matrix.shape):
            matrix[place] += 2**-24
            gradient[place] = (loss() - before) * 2**24
            matrix[place] -= 2**-24
    return gradients

"""Runs a network in real numbers, forward and backward, to see how large its values are.

The factors of every matrix product are first rounded to 17 bits. Their sums are then exact in any
order, so BLAS gives the same bits on every machine.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unfading.firmware.graph import SAMPLE
from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.dense import Dense
from unfading.firmware.layers.layer import Layer
from unfading.firmware.layers.pooling import MaxPooling
from unfading.firmware.network import Network

from ...portable import Floats

_BITS, _LEAST_EXPONENT, _VALUES_AT_ONCE = 17, -400, 1 << 20


@dataclass
class Size:
    """How large some values are, over the samples so far."""

    largest: float = 0.0
    _squares: float = 0.0
    _samples: int = 0

    @property
    def power(self) -> float:
        """The mean sum of their squares in a sample."""
        return self._squares / self._samples

    def see(self, values: Floats) -> None:
        """Take in some more samples."""
        self.reach(values)
        self._squares += float(np.square(values).sum())
        self._samples += len(values)

    def reach(self, values: Floats) -> None:
        """Take in values that must fit, but do not count otherwise."""
        self.largest = max(self.largest, float(values.max()), -float(values.min()))


@dataclass(frozen=True)
class Sizes:
    """For each node. The deltas and gradients are those of an output error of size one."""

    outputs: list[Size]
    deltas: list[Size]
    gradients: list[Size]
    logits: Floats


@dataclass(frozen=True)
class FloatNetwork:
    """Its *nodes* are the body's layers and then the head's. Their binary points do not count."""

    network: Network
    #: For each of ``network.layers``.
    weights: Sequence[Floats]

    @cached_property
    def nodes(self) -> tuple[Layer | Dense, ...]:
        """From the input up."""
        return self.network.body + self.network.head

    @cached_property
    def matrices(self) -> dict[int, Floats]:
        """The weights of each node that has any."""
        weighted = (n for n, each in enumerate(self.nodes) if isinstance(each, Convolution | Dense))
        return dict(zip(weighted, self.weights, strict=True))

    def inputs(self, node: int) -> list[int]:
        """Its source, and then what it adds, if anything."""
        return self.network.graph.inputs(node) if node < len(self.network.body) else [node - 1]

    def measure(self, x: Floats, *, backward: bool = False) -> Sizes:
        """On these rows of inputs. The error is that of mistaking the runner-up for the answer."""
        outputs, deltas, gradients = ([Size() for _ in self.nodes] for _ in range(3))
        logits = []
        for rows in self._lots(x, backward):
            values = self._forward(rows, outputs)
            logits.append(values[len(self.nodes) - 1])
            if backward:
                self._backward(values, deltas, gradients)
        return Sizes(outputs, deltas, gradients, np.concatenate(logits))

    def _lots(self, x: Floats, backward: bool) -> Iterator[Floats]:
        sizes = [prod((*each.kernel, *each.image)) for each in self.network.body]
        sizes += [each.size if backward else len(each) for each in self.weights]
        step = max(_VALUES_AT_ONCE // max(sizes), 1)
        return (x[start : start + step] for start in range(0, len(x), step))

    def _forward(self, x: Floats, sizes: list[Size]) -> dict[int, Floats]:
        """Each node's outputs, a row a sample."""
        values = {SAMPLE: x}
        for node, layer in enumerate(self.nodes):
            source, *added = (values[each] for each in self.inputs(node))
            if node in self.matrices:
                sums = _weighed(layer, source, self.matrices[node][:-1]) + self.matrices[node][-1]
            else:
                under = _windows(layer, source)
                sums = under.max(axis=2) if isinstance(layer, MaxPooling) else under.mean(axis=2)
            sums = sums.reshape(len(x), -1)
            if added:
                sizes[node].reach(sums)
                sums = sums + added[0]
            values[node] = np.maximum(sums, 0) if layer.rectified else sums
            sizes[node].see(values[node])
        return values

    def _backward(self, values: dict[int, Floats], sizes: list[Size], steps: list[Size]) -> None:
        last = len(self.nodes) - 1
        ranks = np.argsort(np.argsort(-values[last], kind="stable"), kind="stable")
        deltas = {last: (ranks == 0) * 1.0 - (ranks == 1)}
        for node, layer in reversed(list(enumerate(self.nodes))):
            sizes[node].see(own := deltas.pop(node))
            own = _coarse(own * (values[node] > 0) if layer.rectified else own)
            source, *added = self.inputs(node)
            under = _windows(layer, _coarse(values[source]))
            each = own.reshape(*under.shape[:2], 1, -1)
            if node in self.matrices:
                shares, gradient = _through(layer, under, each, _coarse(self.matrices[node][:-1]))
                steps[node].see(np.concatenate([gradient, each.sum(axis=1)], axis=1))
            elif isinstance(layer, MaxPooling):
                taps = np.arange(under.shape[2])[:, None]
                shares = each * (under.argmax(axis=2, keepdims=True) == taps)
            else:
                shares = np.broadcast_to(each / under.shape[2], under.shape)
            deltas[source] = deltas.get(source, 0) + _scattered(layer, shares)
            for target in added:
                deltas[target] = deltas.get(target, 0) + own


def _weighed(layer: Layer | Dense, source: Floats, rows: Floats) -> Floats:
    """Each channel is rounded in a unit of its own, so that a quiet one counts in full."""
    if _is_depthwise(layer):
        return (_windows(layer, source) * rows).sum(axis=2)
    channels = source.reshape(-1, layer.input_shape[-1])
    largest = np.abs(channels).max(axis=0)
    units = _units(largest)
    under = _windows(layer, np.rint(channels / units).reshape(source.shape))
    rows = rows * np.resize(units * (largest > 0), (len(rows), 1))
    units = _units(np.abs(rows).max(axis=0))
    return under.reshape(-1, len(rows)) @ np.rint(rows / units) * units


def _through(
    layer: Layer | Dense, under: Floats, deltas: Floats, rows: Floats
) -> tuple[Floats, Floats]:
    """What each entry ``under`` the window gets of the deltas, and each sample's gradient."""
    if _is_depthwise(layer):
        return deltas * rows, (under * deltas).sum(axis=1)
    shares = deltas.reshape(-1, rows.shape[1]) @ rows.T
    return shares.reshape(under.shape), under.reshape(*under.shape[:2], -1).mT @ deltas[:, :, 0]


def _is_depthwise(layer: Layer | Dense) -> bool:
    return isinstance(layer, Convolution) and layer.depthwise


def _units(largest: Floats) -> Floats:
    return np.ldexp(1.0, np.maximum(np.frexp(largest)[1], _LEAST_EXPONENT) - _BITS)


def _coarse(values: Floats) -> Floats:
    unit = _units(np.abs(values).max())
    return np.rint(values / unit) * unit


def _windows(layer: Layer | Dense, rows: Floats) -> Floats:
    """What lies under its window, as ``[sample, position, tap, channel]``."""
    if isinstance(layer, Dense):
        return rows[:, None, None]
    (top, left, bottom, right), (down, across) = layer.padding, layer.stride
    padded = np.pad(
        rows.reshape(-1, *layer.image),
        [(0, 0), (top, bottom), (left, right), (0, 0)],
        constant_values=-np.inf if isinstance(layer, MaxPooling) else 0,
    )
    views = sliding_window_view(padded, layer.kernel, axis=(1, 2))[:, ::down, ::across]
    return np.moveaxis(views, 3, -1).reshape(len(rows), -1, prod(layer.kernel), layer.image[2])


def _scattered(layer: Layer | Dense, shares: Floats) -> Floats:
    """The reverse of ``_windows``, which adds up what the positions share."""
    if isinstance(layer, Dense):
        return shares[:, 0, 0]
    (top, left, bottom, right), (down, across) = layer.padding, layer.stride
    (height, width, channels), (lines, columns, _) = layer.image, layer.output_shape
    padded = np.zeros((len(shares), height + top + bottom, width + left + right, channels))
    for tap, (y, x) in enumerate(np.ndindex(layer.kernel)):
        under = padded[:, y::down, x::across][:, :lines, :columns]
        under += shares[:, :, tap].reshape(under.shape)
    return padded[:, top : top + height, left : left + width].reshape(len(shares), -1)

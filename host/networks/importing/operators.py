"""What each ONNX operator makes of a tensor that depends on the sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, cast

import numpy as np
from onnx import TensorProto

from ...portable import Floats
from .nodes import Frame, Kind, Node, Padding, Pair, Unsupported
from .tensors import ZERO, Tensor, View

type Value = Tensor | np.ndarray

_REAL_TYPES = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16
#: No layer may have more weights, and no tensor more entries.
MOST_ENTRIES = 1 << 24


@dataclass(frozen=True)
class Call:
    """One node of the file, with what it is given."""

    operator: str
    #: How messages name it.
    origin: str
    inputs: Sequence[Value | None]
    attributes: dict[str, Any]

    def tensor(self, index: int = 0) -> Tensor:
        """The input that depends on the sample."""
        if not isinstance(value := self.inputs[index], Tensor):
            raise Unsupported("has weights that depend on the sample")
        if value.ending:
            raise Unsupported(f"follows {value.ending}, which works only at the network's end")
        return value

    def constant(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """An input that does not. Older versions of ONNX had some as an attribute."""
        value = self.inputs[index] if index < len(self.inputs) else None
        if isinstance(value, Tensor):
            raise Unsupported("combines two values that both depend on the sample")
        return self.attributes.get(attribute, default) if value is None else value

    def weights(self, index: int, default: float | None = None) -> Floats:
        """A constant, in real numbers."""
        return np.asarray(self.constant(index, default=default), np.float64)

    def pair(self, attribute: str) -> Pair:
        """Down and across, where a series has only the second."""
        down, across = [1, 1, *self.attributes.get(attribute, ())][-2:]
        if min(down, across) < 1:
            raise Unsupported(f"has {attribute} under 1")
        return down, across


def _convolution(call: Call) -> Tensor:
    view, kernel, groups = call.tensor().view(), call.weights(1), call.attributes.get("group", 1)
    filters, width = kernel.shape[:2]
    kernel = kernel.reshape(filters, width, -1, kernel.shape[-1]).transpose(2, 3, 1, 0)
    if width * groups != (channels := call.tensor().node.image[2]):
        raise Unsupported(f"takes {width * groups} channels, and is given {channels}")
    depthwise = groups > 1 and groups == channels == filters

    # Other groups, and dilation, are a plain convolution with zeros among its weights.
    down, across = call.pair("dilations")
    taps = (kernel.shape[0] - 1) * down + 1, (kernel.shape[1] - 1) * across + 1
    plain = np.zeros(limited((*taps, 1 if depthwise else channels, filters)))
    for group, columns in enumerate(np.split(np.arange(filters), 1 if depthwise else groups)):
        plain[::down, ::across, group * width : (group + 1) * width, columns] = kernel[..., columns]
    rows = (plain.swapaxes(0, 1) if view.swapped else plain).reshape(-1, filters)
    matrix = np.vstack([rows, np.broadcast_to(call.weights(2, 0), filters)])
    kind = Kind.DEPTHWISE if depthwise else Kind.CONVOLUTION
    return _sliding(call, view, kind, taps, _padding(call, view, taps), matrix)


def _pooling(call: Call) -> Tensor:
    view, is_mean = call.tensor().view(), "Average" in call.operator
    taps = view.size if "Global" in call.operator else call.pair("kernel_shape")
    if call.pair("dilations") != (1, 1):
        raise Unsupported("is dilated")
    padding = _padding(call, view, taps)
    whole = _overhanging(call, view, taps, padding) if call.attributes.get("ceil_mode") else padding
    if is_mean and (
        whole != padding or (any(padding) and not call.attributes.get("count_include_pad"))
    ):
        raise Unsupported("divides by fewer taps at the edge, and the core always by all of them")
    outside = any(a + b >= n for a, b, n in zip(view.zeros, whole, taps * 2, strict=True))
    if not is_mean and (outside or (any(view.zeros) and not call.tensor().node.never_negative)):
        raise Unsupported("lets padding be the largest value, and the core never does")
    return _sliding(call, view, Kind.MEAN if is_mean else Kind.MAXIMUM, taps, whole)


def _padding(call: Call, view: View, taps: Pair) -> Padding:
    if (mode := call.attributes.get("auto_pad", b"NOTSET")).startswith(b"SAME"):
        sides = zip(view.size, taps, call.pair("strides"), strict=True)
        totals = [max(n - 1 - (size - 1) % stride, 0) for size, n, stride in sides]
        before = [(total + (mode == b"SAME_LOWER")) // 2 for total in totals]
        return before[0], before[1], totals[0] - before[0], totals[1] - before[1]
    pads = call.attributes.get("pads", [0] * 4) if mode != b"VALID" else [0] * 4
    return (0, pads[0], 0, pads[1]) if len(pads) == 2 else cast(Padding, tuple(pads))


def _overhanging(call: Call, view: View, taps: Pair, padding: Padding) -> Padding:
    """With room for a last window that starts inside the image and ends beyond it."""
    after = list(padding[2:])
    for side, stride in enumerate(call.pair("strides")):
        size = view.size[side] + padding[side]
        last = -(-(size + after[side] - taps[side]) // stride) * stride
        after[side] = max(after[side], last + taps[side] - size) if last < size else after[side]
    return padding[0], padding[1], after[0], after[1]


def _sliding(
    call: Call, view: View, kind: Kind, taps: Pair, padding: Padding, matrix: Floats | None = None
) -> Tensor:
    source, stride = call.tensor(), call.pair("strides")
    top, left, bottom, right = map(sum, zip(padding, view.zeros, strict=True))
    if view.swapped:
        taps, stride, top, left, bottom, right = taps[::-1], stride[::-1], left, top, right, bottom
    height, width, channels = source.node.image
    down, across = height + top + bottom - taps[0], width + left + right - taps[1]
    if min(down, across) < 0:
        raise Unsupported(f"has a window larger than its input of {height} x {width}")
    channels = channels if matrix is None else matrix.shape[1]
    image = down // stride[0] + 1, across // stride[1] + 1, channels
    node = Node(kind, Frame(limited(image)), [source.node], kernel=taps)
    node.stride = stride[0] if down else 1, stride[1] if across else 1
    node.padding, node.matrix = (
        (top, left, bottom, right),
        node.matrix if matrix is None else matrix,
    )
    result = Tensor.of_image(node, view.swapped)
    return replace(result, places=result.places[:, :, 0]) if source.places.ndim == 3 else result


def _reduction(call: Call) -> Tensor:
    """Pooling of whole lines, whole columns or both, wherever the file has those axes."""
    source = call.tensor()
    places, given = source.whole(), call.constant(1, "axes", ())
    if not len(given) and call.attributes.get("noop_with_empty_axes"):
        return source
    axes = tuple(map(int, given)) or tuple(range(places.ndim))
    source.node.frame.settled = True
    height, width, channels = image = source.node.image
    where = np.unravel_index(places, image)
    down, across, through = (bool(np.ptp(each, axis=axes).any()) for each in where)
    kernel = height if down else 1, width if across else 1
    if through or prod(kernel) != prod(places.shape[axis] for axis in axes):
        raise Unsupported("reduces something other than whole lines or columns of each channel")
    kind = Kind.MAXIMUM if call.operator == "ReduceMax" else Kind.MEAN
    frame = Frame((height // kernel[0], width // kernel[1], channels))
    kept = call.attributes.get("keepdims", 1)
    firsts = np.ravel_multi_index([each.min(axes, keepdims=kept) for each in where], frame.image)
    result = Tensor(Node(kind, frame, [source.node], kernel=kernel), np.asarray(firsts))
    return _affine(result, prod(kernel), 0) if call.operator == "ReduceSum" else result


def _product(call: Call) -> Tensor:
    """A dense layer or, on the channels of each pixel, a convolution of one tap."""
    on_the_left, flags = isinstance(call.inputs[0], Tensor), ("transA", "transB")
    source, weights = call.tensor(int(not on_the_left)), call.weights(int(on_the_left))
    if weights.ndim != 2:
        raise Unsupported(f"has weights of {weights.ndim} axes, not 2")
    turns_ours, turns_theirs = (
        bool(call.attributes.get(flag)) == on_the_left
        for flag in (flags if on_the_left else flags[::-1])
    )
    places = source.whole().T if turns_ours else source.whole()
    weights = (weights.T if turns_theirs else weights) * call.attributes.get("alpha", 1)
    if len(weights) != places.shape[-1]:
        raise Unsupported(f"takes {len(weights):,} values, and is given {places.shape[-1]:,}")

    source.node.frame.settled = True
    (height, width, _), (rows, filters) = source.node.image, weights.shape
    kernel = (height, width) if rows == places.size else (1, 1)
    pixels, order = np.divmod(places, rows)
    is_pointwise = rows == source.node.image[2] and not np.ptp(pixels, axis=-1).any()
    order = np.unique(order.reshape(-1, rows), axis=0)
    if len(order) > 1 or not (rows == places.size or is_pointwise):
        raise Unsupported("multiplies neither a whole layer nor the channels of each pixel")
    matrix = np.vstack([weights[np.argsort(order[0])], np.zeros(filters)])
    frame = Frame((height // kernel[0], width // kernel[1], filters))
    places = pixels[..., :1] * filters + np.arange(filters)
    node = Node(Kind.CONVOLUTION, frame, [source.node], matrix, kernel)
    result = Tensor(node, places if on_the_left else places.T)
    return _affine(result, 1, call.weights(2, 0) * call.attributes.get("beta", 1))


def _normalisation(call: Call) -> Tensor:
    if call.attributes.get("training_mode"):
        raise Unsupported("uses each batch's own statistics, so export the network after eval()")
    source = call.tensor()
    gain, bias, mean, variance = (
        call.weights(n).reshape(-1, *[1] * (source.places.ndim - 2)) for n in range(1, 5)
    )
    scale = gain / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return _affine(source, scale, bias - mean * scale)


def _sum(call: Call) -> Tensor:
    signs = (1, -1) if call.operator == "Sub" else (1,) * len(call.inputs)
    traced = [n for n, each in enumerate(call.inputs) if isinstance(each, Tensor)]
    total, *others = (_affine(call.tensor(n), signs[n], 0) for n in traced)
    for other in others:
        ours, theirs = total.node, other.node
        alike = ours.frame.take_as(theirs.image) or theirs.frame.take_as(ours.image)
        if not (alike and np.array_equal(total.places, other.places)):
            raise Unsupported("adds two values of different shapes")
        both = Tensor(Node(Kind.ADDITION, ours.frame, [ours, theirs]), total.places)
        total = _affine(total, 2, 0) if ours is theirs else both
    shift = sum(sign * call.weights(n) for n, sign in enumerate(signs) if n not in traced)
    return _affine(total, 1, shift)


def _scaling(call: Call) -> Tensor:
    first = isinstance(call.inputs[0], Tensor)
    if call.operator == "Div" and not first:
        raise Unsupported("divides by a value that depends on the sample")
    factor = call.weights(int(first))
    return _affine(call.tensor(int(not first)), 1 / factor if call.operator == "Div" else factor, 0)


def _affine(source: Tensor, scale: Floats | float, shift: Floats | float) -> Tensor:
    places, *rows = np.broadcast_arrays(source.whole(), scale, shift)
    if places.size != source.places.size:
        raise Unsupported("repeats its input to match a larger constant")
    if (rows[0] == 1).all() and not rows[1].any():
        return replace(source, places=places)
    matrix = np.empty((2, places.size))
    matrix[:, places.ravel()] = np.reshape(rows, (2, -1))
    return Tensor(Node(Kind.AFFINE, source.node.frame, [source.node], matrix), places)


def _relu(call: Call) -> Tensor:
    source = call.tensor()
    least, most = call.constant(1, "min", -np.inf), call.constant(2, "max", np.inf)
    if call.operator == "Clip" and not (least == 0 and most >= np.finfo(np.float32).max):
        raise Unsupported(f"clips from {least} to {most}, and the core's ReLU only at 0")
    return Tensor(Node(Kind.RELU, source.node.frame, [source.node]), source.places)


def _pad(call: Call) -> Tensor:
    """The layer that follows takes the zeros for its own padding."""
    source, pads = call.tensor(), np.reshape(call.constant(1, "pads"), (2, -1))
    if not pads.any():
        return source
    mode, value = call.attributes.get("mode", b"constant"), call.constant(2, "value", 0)
    if mode != b"constant" or np.any(value) or pads.min() < 0:
        raise Unsupported("does something other than add zeros")
    widths = np.zeros((source.places.ndim, 2), np.int64)
    widths[call.constant(3, default=slice(None))] = pads.T
    limited((widths.sum(axis=1) + source.places.shape).tolist())
    return Tensor(source.node, np.pad(source.places, widths, constant_values=ZERO))


def _unchanged(call: Call) -> Value:
    if call.attributes.get("to", TensorProto.FLOAT) not in _REAL_TYPES:
        raise Unsupported("rounds to whole numbers")
    return call.tensor() if call.operator == "Dropout" else cast(Tensor, call.inputs[0])


def _ending(call: Call) -> Tensor:
    """These keep the order of the outputs, so the core's own softmax takes their place."""
    source = cast(Tensor, call.inputs[0])
    if call.operator == "Log" and not source.ending:
        raise Unsupported("follows no softmax")
    if call.operator not in ("Log", "Sigmoid"):
        axis = call.attributes.get("axis", 0 if call.operator == "ArgMax" else -1)
        if source.places.shape[axis] != source.places.size:
            raise Unsupported("does not run over all of a layer's outputs")
    return replace(source, ending=source.ending or call.origin)


def limited[Shape: Sequence[int]](shape: Shape) -> Shape:
    """A file must not be able to ask for any amount of memory."""
    if prod(shape) > MOST_ENTRIES:
        raise Unsupported(f"makes {prod(shape):,} numbers, and the limit is {MOST_ENTRIES:,}")
    return shape


_GROUPS: dict[str, Callable[[Call], Value]] = {
    "Conv": _convolution,
    "Gemm MatMul": _product,
    "MaxPool AveragePool GlobalMaxPool GlobalAveragePool": _pooling,
    "ReduceMean ReduceMax ReduceSum": _reduction,
    "BatchNormalization": _normalisation,
    "Add Sub Sum": _sum,
    "Mul Div": _scaling,
    "Relu Clip": _relu,
    "Pad": _pad,
    "Identity Dropout Cast": _unchanged,
    "Softmax LogSoftmax Log Sigmoid ArgMax": _ending,
}
OPERATORS = {name: each for names, each in _GROUPS.items() for name in names.split()}

"""A trained network as an ONNX model, from raw features to labels."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from unfading.firmware.graph import SAMPLE
from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.layers.pooling import AveragePooling, MaxPooling
from unfading.firmware.network import Network
from unfading.rtl.formats import ACTIVATION_POINT, WORD_MAX, WORD_MIN

from ..datasets.scaling import Scaling
from ..portable import Floats
from .architectures import image_shape
from .onnx_graph import Graph
from .resnet_recipe import TYPICAL


def to_onnx(
    network: Network,
    has_backbone: bool,
    weights: Sequence[Floats],
    scaling: Scaling,
    labels: Sequence[str],
    gain: float = 1,
) -> onnx.ModelProto:
    """The weights are exact and the inputs are rounded as on the device, but activations are not,
    so that any runtime sees plain layers. A near tie may therefore go the other way. ``gain``
    multiplies the logits before the softmax."""
    graph = Graph()
    one = graph.constant("one", 1 << ACTIVATION_POINT)

    x = graph.add("Sub", graph.add("Flatten", "x"), graph.constant("offset", scaling.offset))
    x = graph.add("Div", x, graph.constant("spread", scaling.spread))
    if any(scaling.compressed):
        size = graph.add("Abs", x)
        smaller = graph.add("Min", size, graph.add("Sqrt", graph.add("Sqrt", size)))
        roots = graph.add("Mul", graph.add("Sign", x), smaller)
        x = graph.add("Where", graph.constant("compressed", scaling.compressed, np.bool_), roots, x)
    x = graph.imitate("Div", graph.imitate("Round", graph.imitate("Mul", x, one)), one)
    x = graph.imitate("Max", x, graph.constant("least input", scaling.least))
    x = graph.imitate("Min", x, graph.constant("most input", scaling.most))
    if has_backbone:
        x = _add_backbone(graph, graph.add("Mul", x, one), image_shape(scaling.shape, "resnet18"))
    matrices = iter(weights)
    logits = _add_body(graph, x, network, matrices) if network.body else x
    for node, (layer, matrix) in enumerate(
        zip(network.head, matrices, strict=True), len(network.body)
    ):
        sums = graph.add("Gemm", logits, *_weighing(graph, node, matrix[:-1], matrix[-1]))
        name = "" if layer.rectified else "logits"
        logits = _finish(graph, sums, layer.rectified, ACTIVATION_POINT, name)
    sharpened = graph.add("Mul", logits, graph.constant("gain", gain))
    graph.add("Softmax", sharpened, name="probabilities")
    best = graph.add("ArgMax", logits, axis=1, keepdims=0)
    graph.add("Gather", graph.constant("labels", labels, object), best, name="label")

    model = graph.model(
        {"x": (TensorProto.FLOAT, ["samples", *scaling.shape])},
        {
            "label": (TensorProto.STRING, ["samples"]),
            "probabilities": (TensorProto.FLOAT, ["samples", len(labels)]),
            "logits": (TensorProto.FLOAT, ["samples", len(labels)]),
        },
    )
    properties = {"labels": labels, "columns": scaling.columns}
    helper.set_model_props(model, {name: json.dumps(each) for name, each in properties.items()})
    onnx.checker.check_model(model, full_check=True)
    return model


def _as_images(graph: Graph, x: str, image: tuple[int, ...]) -> str:
    return graph.add("Reshape", x, graph.constant("image", [-1, *image], np.int64))


def _add_backbone(graph: Graph, pixels: str, image: tuple[int, ...]) -> str:
    from .resnet import add_resnet, pretrained

    features = add_resnet(graph, _as_images(graph, pixels, image), pretrained(), image)
    return graph.add("Sub", features, graph.constant("typical", TYPICAL))


def _add_body(graph: Graph, x: str, network: Network, weights: Iterator[Floats]) -> str:
    """ONNX puts the channels before the pixels, and the device after them."""
    images = _as_images(graph, x, network.body[0].image)
    values = {SAMPLE: graph.add("Transpose", images, perm=[0, 3, 1, 2])}
    for node, layer in enumerate(network.body):
        source, *added = (values[each] for each in network.graph.inputs(node))
        x = _add_window(graph, source, layer, node, weights)
        x = graph.add("Add", x, *added) if added else x
        values[node] = _finish(graph, x, layer.rectified, layer.point)
    return graph.add("Flatten", graph.add("Transpose", values[node], perm=[0, 2, 3, 1]))


def _add_window(graph: Graph, x: str, layer: Layer, node: int, weights: Iterator[Floats]) -> str:
    window: dict[str, Any] = {"kernel_shape": layer.kernel, "strides": layer.stride}
    match layer:
        case Convolution():
            matrix = next(weights)
            kernel = matrix[:-1].reshape(*layer.kernel, -1, layer.filters).transpose(3, 2, 0, 1)
            inputs = _weighing(graph, node, kernel, matrix[-1])
            groups = layer.filters if layer.depthwise else 1
            return graph.add("Conv", x, *inputs, group=groups, pads=layer.padding, **window)
        case MaxPooling():
            return graph.add("MaxPool", x, pads=layer.padding, **window)
        case AveragePooling():
            if any(layer.padding):  # Runtimes take no more padding than a kernel is long.
                pads = [0, 0, *layer.padding[:2], 0, 0, *layer.padding[2:]]
                x = graph.add("Pad", x, graph.constant(f"padding{node}", pads, np.int64))
            return (
                x
                if layer.kernel == layer.stride == (1, 1)
                else graph.add("AveragePool", x, **window)
            )
    raise NotImplementedError(f"The layer {layer} has no form in ONNX.")


def _weighing(graph: Graph, node: int, weights: Floats, bias: Floats) -> tuple[str, str]:
    return graph.constant(f"weights{node}", weights), graph.constant(f"bias{node}", bias)


def _finish(graph: Graph, sums: str, rectified: bool, point: int, name: str = "") -> str:
    x = graph.add("Relu", sums) if rectified else sums
    ends = {"least": WORD_MIN, "most": WORD_MAX}
    bounds = (graph.constant(f"{end} {len(graph.nodes)}", n / 2**point) for end, n in ends.items())
    return graph.imitate("Clip", x, *bounds, name=name)

"""A trained network as an ONNX model, from raw features to labels."""

import json
from collections.abc import Sequence

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.dense import Dense
from unfading.firmware.layers.layer import Layer
from unfading.firmware.network import Network
from unfading.rtl.formats import ACTIVATION_POINT

from ..datasets.scaling import LEAST, MOST, Scaling
from .architectures import image_shape
from .onnx_graph import Graph
from .resnet_recipe import TYPICAL


def to_onnx(
    network: Network,
    has_backbone: bool,
    weights: Sequence[NDArray[np.float64]],
    scaling: Scaling,
    labels: Sequence[str],
    gain: float = 1,
) -> onnx.ModelProto:
    """The weights are exact and the inputs are rounded as on the device, but activations are not,
    so that any runtime sees plain layers. A near tie may therefore go the other way. ``gain``
    multiplies the logits before the softmax."""
    graph = Graph()
    least, most = graph.constant("least", LEAST), graph.constant("most", MOST)
    one = graph.constant("one", 1 << ACTIVATION_POINT)

    x = graph.add("Sub", graph.add("Flatten", "x"), graph.constant("offset", scaling.offset))
    x = graph.add("Div", x, graph.constant("spread", scaling.spread))
    if any(scaling.compressed):
        size = graph.add("Abs", x)
        smaller = graph.add("Min", size, graph.add("Sqrt", graph.add("Sqrt", size)))
        roots = graph.add("Mul", graph.add("Sign", x), smaller)
        x = graph.add("Where", graph.constant("compressed", scaling.compressed, np.bool_), roots, x)
    x = graph.add("Div", graph.add("Round", graph.add("Mul", x, one)), one)
    x = graph.add("Max", x, graph.constant("least input", scaling.least))
    x = graph.add("Min", x, graph.constant("most input", scaling.most))
    if has_backbone:
        x = _add_backbone(graph, graph.add("Mul", x, one), image_shape(scaling.shape, "resnet18"))
    if network.body:  # ONNX puts the channels before the pixels, and the device after them.
        x = _as_images(graph, x, network.body[0].input_shape)
        x = graph.add("Transpose", x, perm=[0, 3, 1, 2])
    for index, (layer, matrix) in enumerate(zip(network.layers, weights, strict=True)):
        x = _add_layer(graph, x, layer, index, matrix)
        if index + 1 == len(network.body):
            x = graph.add("Flatten", graph.add("Transpose", x, perm=[0, 2, 3, 1]))
    logits = graph.add("Clip", x, least, most, name="logits")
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


def _add_layer(graph: Graph, x: str, layer: Layer, index: int, matrix: NDArray[np.float64]) -> str:
    def weigh(operator: str, weights: NDArray[np.float64]) -> str:
        name = graph.constant(f"weights{index}", weights)
        return graph.add(operator, x, name, graph.constant(f"bias{index}", matrix[-1]))

    def rectify(sums: str) -> str:
        return graph.add("Clip", graph.add("Relu", sums), "least", "most")

    match layer:
        case Dense(rectified=rectified):
            sums = weigh("Gemm", matrix[:-1])
            return rectify(sums) if rectified else sums
        case Convolution(kernel=(side, _), filters=filters):
            sums = weigh("Conv", matrix[:-1].reshape(side, side, -1, filters).transpose(3, 2, 0, 1))
            return graph.add("MaxPool", rectify(sums), kernel_shape=[2, 2], strides=[2, 2])
    raise NotImplementedError(f"The layer {layer} has no form in ONNX.")

"""Small ONNX models with seeded weights, written as exporters write them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Sketch:
    """``sketch.Relu(x)`` adds a node. Arrays among its inputs become initialisers."""

    def __init__(self, *sizes, opset=18, batch="N", input_type=TensorProto.FLOAT):
        self.input = helper.make_tensor_value_info("x", input_type, [batch, *sizes])
        self.nodes, self.constants, self.opset = [], [], opset
        self.random = np.random.default_rng(0)

    def __getattr__(self, operator):
        def add(*inputs, **attributes):
            names = [self._named(each) for each in inputs]
            name = f"{operator.lower()}{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
            return name

        return add

    def weights(self, *shape):
        return self.random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)

    def conv(self, x, *shape, **attributes):
        return self.Conv(x, self.weights(*shape), self.weights(shape[0]) / 4, **attributes)

    def dense(self, x, inputs, outputs):
        return self.Gemm(x, self.weights(outputs, inputs), self.weights(outputs) / 4, transB=1)

    def norm(self, x, channels, **attributes):
        gain, variance = self.random.uniform(0.5, 2, (2, channels))
        bias, mean = self.weights(2, channels)
        return self.BatchNormalization(x, gain, bias, mean, variance, **attributes)

    def save(self, path, *outputs, **options):
        ends = [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in outputs]
        graph = helper.make_graph(self.nodes, "sketch", [self.input], ends, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path, **options)
        return path

    def _named(self, value):
        if isinstance(value, str):
            return value
        value = np.asarray(value)
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        self.constants.append(numpy_helper.from_array(value, f"given{len(self.constants)}"))
        return self.constants[-1].name


def outputs_of(path, x, name=None):
    """As ONNX Runtime finds them, one sample at a time."""
    import pytest

    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    return np.concatenate([session.run(name and [name], {"x": each[None]})[0] for each in x])

"""Writes an ONNX graph node by node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

#: Old enough for the runtimes in use.
_OPSET, _IR_VERSION = 17, 8

#: The note on a node that only rounds or clips as the core does. An import passes over those.
IMITATES_THE_CORE = "as on the core"

#: The element type and the shape of each, by name.
Ports = Mapping[str, tuple[int, Sequence[int | str]]]


class Graph:
    """Collects nodes and constants, each known by the name of its output."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, name: str, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        """Add an array, and return its name."""
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(self, op: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        """Add a node of this operator, and return its output's name."""
        name = name or f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def imitate(self, op: str, *inputs: str, name: str = "") -> str:
        """The same, for a node that only rounds or clips as the core does."""
        return self.add(op, *inputs, name=name, doc_string=IMITATES_THE_CORE)

    def model(self, inputs: Ports, outputs: Ports) -> onnx.ModelProto:
        """All that was added, with these ends: by name, an element type and a shape."""
        ends = (
            [helper.make_tensor_value_info(name, *port) for name, port in ports.items()]
            for ports in (inputs, outputs)
        )
        return helper.make_model(
            helper.make_graph(self.nodes, "unfading", next(ends), next(ends), self.constants),
            producer_name="unfading",
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )

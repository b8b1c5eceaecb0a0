"""Goes through an ONNX graph with one sample, and notes what is done to it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from unfading.rtl.errors import UnfadingError

from ..onnx_graph import IMITATES_THE_CORE
from .nodes import Node, Unsupported
from .operators import OPERATORS, Call, Value, limited
from .tensors import Tensor

#: These only move numbers. They are run on the places of a tensor's entries.
_MOVING = ["Flatten", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Gather", "Slice"]
#: What exporters work out shapes and weights with. Each gives the same bits on every machine.
_ON_CONSTANTS = {
    *_MOVING,
    *("Identity", "Cast", "CastLike", "Concat", "ConstantOfShape", "Expand", "Constant"),
    *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Sqrt", "Reciprocal", "Equal", "Where"),
    *("Range", "Abs", "Min", "Max", "Floor", "Ceil", "Less", "Greater", "Not", "ReduceProd"),
}
_WORKING = (
    f"These operators work: {', '.join([*OPERATORS, *_MOVING])}; and Shape, Concat and the like "
    "on constants."
)


class Tracer:
    """``nodes`` gets what depends on the sample, each after its inputs."""

    def __init__(self, model: onnx.ModelProto, name: str, sample: Tensor, batch: int) -> None:
        self._version = max(each.version for each in model.opset_import if _is_standard(each))
        self._values: dict[str, Value] = {name: sample}
        self._graph, self._batch = model.graph, batch
        self.nodes: list[Node] = [sample.node]

    def trace(self, output: str) -> Tensor:
        """What the graph gives as this output."""
        if not isinstance(result := self._run(self._graph, output), Tensor):
            raise UnfadingError(f"its output '{output}' does not depend on its input.")
        return result

    def _run(self, graph: onnx.GraphProto, output: str) -> Value | None:
        self._values |= {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        for node in _needed(graph.node, [output]):
            origin = f"the node '{node.name or node.output[0]}' ({node.op_type})"
            try:
                with np.errstate(all="ignore"):
                    value = self._values[node.output[0]] = self._value(node, origin)
            except Unsupported as reason:
                raise UnfadingError(f"{origin} {reason}. {_WORKING}") from None
            except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
                raise UnfadingError(f"{origin} does not suit its inputs: {error}") from error
            if isinstance(value, Tensor):
                self._note(value.node, origin)
        return self._values.get(output)

    def _note(self, node: Node, origin: str) -> None:
        if node.inputs and not node.origin:
            for each in node.inputs:
                self._note(each, origin)
            if not np.isfinite(node.matrix).all():
                raise UnfadingError(f"{origin} has weights that are not finite numbers.")
            node.origin = origin
            self.nodes.append(node)

    def _value(self, node: onnx.NodeProto, origin: str) -> Value:
        operator = node.op_type if _is_standard(node) else ""
        if missing := [name for name in node.input if name and name not in self._values]:
            raise Unsupported(f"takes '{missing[0]}', which is no earlier node's first output")
        inputs: list[Any] = [self._values.get(name) for name in node.input]
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        traced = [isinstance(each, Tensor) for each in inputs]

        if node.doc_string == IMITATES_THE_CORE:
            return inputs[0]
        if operator == "Constant" and "value" in attributes:
            return numpy_helper.to_array(attributes["value"])
        if operator == "Shape":
            shape = (inputs[0].places if traced[0] else inputs[0]).shape
            return np.array(shape[attributes.get("start") : attributes.get("end")], np.int64)
        if operator == "If" and not any(traced):
            branch = attributes["then_branch" if inputs[0] else "else_branch"]
            if (taken := self._run(branch, branch.output[0].name)) is not None:
                return taken
        if operator == "CastLike" and not traced[0]:
            return self._evaluate(node, [inputs[0], np.zeros(1) if traced[1] else inputs[1]])
        if operator in _ON_CONSTANTS and not any(traced):
            return self._evaluate(node, inputs)
        if operator in _MOVING and not any(traced[1:]):
            if operator == "Reshape" and inputs[1][0] == self._batch:
                inputs[1] = np.array([1, *inputs[1][1:]])
            if operator == "Gather" and inputs[1].ndim > 1 and len(inputs[1]) == self._batch:
                inputs[1] = inputs[1][:1]
            places = self._evaluate(node, [inputs[0].places, *inputs[1:]])
            if places.size != inputs[0].places.size:
                raise Unsupported("keeps only a part of its input")
            return replace(inputs[0], places=places)
        if operator in OPERATORS and any(traced):
            return OPERATORS[operator](Call(operator, origin, inputs, attributes))
        raise Unsupported("has an operator that the core lacks")

    def _evaluate(self, node: onnx.NodeProto, inputs: list[Any]) -> np.ndarray:
        from onnx.reference import ReferenceEvaluator

        _check_size(node.op_type, [each for each in inputs if each is not None])
        given = dict(zip(node.input, inputs, strict=True))
        ports = (
            [helper.make_empty_tensor_value_info(name) for name in names if name]
            for names in (given, node.output)
        )
        graph = helper.make_graph([node], "one node", next(ports), next(ports))
        results: Any = ReferenceEvaluator(graph, opsets={"": self._version}).run(None, given)
        return np.asarray(results[0])


def _check_size(operator: str, inputs: list[np.ndarray]) -> None:
    """That of the result, before it is made."""
    match operator:
        case "ConstantOfShape":
            limited(inputs[0].tolist())
        case "Expand":
            limited(np.broadcast_shapes(inputs[0].shape, tuple(inputs[-1])))
        case "Range":
            limited([int((inputs[1] - inputs[0]) / inputs[2])])
        case "Concat":
            limited([sum(each.size for each in inputs)])
        case "Gather":
            limited([inputs[0].size // max(min(inputs[0].shape), 1), inputs[1].size])
        case _ if operator not in (*_MOVING, "ReduceProd", "CastLike"):
            limited(np.broadcast_shapes(*(each.shape for each in inputs)))


def _is_standard(item: onnx.NodeProto | onnx.OperatorSetIdProto) -> bool:
    return item.domain in ("", "ai.onnx")


def _needed(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """Those that lead to these outputs, also by way of a branch."""
    wanted, needed = set(outputs), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            needed.append(node)
            inner = (each for attribute in node.attribute for each in attribute.g.node)
            wanted.update(name for each in (node, *inner) for name in each.input if name)
    return needed[::-1]

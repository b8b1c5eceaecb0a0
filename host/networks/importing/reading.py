"""Opens an ONNX file, and fits its input to the shape of the samples."""

from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import TensorProto, external_data_helper, inliner

from unfading.rtl.errors import UnfadingError

from .fusing import Fused, fuse
from .nodes import Frame, Kind, Node, Unsupported
from .operators import MOST_ENTRIES
from .tensors import Tensor
from .tracing import Tracer

_MOST_BYTES, _MOST_NODES, _OLDEST_OPSET = 1 << 28, 5000, 7
_REAL = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16

#: The size of each axis, where the file fixes it.
type Sizes = list[int | None]


def load_model(path: Path) -> onnx.ModelProto:
    """With its side files, which ONNX refuses to look for outside the file's own folder."""
    try:
        if (size := path.stat().st_size) > _MOST_BYTES:
            raise UnfadingError(f"it has {size:,} bytes, and the limit is {_MOST_BYTES:,}.")
        model = onnx.load(path, "protobuf", load_external_data=False)
    except OSError as error:
        raise UnfadingError(f"{error.strerror}. Check the path.") from error
    except DecodeError as error:
        raise UnfadingError("it is damaged, or not an ONNX file.") from error
    versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
    if not (model.graph.node and versions):
        raise UnfadingError("it holds no network of ONNX's standard operators.")
    if max(versions) < _OLDEST_OPSET:
        raise UnfadingError(
            f"its opset is {max(versions)}. Export it with {_OLDEST_OPSET} or later."
        )
    if (weights := sum(prod(each.dims) for each in model.graph.initializer)) > MOST_ENTRIES:
        raise UnfadingError(f"it has {weights:,} weights, and the limit is {MOST_ENTRIES:,}.")
    try:
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise UnfadingError(
            f"its side file must be whole, lie in its own folder and be no link. {error}"
        ) from error
    if model.functions:
        model = inliner.inline_local_functions(model)
    if (nodes := len(model.graph.node)) > _MOST_NODES:
        raise UnfadingError(f"it has {nodes:,} nodes, and the limit is {_MOST_NODES:,}.")
    return model


def read_network(model: onnx.ModelProto, shape: tuple[int, ...]) -> Fused:
    """Its network, for samples of this shape, which have their channels last."""
    name, batch, sizes = _input(model.graph)
    found: list[Fused] = []
    errors: list[tuple[int, UnfadingError]] = []
    for places in _arrangements(shape, sizes):
        height, width, channels = (1, 1, *shape)[-3:] if len(shape) <= 3 else (1, 1, prod(shape))
        sample = Node(Kind.SAMPLE, Frame((height, width, channels), settled=False))
        tracer = Tracer(model, name, Tensor(sample, places[None] if batch else places), batch)
        try:
            found.append(fuse(tracer.nodes, tracer.trace(_output(model.graph))))
        except UnfadingError as error:
            errors.append((len(tracer.nodes), error))
        except (Unsupported, TypeError, ValueError) as error:
            raise UnfadingError(f"its weights or its output are malformed: {error}.") from error
    if len(found) > 1 and shape != (shape[0], shape[0]):  # A square is taken as it is given.
        raise UnfadingError(
            f"it takes {prod(shape):,} numbers without saying whether the channels come first or "
            "last. Export it with an image or a series for its input, or give flat samples in the "
            "order that it expects."
        )
    if found:
        return found[0]
    if errors and (farthest := max(errors, key=lambda each: each[0]))[0] > 1:
        raise farthest[1]
    taken = " x ".join("any" if size is None else str(size) for size in sizes)
    raise UnfadingError(
        "".join(f"{error}\nAlso check the samples: " for _, error in errors[-1:])
        + f"it takes {taken} inputs, and the samples are {' x '.join(map(str, shape))}. Images "
        "and series must be given with their axes: set image_size, window or channels to suit."
    )


def own_shape(model: onnx.ModelProto) -> tuple[int, ...]:
    """That of the samples which it takes, with their channels last."""
    sizes = _input(model.graph)[2]
    if len(first := tuple(size for size in sizes if size)) < len(sizes):
        raise UnfadingError("it leaves the size of its input open. Give samples with --data.")
    likelier, other = sorted([first, (*first[1:], first[0])], key=lambda shape: shape[-1])
    try:
        read_network(model, likelier)
    except UnfadingError:
        return other
    return likelier


def _input(graph: onnx.GraphProto) -> tuple[str, int, Sizes]:
    """Its name; its batch size, which is 0 if it has no such axis; and the other sizes."""
    constants = {each.name for each in graph.initializer}
    inputs = [each for each in graph.input if each.name not in constants]
    if len(inputs) != 1:
        raise UnfadingError(f"it has {len(inputs)} inputs, and the core takes one.")
    sizes: Sizes = [max(each.dim_value, 0) or None for each in inputs[0].type.tensor_type.shape.dim]
    if not sizes:
        raise UnfadingError("it does not give the shape of its input.")
    return (inputs[0].name, sizes[0] or 1, sizes[1:]) if sizes[1:] else (inputs[0].name, 0, sizes)


def _output(graph: onnx.GraphProto) -> str:
    real = [each.name for each in graph.output if each.type.tensor_type.elem_type in _REAL]
    names = ["logits"] if "logits" in real else real or [each.name for each in graph.output]
    if len(names) != 1:
        raise UnfadingError(
            f"it has {len(names)} outputs. Export only the classes' scores, or name them 'logits'."
        )
    return names[0]


def _arrangements(shape: tuple[int, ...], sizes: Sizes) -> Iterator[NDArray[np.int64]]:
    """Each way to give the file a sample: the place in the sample of each entry of its input."""
    last = np.arange(prod(shape)).reshape(shape)
    first, given = np.moveaxis(last, -1, 0), set()
    for places in last, first, last[None], last[..., None], last.ravel():
        if None not in sizes and prod(fixed := [size or 1 for size in sizes]) == places.size:
            ours, theirs = ([n for n in each if n > 1] for each in (places.shape, fixed))
            is_flat = len(theirs) == 1 or len(shape) == 1
            places = places.reshape(fixed) if ours == theirs or is_flat else places
        fits = all(size in (None, n) for size, n in zip(sizes, places.shape, strict=False))
        key = places.shape, places.tobytes()
        if fits and places.ndim == len(sizes) and key not in given:
            given.add(key)
            yield places

"""An imported network in a snapshot, as plain data, so that its file is not needed again."""

from dataclasses import fields
from typing import Any

from unfading.firmware.layers.convolution import Convolution
from unfading.firmware.layers.layer import Layer
from unfading.firmware.layers.pooling import Addition, AveragePooling, MaxPooling
from unfading.firmware.network import Network

from ..datasets.scaling import Scaling
from ..networks.pretrained import Pretrained
from .snapshots import Snapshot

_PART = "pretrained"
_LAYERS: dict[str, type[Layer]] = {
    "convolution": Convolution,
    "maximum": MaxPooling,
    "mean": AveragePooling,
    "addition": Addition,
}


def with_pretrained(snapshot: Snapshot, pretrained: Pretrained | None) -> Snapshot:
    """With its graph, its binary points and the weights that it came with, if there is one."""
    if pretrained is None:
        return snapshot
    kinds = {kind: name for name, kind in _LAYERS.items()}
    body = [{"kind": kinds[type(each)], **_fields(each)} for each in pretrained.network.body]
    facts = _fields(pretrained) | {
        "network": _fields(pretrained.network) | {"body": body},
        "scaling": pretrained.scaling.model_dump(),
    }
    del facts["codes"]
    arrays = {f"{_PART}/{layer}": codes for layer, codes in enumerate(pretrained.codes)}
    return Snapshot(snapshot.arrays | arrays, snapshot.facts | {_PART: facts})


def saved_pretrained(snapshot: Snapshot) -> Pretrained | None:
    """The one that ``with_pretrained`` added, if any."""
    if not (facts := snapshot.facts.get(_PART)):
        return None
    body = tuple(
        _LAYERS[layer.pop("kind")](**layer) for layer in map(_tupled, facts["network"]["body"])
    )
    arrays = snapshot.part(_PART)
    parts = {
        "network": Network(**_tupled(facts["network"] | {"body": body})),
        "codes": [arrays[str(layer)] for layer in range(len(arrays))],
        "scaling": Scaling.model_validate(facts["scaling"]),
    }
    return Pretrained(**facts | parts)


def _fields(item: Any) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in fields(item)}


def _tupled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(each) if isinstance(each, list) else each for name, each in values.items()}

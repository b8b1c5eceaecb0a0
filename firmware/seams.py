"""The passes between a body's maps and the dense layers' tables."""

from dataclasses import dataclass

from unfading.rtl import formats
from unfading.rtl.passes import PLAIN_SHIFT, Product

from .passes import Axis, Image, Map, Pass


@dataclass(frozen=True)
class Seams:
    """Where a body meets those tables."""

    #: The entries of a vector.
    vector: int
    #: The first neuron of the sample, and of the head's inputs.
    sample: int
    features: int
    #: The number of the head's first list of rows.
    list: int

    def load_sample(self, shape: Image, across: Axis) -> Pass:
        """Each line of the window ``across`` becomes a pixel. It has no target yet."""
        return _gather(self.sample, shape, across)

    def list_features(self, outputs: Map, point: int) -> Pass:
        """Makes the body's outputs, with ``point`` fraction bits, the head's inputs."""
        _, width, channels = outputs.shape
        listing = Pass.copying(outputs, formats.ACTIVATION_POINT - point).into(outputs)
        rows = {"target": 0, "step": channels, "line": width * channels, "plane": self.vector}
        return listing.having(**rows, listed=True, layer=self.list - 1, first=self.features)

    def load_deltas(self, deltas: Map, point: int) -> Pass:
        """Fills the map with the deltas of the head's inputs, with ``point`` fraction bits."""
        gather = _gather(self.features, deltas.shape, Axis(deltas.shape[1])).into(deltas)
        return gather.having(shift=PLAIN_SHIFT + formats.DELTA_POINT - point)


def _gather(first: int, shape: Image, across: Axis) -> Pass:
    height, width, channels = shape
    geometry = {
        "product": Product.GATHER,
        "columns": across.taps * channels,
        "width": width * channels,
        "left": across.start * channels,
        "stride_x": across.stride * channels,
        "right": across.positions - 1,
        "bottom": height - 1,
    }
    return Pass(geometry, {"source": first, "shift": PLAIN_SHIFT})

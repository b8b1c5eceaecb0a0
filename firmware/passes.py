"""Passes of the convolution unit, over maps that have no addresses yet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from unfading.rtl.config import CoreConfig
from unfading.rtl.isa import Op
from unfading.rtl.passes import VECTOR_ADDRESS_BITS, Product, Side

from .instructions import Code, When, instruction

#: Height, width and channels.
type Image = tuple[int, int, int]
type Fields = dict[str, Any]

#: A constant kernel of this point leaves a word as it is, and the shift room to go either way.
IDENTITY_POINT = 14


@dataclass(frozen=True, eq=False)
class Map:
    """An image in the weight memory. ``map + n`` is the address of its vector ``n``."""

    shape: Image

    @property
    def plane(self) -> int:
        """Its pixels."""
        return self.shape[0] * self.shape[1]

    def vectors(self, config: CoreConfig) -> int:
        """The room that it takes."""
        return self.plane * config.chunks(self.shape[2])

    def __add__(self, offset: int) -> Place:
        return Place(self, offset)


@dataclass(frozen=True)
class Place:
    """An address, relative to a map."""

    map: Map
    offset: int


@dataclass(frozen=True)
class Axis:
    """How a window slides along one side of a map."""

    positions: int
    taps: int = 1
    stride: int = 1
    #: The pixel under the first tap of the first position.
    start: int = 0


@dataclass(frozen=True)
class Pass:
    """The fields of a ``Geometry`` and of a ``Pass`` in ``rtl/passes.py``."""

    geometry: Fields
    operands: Fields = field(default_factory=dict)
    #: For an update or a path integral: the layer whose rate it needs, among those with weights.
    learner: int | None = None
    #: Whether it stores rows of a kernel's gradient.
    gradient: bool = False

    @classmethod
    def sliding(cls, product: Product, source: Map, down: Axis, across: Axis, **more: Any) -> Pass:
        """A window over ``source``. ``more`` are further fields of the geometry."""
        height, width, channels = source.shape
        stride_y, stride_x = (each.stride * (each.positions > 1) for each in (down, across))
        geometry = {
            "product": product,
            "channels": channels,
            "columns": channels,
            "plane": source.plane,
            "width": width,
            "height": height,
            "left": across.start,
            "top": down.start,
            "right": across.positions - 1,
            "bottom": down.positions - 1,
            # A stride of zero means more than standing still.
            "stride_x": stride_x or min(across.stride, 1),
            "stride_y": stride_y,
            "line_stride": stride_y * width,
            "last_tap": across.taps - 1,
            "last_line": down.taps - 1,
        }
        return cls(geometry | more, {"source": source + down.start * width})

    @classmethod
    def weighing(cls, source: Map, down: Axis, across: Axis, weight: int, **more: Any) -> Pass:
        """Adds up each channel under the window, times ``weight``."""
        constant = {"depthwise": True, "constant": True, "fill": weight}
        return cls.sliding(Product.CONVOLVE, source, down, across, **constant | more)

    @classmethod
    def copying(cls, source: Map, gained_bits: int = 0) -> Pass:
        """The map as it is, or with more or fewer fraction bits."""
        down, across = map(Axis, source.shape[:2])
        whole = cls.weighing(source, down, across, 1 << IDENTITY_POINT)
        return whole.having(shift=IDENTITY_POINT - gained_bits)

    def having(self, **operands: Any) -> Pass:
        """With these operands too."""
        return replace(self, operands=self.operands | operands)

    def into(self, target: Map, start: int = 0, strides: tuple[int, int] = (1, 1)) -> Pass:
        """Its positions go to every so many pixels of ``target``, from the pixel ``start`` on."""
        grid = {name: self.geometry[name] for name in ("right", "bottom")} | self.operands
        return self.having(
            target=target + start,
            right=grid["right"],
            bottom=grid["bottom"],
            step=strides[1],
            line=strides[0] * target.shape[1] * bool(grid["bottom"]),
            plane=target.plane,
        )

    def adding(self, addend: Map | None) -> Pass:
        """Adds a map of the target's shape, if there is one. The target must be set."""
        return self.having(adds=True, addend=self._as_target(addend)) if addend else self

    def beside(self, role: Side, side: Map | None) -> Pass:
        """Also reads a map of the target's shape, if there is one."""
        return self.having(beside=role, side=self._as_target(side)) if side else self

    @property
    def maps(self) -> Iterator[Map]:
        """All that it reads or writes."""
        return (each.map for each in self.operands.values() if isinstance(each, Place))

    def code(self, addresses: Mapping[Map, int], when: When) -> Code:
        """Its two instructions, given the first vector of each map."""
        operands = {
            name: (addresses[value.map] + value.offset) % (1 << VECTOR_ADDRESS_BITS)
            if isinstance(value, Place)
            else value
            for name, value in self.operands.items()
        }
        origin = "" if self.learner is None else "rates"
        yield instruction(Op.PREPARE, when, geometry=self.geometry)
        yield instruction(Op.PASS, when, origin=origin, run=operands)

    def _as_target(self, other: Map) -> Place:
        return other + self.operands["target"].offset

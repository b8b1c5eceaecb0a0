"""Blocks of sixteen integers, as values in compiled code. LLVM maps them to any processor.

A block has lanes of 32 or 64 bits. Operators, ``min`` and ``max`` work lane by lane and wrap, and a
number stands for itself in every lane. A comparison gives a block of one bit a lane. No index is
checked, and none counts from the end.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
Block = Any

#: For routines that allocate nothing, and so need not count references.
_BARE: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
routine, inlined = njit(**_BARE), njit(**_BARE, forceinline=True)


class _Block(types.Type):
    def __init__(self, bits: int) -> None:
        self.bits, self.vector = bits, ir.VectorType(ir.IntType(bits), WIDTH)
        super().__init__(f"Block{bits}")


@register_model(_Block)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Block) -> None:
        super().__init__(manager, kind, kind.vector)


_FLAGS, _NARROW, _WIDE = _Block(1), _Block(32), _Block(64)
_INDEX = ir.IntType(32)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INDEX, len(lanes))(lanes))


def _resize(builder: Any, value: Any, bits: int) -> Any:
    resize = builder.sext if bits > value.type.element.width else builder.trunc
    return resize(value, ir.VectorType(ir.IntType(bits), value.type.count))


def _cast(context: Any, builder: Any, value: Any, given: Any, wanted: _Block) -> Any:
    if not isinstance(given, _Block):
        number = context.cast(builder, value, given, types.int64)
        first = builder.insert_element(_WIDE.vector(None), number, _INDEX(0))
        value = _shuffle(builder, first, [0] * WIDTH)
    return _resize(builder, value, wanted.bits)


def _widest(*kinds: Any) -> Any:
    blocks = [each for each in kinds if isinstance(each, _Block)]
    return max(blocks, key=lambda each: each.bits, default=None)


def _define(function: Any, emit: Callable[..., Any], result: _Block | None = None) -> None:
    @type_callable(function)
    def _(_: Any) -> Any:
        return lambda left, right: _widest(left, right) and (result or _widest(left, right))

    @lower_builtin(function, _Block, _Block)
    @lower_builtin(function, _Block, types.Integer)
    def _(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, operands = _widest(*signature.args), zip(values, signature.args, strict=True)
        return emit(builder, *(_cast(context, builder, *each, kind) for each in operands))


def _comparing(relation: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.icmp_signed(relation, left, right)


def _choosing(relation: str) -> Callable[..., Any]:
    return lambda builder, *both: builder.select(builder.icmp_signed(relation, *both), *both)


for _name in "add", "sub", "mul", "and_", "or_":
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _name))
for _name, _relation in {"lt": "<", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), _comparing(_relation), _FLAGS)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(min, _choosing("<"))
_define(max, _choosing(">"))


def _primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    """``typer`` maps the types of the arguments to a signature, and a function that emits code."""
    return intrinsic(typer)


def _converter(kind: _Block) -> Callable[..., Any]:
    def convert(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, at: Any) -> Any:
            return _cast(context, builder, at[0], value, kind)

        return kind(value), emit

    return _primitive(convert)


#: A block or a number, as a block of 32 or of 64 bits a lane.
narrow, wide = _converter(_NARROW), _converter(_WIDE)


@_primitive
def lane_numbers(_: Any) -> Any:
    """0, 1, 2 and so on."""
    return _NARROW(), lambda *_: _NARROW.vector(list(range(WIDTH)))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), WIDTH)
    return builder.bitcast(start, vector.as_pointer()), vector


@_primitive
def load(_: Any, array: Any, index: Any) -> Any:
    """The entries from ``index`` on. Words are widened to 32 bits."""
    kind = _Block(max(array.dtype.bitwidth, 32))

    def emit(context: Any, builder: Any, _: Any, at: Any) -> Any:
        pointer, vector = _pointer(context, builder, array, *at)
        return _resize(builder, builder.load(pointer, align=1, typ=vector), kind.bits)

    return kind(array, types.int64), emit


@_primitive
def store(_: Any, array: Any, index: Any, block: Any) -> Any:
    """Sets the entries from ``index`` on, to as many bits of each lane as they hold."""

    def emit(context: Any, builder: Any, _: Any, at: Any) -> None:
        pointer, vector = _pointer(context, builder, array, *at[:2])
        builder.store(_resize(builder, at[2], vector.element.width), pointer, align=1)

    return types.void(array, types.int64, block), emit


@_primitive
def where(_: Any, flags: Any, chosen: Any, other: Any) -> Any:
    """As NumPy's."""
    kind = _widest(_NARROW, chosen, other)

    def emit(context: Any, builder: Any, _: Any, at: Any) -> Any:
        both = zip(at[1:], (chosen, other), strict=True)
        return builder.select(at[0], *(_cast(context, builder, *each, kind) for each in both))

    return kind(flags, chosen, other), emit


@_primitive
def count(_: Any, flags: Any) -> Any:
    """How many are set."""

    def emit(context: Any, builder: Any, _: Any, at: Any) -> Any:
        return builder.zext(builder.ctpop(builder.bitcast(*at, ir.IntType(WIDTH))), ir.IntType(64))

    return types.int64(flags), emit


@_primitive
def pair_products(_: Any, left: Any, right: Any) -> Any:
    """Each lane holds two words. Gives the product of the low ones plus that of the high ones."""

    def emit(context: Any, builder: Any, _: Any, at: Any) -> Any:
        words = ir.VectorType(ir.IntType(16), 2 * WIDTH)
        products = builder.mul(*(_resize(builder, builder.bitcast(each, words), 32) for each in at))
        halves = (list(range(half, 2 * WIDTH, 2)) for half in (0, 1))
        return builder.add(*(_shuffle(builder, products, lanes) for lanes in halves))

    return _NARROW(_NARROW, _NARROW), emit


#: Blocks that are worth summing side by side, to hide the time that each step takes.
TILE = 8


@_primitive
def tile(_: Any) -> Any:
    """Room for ``TILE`` blocks of 32 bits a lane, which LLVM keeps in registers."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(_NARROW.vector, TILE))
        return builder.bitcast(room, _NARROW.vector.as_pointer())

    return types.CPointer(_NARROW)(), emit

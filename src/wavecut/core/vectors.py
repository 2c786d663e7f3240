"""Vectors of 16 numbers in kernels, for loops that are too short for the compiler to vectorise.

LLVM splits a vector into the registers that the processor has, so no instruction set is named.
`+`, `-`, `*` and `<` take float32 vectors, and `==` takes integers. A place in an array is a tuple
of indices that are not negative, from which a vector runs along the last, contiguous axis.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model
from numba.types import Array, BaseTuple, Type

LANES = 16

#: What Numba asks of an intrinsic: its signature, and a function that writes its instructions.
Intrinsic = tuple[Signature, Callable[..., ir.Value]]


class _Vector(Type):
    def __init__(self, dtype: Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: models.DataModelManager, vector: _Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


_FLOATS, _FLAGS = _Vector(numba.float32), _Vector(numba.boolean)


def aligned(size: int, dtype: type[np.int32 | np.float32]) -> np.ndarray:
    """Zeros that start on a cache line, since a vector across two lines takes two accesses."""
    room = np.zeros(size + LANES, dtype)
    return room[-room.ctypes.data // room.itemsize % LANES :][:size]


def _at_place(signature: Signature, use: Callable[..., ir.Value], checked: bool) -> Intrinsic:
    """For the arguments (array, place, ...): `use` gets the builder, the address and the rest."""
    kind, kinds = signature.args[:2]

    def build(
        context: BaseContext, builder: ir.IRBuilder, _: Signature, values: list[ir.Value]
    ) -> ir.Value:
        array = context.make_array(kind)(context, builder, values[0])
        given = zip(cgutils.unpack_tuple(builder, values[1]), kinds, strict=True)
        *outer, first = (context.cast(builder, index, each, numba.intp) for index, each in given)
        check = checked and context.enable_boundscheck
        for index in (
            builder.add(first, first.type(LANES - 1)),
            first,
        ):  # The last is only checked.
            lane = cgutils.get_item_pointer(
                context, builder, kind, array, [*outer, index], boundscheck=check
            )
        address = builder.bitcast(lane, context.get_value_type(_Vector(kind.dtype)).as_pointer())
        return use(builder, address, *values[2:])

    return signature, build


def _on_values(signature: Signature, use: Callable[..., ir.Value]) -> Intrinsic:
    return signature, lambda _, builder, __, values: use(builder, *values)


def _call(
    builder: ir.IRBuilder,
    name: str,
    result: ir.Type,
    *values: ir.Value,
    fastmath: tuple[str, ...] = (),
) -> ir.Value:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, name), values, fastmath=fastmath
    )


@intrinsic
def load(_: object, array: Array, place: BaseTuple) -> Intrinsic:
    signature = _Vector(array.dtype)(array, place)
    return _at_place(signature, lambda builder, address: builder.load(address, align=1), True)


@intrinsic
def store(_: object, array: Array, place: BaseTuple, vector: _Vector) -> Intrinsic:
    def use(builder: ir.IRBuilder, address: ir.Value, values: ir.Value) -> None:
        builder.store(values, address, align=1)

    return _at_place(numba.void(array, place, _Vector(array.dtype)), use, True)


@intrinsic
def prefetch(_: object, array: Array, place: BaseTuple) -> Intrinsic:
    """Start to bring a place into the cache. It may lie outside the array."""

    def use(builder: ir.IRBuilder, address: ir.Value) -> None:
        read, keep, data = map(cgutils.int32_t, (0, 3, 1))
        byte = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, read, keep, data)

    return _at_place(numba.void(array, place), use, False)


@intrinsic
def repeat(_: object, number: Type) -> Intrinsic:
    def use(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        zeros = ir.VectorType(value.type, LANES)(None)
        first = builder.insert_element(zeros, value, cgutils.int32_t(0))
        return builder.shuffle_vector(first, zeros, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _on_values(_Vector(number)(number), use)


@intrinsic
def floats(_: object, integers: _Vector) -> Intrinsic:
    kind = ir.VectorType(ir.FloatType(), LANES)
    return _on_values(_FLOATS(integers), lambda builder, values: builder.sitofp(values, kind))


@intrinsic
def where(_: object, flags: _Vector, yes: _Vector, no: _Vector) -> Intrinsic:
    return _on_values(yes(_FLAGS, yes, yes), ir.IRBuilder.select)


@intrinsic
def bits(_: object, flags: _Vector) -> Intrinsic:
    """The first lane's is the lowest."""
    kind = ir.IntType(LANES)
    return _on_values(numba.uint16(_FLAGS), lambda builder, values: builder.bitcast(values, kind))


@intrinsic
def minimum(_: object, one: _Vector, other: _Vector) -> Intrinsic:
    """Of int32 lanes."""
    name = f"llvm.smin.v{LANES}i32"
    return _on_values(
        one(one, one), lambda builder, *pair: _call(builder, name, pair[0].type, *pair)
    )


@intrinsic
def total(_: object, vector: _Vector) -> Intrinsic:
    """The sum of float32 lanes, in any order."""
    name, zero = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
    return _on_values(
        numba.float32(_FLOATS),
        lambda builder, values: _call(
            builder, name, zero.type, zero, values, fastmath=("reassoc",)
        ),
    )


def _define(symbol: Callable[..., object], result: _Vector, use: Callable[..., ir.Value]) -> None:
    @intrinsic
    def instruction(_: object, one: _Vector, other: _Vector) -> Intrinsic:
        return _on_values(result(one, one), use)

    @overload(symbol, jit_options={"forceinline": True}, strict=False)
    def _(one: Type, other: Type) -> Callable[..., object] | None:
        return (lambda one, other: instruction(one, other)) if isinstance(one, _Vector) else None


_define(operator.add, _FLOATS, lambda builder, *pair: builder.fadd(*pair, flags=["contract"]))
_define(operator.sub, _FLOATS, ir.IRBuilder.fsub)
_define(operator.mul, _FLOATS, lambda builder, *pair: builder.fmul(*pair, flags=["contract"]))
_define(operator.lt, _FLAGS, lambda builder, *pair: builder.fcmp_ordered("<", *pair))
_define(operator.eq, _FLAGS, lambda builder, *pair: builder.icmp_signed("==", *pair))

"""The LLVM instructions behind the functions of `simd.py`."""

import operator
from collections.abc import Callable
from math import factorial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from basketry.compute.simd import EXP_LIMIT, LANES

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
_INTS = ir.VectorType(_INT, LANES)
_FUSE = ("contract",)


class _VecType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vec")


Vec = _VecType()
register_model(_VecType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _all(value: float) -> ir.Constant:
    return ir.Constant(_INTS, [value] * LANES) if isinstance(value, int) else ir.Constant(_FLOATS, [value] * LANES)


def _llvm(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(function, args, **flags)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(_INTS, list(lanes)))


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments as vectors: a number goes into every lane."""

    def widen(value: Any, kind: Any) -> Any:
        if kind == Vec:
            return value
        first = builder.insert_element(_all(0.0), context.cast(builder, value, kind, types.float32), _INT(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return [widen(value, kind) for value, kind in zip(args, signature.args, strict=True)]


def _arithmetic(function: Callable[..., Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, args), flags=_FUSE)

    type_callable(function)(lambda _: lambda a, b: Vec if Vec in (a, b) else None)
    for kinds in (_VecType, _VecType), (_VecType, types.Number), (types.Number, _VecType):
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    _arithmetic(getattr(operator, _name), _instruction)
    _arithmetic(getattr(operator, f"i{_name}"), _instruction)


def _lanewise(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *vectors)`, which writes LLVM instructions, into a function for kernels."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(builder, *_vectors(context, builder, signature, args))

        typers = {
            2: lambda _, a: (result(a), lower),
            3: lambda _, a, b: (result(a, b), lower),
            5: lambda _, a, b, c, d: (result(a, b, c, d), lower),
        }
        return intrinsic(typers[emit.__code__.co_argcount])

    return decorate


def _pick(builder: Any, test: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(test, a, b), a, b)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _all(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x, flags=_FUSE), _all(coefficient), flags=_FUSE)
    return value


def _fold(builder: Any, x: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for half in 8, 4, 2, 1:
        x = combine(x, _shuffle(builder, x, x, (lane ^ half for lane in range(LANES))))
    return builder.extract_element(x, _INT(0))


@_lanewise(Vec)
def splat(builder: Any, x: Any) -> Any:
    """A number in every lane."""
    return x


@_lanewise(Vec)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, "<", a, b)


@_lanewise(Vec)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, ">", a, b)


@_lanewise(Vec)
def where_equal(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", a, b), then, otherwise)


@_lanewise(Vec)
def where_below(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_lanewise(Vec)
def lane_numbers(builder: Any, first: Any) -> Any:
    """first, first + 1, and so on."""
    return builder.fadd(first, ir.Constant(_FLOATS, [float(lane) for lane in range(LANES)]))


@_lanewise(types.float32)
def total(builder: Any, x: Any) -> Any:
    """The sum of the lanes."""
    return _fold(builder, x, builder.fadd)


@_lanewise(types.float32)
def largest(builder: Any, x: Any) -> Any:
    return _fold(builder, x, lambda a, b: _pick(builder, ">", a, b))


@_lanewise(Vec)
def running_total(builder: Any, x: Any) -> Any:
    """In each lane, the sum of the lanes up to and including it."""
    for reach in 1, 2, 4, 8:
        x = builder.fadd(x, _shuffle(builder, _all(0.0), x, range(LANES - reach, 2 * LANES - reach)))
    return x


@_lanewise(types.int64)
def count_below(builder: Any, a: Any, b: Any) -> Any:
    """The number of lanes where a < b."""
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return _llvm(builder, "llvm.ctpop.i64", ir.IntType(64), builder.zext(bits, ir.IntType(64)))


@_lanewise(Vec)
def exp(builder: Any, x: Any) -> Any:
    """eˣ = 2ⁿ eʳ with |r| ≤ ln 2 / 2, to float32's precision."""
    x = _pick(builder, "<", _pick(builder, ">", x, _all(-EXP_LIMIT)), _all(EXP_LIMIT))
    rounder = _all(1.5 * 2**23)  # Adding this leaves the nearest integer in the low bits.
    shifted = builder.fadd(builder.fmul(x, _all(float(1 / np.log(2))), flags=_FUSE), rounder, flags=_FUSE)
    n = builder.fsub(shifted, rounder)
    for part in 355 / 512, float(np.log(2) - 355 / 512):  # The first product is exact.
        x = builder.fsub(x, builder.fmul(n, _all(part), flags=_FUSE), flags=_FUSE)
    small = builder.bitcast(_polynomial(builder, x, [1 / factorial(k) for k in range(8)]), _INTS)
    return builder.bitcast(builder.add(small, builder.shl(builder.bitcast(shifted, _INTS), _all(23))), _FLOATS)


@_lanewise(Vec)
def log(builder: Any, x: Any) -> Any:
    """ln x = n ln 2 + 2 artanh((f − 1)/(f + 1)) with x = 2ⁿ f and √½ ≤ f < √2, for a normal x above zero."""
    bits = builder.bitcast(x, _INTS)
    n = builder.ashr(builder.sub(bits, _all(int(np.float32(0.5**0.5).view(np.int32)))), _all(23))
    f = builder.bitcast(builder.sub(bits, builder.shl(n, _all(23))), _FLOATS)
    t = builder.fdiv(builder.fsub(f, _all(1.0)), builder.fadd(f, _all(1.0)))
    series = builder.fmul(t, _polynomial(builder, builder.fmul(t, t), [2 / k for k in range(1, 10, 2)]))
    whole = builder.fmul(builder.sitofp(n, _FLOATS), _all(float(np.log(2))), flags=_FUSE)
    return builder.fadd(whole, series, flags=_FUSE)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _FLOATS.as_pointer())


def _has_lanes(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype in (types.float32, types.int32) and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = builder.load(_address(context, builder, signature, args), align=4, typ=_FLOATS)
        return builder.sitofp(builder.bitcast(value, _INTS), _FLOATS) if array.dtype == types.int32 else value

    return (Vec(array, types.int64), lower) if _has_lanes(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = builder.bitcast(builder.fptosi(args[2], _INTS), _FLOATS) if array.dtype == types.int32 else args[2]
        builder.store(value, _address(context, builder, signature, args), align=4)

    return (types.void(array, types.int64, Vec), lower) if _has_lanes(array) else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for a cache line that will soon be read. An offset past the end does no harm."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        _llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(array, types.int64), lower

"""Explicit SIMD: a Numba type for a vector of sixteen float32 lanes.

Arithmetic on it always becomes vector instructions, at whatever width the processor has.
The automatic vectoriser gives up on short loops that update several arrays in place.
Positions count from the start of a contiguous array and are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


_LANES = _LanesType()


def splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Every argument as a vector, with scalars repeated across the lanes."""
    vectors = []
    for value, kind in zip(values, signature.args, strict=True):
        if kind != _LANES:
            value = splat(builder, context.cast(builder, value, kind, types.float32))
        vectors.append(value)
    return vectors


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), VECTOR.as_pointer())


def _is_float32(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_LANES(array, position), generate) if _is_float32(array) else None


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, position, _LANES), generate) if _is_float32(array) else None


@intrinsic
def lanes_above(_: Any, lanes: Any, limit: Any) -> Any:
    """A bit for each, with the first lane's lowest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", *_operands(context, builder, signature, values))
        return builder.zext(builder.bitcast(above, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(lanes, limit), generate


def _llvm_call(name: str) -> Any:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(VECTOR, [VECTOR] * len(vectors))
        callee = get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(callee, vectors)

    return emit


fused = _llvm_call("fmuladd")


def _generator(emit: Any) -> Any:
    return lambda context, builder, signature, values: emit(
        builder, *_operands(context, builder, signature, values)
    )


def _unary(emit: Any) -> Any:
    return intrinsic(lambda _, a: (_LANES(a), _generator(emit)))


def _binary(emit: Any) -> Any:
    return intrinsic(lambda _, a, b: (_LANES(a, b), _generator(emit)))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return _LANES(a, b, c), _generator(fused)


@intrinsic
def where_equal(_: Any, a: Any, b: Any, lanes: Any) -> Any:
    """The third where the first two are equal, otherwise 0."""

    def emit(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", a, b), lanes, VECTOR(None))

    return _LANES(a, b, lanes), _generator(emit)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, half = values[0], LANES // 2
        while half:
            across = ir.VectorType(ir.IntType(32), LANES)([at ^ half for at in range(LANES)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, across))
            half //= 2
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float32(_LANES), generate


def _where_positive(builder: Any, test: Any, lanes: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, VECTOR(None)), lanes, VECTOR(None))


def _float_bits(builder: Any, lanes: Any) -> Any:
    return builder.sitofp(builder.bitcast(lanes, ir.VectorType(ir.IntType(32), LANES)), VECTOR)


repeated = _unary(lambda builder, lanes: lanes)
where_positive = _binary(_where_positive)  # the second where the first is positive, otherwise 0
float_bits = _unary(_float_bits)  # each float's bits, read as a whole number
absolute = _unary(_llvm_call("fabs"))
square_root = _unary(_llvm_call("sqrt"))
larger = _binary(greater)
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _define_operator(symbol: Any, emit: Any) -> None:
    operation = _binary(emit)

    @overload(symbol, jit_options={"forceinline": True})
    def _(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if _LANES in (a, b) else None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)

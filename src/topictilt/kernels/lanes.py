"""Vectors of 16 float32 lanes for kernels. LLVM lowers them to whatever the processor has.

Inside a kernel, `load` and `store` address a C-contiguous float32 array by its flat offset, with
no bounds check. The operators + - * / work between vectors, and between a vector and a number.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

# Callers omit an intrinsic's first parameter, which Numba's type hints do not say.
intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic

LANES = 16
_BYTES = 4 * LANES
_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(_INDEX, LANES)
_FUSE = ("contract",)
_LARGEST_EXPONENT = 60.0


def padded(width: int) -> int:
    """The width rounded up to whole vectors."""
    return -(-width // LANES) * LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.__array_interface__["data"][0] % _BYTES // 4
    return memory[start : start + size].reshape(shape)


def pad(array: np.ndarray) -> np.ndarray:
    """An aligned float32 copy, with zeros that fill the last axis to whole vectors."""
    result = aligned_zeros(*array.shape[:-1], padded(array.shape[-1]))
    result[..., : array.shape[-1]] = array
    return result


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_lanes = _LanesType()


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, _INTEGERS(order))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a number fills every lane."""

    def spread(value: Any, numba_type: Any) -> Any:
        number = context.cast(builder, value, numba_type, types.float32)
        single = builder.insert_element(_FLOATS(ir.Undefined), number, _INDEX(0))
        return _shuffle(builder, single, single, [0] * LANES)

    return [
        value if numba_type == _lanes else spread(value, numba_type)
        for value, numba_type in zip(values, signature.args, strict=True)
    ]


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(
        builder, *_vectors(context, builder, signature, values)
    )


def _define_operator(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def type_operation(context: Any) -> Any:
        return lambda a, b: _lanes if _lanes in (a, b) else None

    lower = _lowering(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE))
    for pair in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
        lower_builtin(operation, *pair)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def _place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, offset_type = signature.args[:2]
    if array_type.layout != "C":
        raise TypeError("A flat offset needs a C-contiguous array")
    data = context.make_array(array_type)(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], offset_type, types.intp)])


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    if signature.args[0].dtype != types.float32:
        raise TypeError("Lanes need a float32 array")
    return builder.bitcast(_place(context, builder, signature, values), _FLOATS.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return _lanes(array, offset), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.void(array, offset, _lanes), emit


@intrinsic
def item(typing: Any, array: Any, offset: Any) -> Any:
    """One number of any C-contiguous array. Indexing would first test for a negative offset."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_place(context, builder, signature, values))

    return array.dtype(array, offset), emit


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The number in every lane."""
    return _lanes(number), _lowering(lambda builder, vector: vector)


def _pick(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


@intrinsic
def maximum(typing: Any, first: Any, second: Any) -> Any:
    return _lanes(first, second), _lowering(lambda builder, a, b: _pick(builder, ">", a, b))


@intrinsic
def minimum(typing: Any, first: Any, second: Any) -> Any:
    return _lanes(first, second), _lowering(lambda builder, a, b: _pick(builder, "<", a, b))


def _llvm(builder: Any, name: str, vector: Any) -> Any:
    function_type = ir.FunctionType(_FLOATS, [_FLOATS])
    function = builder.module.declare_intrinsic(f"llvm.{name}.v16f32", fnty=function_type)
    return builder.call(function, [vector])


@intrinsic
def absolute(typing: Any, vector: Any) -> Any:
    return _lanes(vector), _lowering(lambda builder, x: _llvm(builder, "fabs", x))


def _fold(builder: Any, vectors: list[Any]) -> Any:
    """Sum each of 2^n vectors into one lane, halving their number with every round of adds."""
    evens, odds = list(range(0, 2 * LANES, 2)), list(range(1, 2 * LANES, 2))
    for _ in range(LANES.bit_length() - 1):
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        vectors = [
            builder.fadd(_shuffle(builder, a, b, evens), _shuffle(builder, a, b, odds))
            for a, b in pairs
        ]
    return vectors[0]


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return types.float32(vector), _lowering(
        lambda builder, x: builder.extract_element(_fold(builder, [x]), _INDEX(0))
    )


@intrinsic
def totals(typing: Any, vectors: Any) -> Any:
    """Lane i holds the sum of vector i of a tuple of 2, 4, 8 or 16. Further lanes repeat them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _fold(builder, [builder.extract_value(values[0], i) for i in range(len(vectors))])

    return _lanes(vectors), emit


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _FLOATS(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        product = builder.fmul(result, x, flags=_FUSE)
        result = builder.fadd(product, _FLOATS(coefficient), flags=_FUSE)
    return result


@intrinsic
def exp(typing: Any, vector: Any) -> Any:
    """e^x to about six digits. x is held within +-60, which keeps products finite."""

    def emit(builder: Any, x: Any) -> Any:
        x = _pick(builder, ">", x, _FLOATS(-_LARGEST_EXPONENT))
        x = _pick(builder, "<", x, _FLOATS(_LARGEST_EXPONENT))
        twos = _llvm(builder, "rint", builder.fmul(x, _FLOATS(1 / math.log(2))))
        rest = builder.fsub(x, builder.fmul(twos, _FLOATS(math.log(2)), flags=_FUSE), flags=_FUSE)
        series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(7)])
        exponent = builder.shl(builder.fptosi(twos, _INTEGERS), _INTEGERS(23))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)

    return _lanes(vector), _lowering(emit)


@intrinsic
def log(typing: Any, vector: Any) -> Any:
    """The natural logarithm of positive numbers, to about six digits."""

    def emit(builder: Any, x: Any) -> Any:
        # x = 2^twos * m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
        bits = builder.bitcast(x, _INTEGERS)
        root_half = int(np.float32(math.sqrt(0.5)).view(np.int32))
        twos = builder.ashr(builder.sub(bits, _INTEGERS(root_half)), _INTEGERS(23))
        m = builder.bitcast(builder.sub(bits, builder.shl(twos, _INTEGERS(23))), _FLOATS)
        z = builder.fdiv(builder.fsub(m, _FLOATS(1.0)), builder.fadd(m, _FLOATS(1.0)))
        series = _polynomial(builder, builder.fmul(z, z), [2 / n for n in (1, 3, 5, 7)])
        whole = builder.fmul(builder.sitofp(twos, _FLOATS), _FLOATS(math.log(2)), flags=_FUSE)
        return builder.fadd(whole, builder.fmul(z, series, flags=_FUSE), flags=_FUSE)

    return _lanes(vector), _lowering(emit)

"""Short vectors for Numba, which otherwise leaves vectorising to LLVM's guesswork.

The IR is generic, so LLVM maps it to whatever the CPU has. An array is a pointer.
"""

# Numba's compiler interface and llvmlite are only partly typed.
# mypy: disable-error-code="import-untyped, no-untyped-call, no-untyped-def"

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from .._definition import PEAK
from .._layout import LANES, RUN

MOST_RUNS = 128
"""int16 holds the sum of this many bytes."""

intrinsic: Callable[[Any], Any] = extending.intrinsic


class _Vector(types.Type):
    def __init__(self, length: int) -> None:
        self.length = length
        self.llvm = ir.VectorType(ir.FloatType(), length)
        super().__init__(f"float32x{length}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_SINGLE, _DOUBLE = _Vector(LANES), _Vector(2 * LANES)


def _pointer(builder: Any, array: Any, at: Any, target: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), target.as_pointer())


def _prefetch(builder: Any, pointer: Any) -> None:
    """Start to read memory into the cache. Any address will do, even one past an array's end."""
    read_data_soon = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, *(flag.type for flag in read_data_soon)])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, *read_data_soon])


def _pick(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(order))(order))


@intrinsic
def load_pair(_: Any, x: Any, y: Any, at: Any) -> Any:
    """Load the double vector `[x + y - 255 | x - y]` from the bytes at `x[at:]` and `y[at:]`."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), LANES) for bits in (8, 32))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = (_pointer(builder, array, args[2], narrow) for array in args[:2])
        a, b = (builder.zext(builder.load(pointer, align=1), wide) for pointer in pointers)
        halves = builder.sub(builder.add(a, b), wide([PEAK] * LANES)), builder.sub(a, b)
        first, second = (builder.sitofp(half, _SINGLE.llvm) for half in halves)
        return _pick(builder, first, second, list(range(2 * LANES)))

    return _DOUBLE(x, x, types.intp), emit


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """Load a double vector from the float32 values at `array[at:]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(builder, args[0], args[1], _DOUBLE.llvm)
        return builder.load(pointer, align=4)

    return _DOUBLE(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector to the float32 values at `array[at:]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(builder, args[0], args[1], vector.llvm)
        builder.store(args[2], pointer, align=4)

    return types.void(array, types.intp, vector), emit


@intrinsic
def full(_: Any, like: Any, value: Any) -> Any:
    """Make a vector as long as `like`, with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        seed = builder.insert_element(args[0], args[1], ir.IntType(32)(0))
        return _pick(builder, seed, seed, [0] * like.length)

    return like(like, types.float32), emit


@intrinsic
def split(_: Any, vector: Any) -> Any:
    """Split a double vector into two single ones."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves = [_pick(builder, args[0], args[0], list(range(i, i + LANES))) for i in (0, LANES)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(_SINGLE, 2)(_DOUBLE), emit


@intrinsic
def interleave(_: Any, source: Any, start: Any, step: Any, last: Any, target: Any, at: Any) -> Any:
    """Set `target[at + i * LANES + lane]` to `source[start + min(lane, last) * step + i]`.

    This covers every lane and every `i < RUN`.
    """
    run = ir.VectorType(ir.IntType(8), RUN)
    riffles = [[half + i // 2 + i % 2 * RUN for i in range(RUN)] for half in (0, RUN // 2)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        bytes_in, first, stride, limit, bytes_out, offset = args
        runs = []
        for lane in map(limit.type, range(LANES)):
            clamped = builder.select(builder.icmp_signed("<", lane, limit), lane, limit)
            place = builder.add(first, builder.mul(clamped, stride))
            pointer = _pointer(builder, bytes_in, place, run)
            runs.append(builder.load(pointer, align=1))
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(runs[: LANES // 2], runs[LANES // 2 :], strict=True)
            runs = [_pick(builder, *pair, order) for pair in pairs for order in riffles]
        for i, value in enumerate(runs):
            place = builder.add(offset, offset.type(i * RUN))
            builder.store(value, _pointer(builder, bytes_out, place, run), align=1)

    return types.void(source, types.intp, types.intp, types.intp, target, types.intp), emit


@intrinsic
def add_moments(
    _: Any, x: Any, y: Any, start: Any, step: Any, runs: Any, totals: Any, at: Any
) -> Any:
    """Sum x, y, xy and d² lane by lane, over up to `MOST_RUNS` runs that lie `step` bytes apart.

    Moment `m` is added to the int32 values at `totals[at + m * step:]`.
    """
    narrow, short, wide = (ir.VectorType(ir.IntType(bits), RUN) for bits in (8, 16, 32))
    words = ir.VectorType(ir.IntType(32), RUN // 2)
    sixteen = words([16] * (RUN // 2))
    riffle = [i // 2 + i % 2 * RUN // 2 for i in range(RUN)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first, stride, count, output, offset = args[2:]

        def add(pointer: Any, value: Any) -> None:
            builder.store(builder.add(builder.load(pointer, align=4), value), pointer, align=4)

        # A product fills 16 bits. Adding neighbours as one word, and the odd ones again on their
        # own, is cheaper than widening each, and leaves the even ones as the difference.
        linear, packed, odd = (
            [cgutils.alloca_once_value(builder, kind(None)) for _ in range(2)]
            for kind in (short, words, words)
        )
        # A block is read in several passes, and each fetches its share of the next block.
        ahead = builder.add(first, builder.mul(count, builder.add(stride, offset)))
        with cgutils.for_range(builder, count) as loop:
            later = builder.add(ahead, builder.mul(loop.index, stride.type(RUN)))
            for array in args[:2]:
                _prefetch(builder, builder.gep(array, [later]))
            place = builder.add(first, builder.mul(loop.index, stride))
            pointers = (_pointer(builder, array, place, narrow) for array in args[:2])
            a, b = (builder.zext(builder.load(pointer, align=1), short) for pointer in pointers)
            d = builder.sub(a, b)
            for i, (value, factors) in enumerate([(a, (a, b)), (b, (d, d))]):
                products = builder.bitcast(builder.mul(*factors), words)
                add(linear[i], value)
                add(packed[i], products)
                add(odd[i], builder.lshr(products, sixteen))
        moments = [builder.sext(builder.load(total), wide) for total in linear]
        for both, odds in zip(map(builder.load, packed), map(builder.load, odd), strict=True):
            evens = builder.sub(both, builder.shl(odds, sixteen))
            moments.append(_pick(builder, evens, odds, riffle))
        for m, moment in enumerate(moments):
            place = builder.add(offset, builder.mul(stride, stride.type(m)))
            add(_pointer(builder, output, place, wide), moment)

    return types.void(x, x, types.intp, types.intp, types.intp, totals, types.intp), emit


@intrinsic
def fma(_: Any, factor: Any, vector: Any, addend: Any) -> Any:
    """Compute `factor * vector + addend`, in one instruction where the CPU has it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(vector.llvm, [vector.llvm] * 3)
        name = f"llvm.fmuladd.v{vector.length}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector, vector, vector), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return left(left, right), emit

    @overload(operation)
    def resolve(left, right):  # Numba wants the same annotations as on the lambda: none.
        if isinstance(left, _Vector) and left == right:
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

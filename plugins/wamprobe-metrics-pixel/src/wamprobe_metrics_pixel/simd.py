"""What kernels are written with: a compiler, and vectors, which Numba itself lacks.

LLVM maps the vectors to whatever the CPU has. Import this only in a kernel's module, as it is slow.
"""

# Numba's compiler interface and llvmlite are only partly typed.
# mypy: disable-error-code="import-untyped, no-untyped-call, no-untyped-def"

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import extending, from_dtype, njit, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from ._definition import LANES, PEAK
from ._machine_code import Signature

RUN = 32
"""`interleave` reads this many bytes at once."""

intrinsic: Callable[[Any], Any] = extending.intrinsic
# Reference counts, wrappers and exceptions would all call into Numba's runtime.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}
jit: Callable[[Any], Any] = njit(**_OPTIONS)
inlined: Callable[[Any], Any] = njit(forceinline=True, **_OPTIONS)


def compiled(function: Any, signature: Signature, name: str) -> Any:
    """The LLVM module in which `function` is compiled under this `name`."""

    def type_of(dtype: str, axes: int) -> Any:
        item = from_dtype(np.dtype(dtype))
        return types.Array(item, axes, "A") if axes > 1 else types.CPointer(item) if axes else item

    kernel, arguments = jit(function), tuple(type_of(*each) for each in signature)
    kernel.compile(arguments)
    module = binding.parse_assembly(kernel.inspect_llvm(arguments))
    module.get_function(kernel.overloads[arguments].fndesc.llvm_func_name).name = name
    return module


class _Vector(types.Type):
    """A long vector is kept in `parts`, since LLVM would handle it value by value."""

    def __init__(self, length: int, parts: int = 0) -> None:
        self.part = ir.VectorType(ir.FloatType(), length)
        self.llvm = ir.ArrayType(self.part, parts) if parts else self.part
        super().__init__(f"float32x{length}x{parts}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_SINGLE, _DOUBLE = _Vector(LANES), _Vector(2 * LANES)


def _pointer(builder: Any, array: Any, at: Any, target: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), target.as_pointer())


def _by_parts(builder: Any, operation: Callable[..., Any], *vectors: Any) -> Any:
    if isinstance(vectors[0].type, ir.VectorType):
        return operation(*vectors)
    parts = zip(*(cgutils.unpack_tuple(builder, vector) for vector in vectors), strict=True)
    return cgutils.pack_array(builder, [operation(*each) for each in parts])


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
        seed = builder.insert_element(like.part(None), args[1], ir.IntType(32)(0))
        return _by_parts(
            builder, lambda _: _pick(builder, seed, seed, [0] * len(seed.type)), args[0]
        )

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


def constant(values: Any) -> Any:
    """Make a function that gives a long vector of these values."""
    vector = _Vector(LANES, values.size // LANES)
    value = vector.llvm([vector.part(part) for part in values.reshape(-1, LANES).tolist()])
    return intrinsic(lambda _: (vector(), lambda *_: value))


def block_loader(rows: int, width: int) -> Any:
    """Make a function that loads `width` bytes from each of `rows` rows as one long vector.

    It starts at the pixel `image[y, x]`. The bytes of a row must be contiguous.
    """
    narrow, vector = ir.VectorType(ir.IntType(8), LANES), _Vector(LANES, rows * width // LANES)

    @intrinsic
    def load_block(_: Any, image: Any, y: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            array, size = context.make_array(image)(context, builder, args[0]), args[1].type
            stride, parts = builder.extract_value(array.strides, 0), []
            for row in range(rows):
                # Written so, LLVM sees which loads two overlapping blocks share.
                at = builder.mul(builder.add(args[1], size(row)), stride)
                at = builder.add(at, builder.mul(args[2], size(3)))
                for byte in range(0, width, LANES):
                    pointer = _pointer(builder, array.data, builder.add(at, size(byte)), narrow)
                    parts.append(builder.uitofp(builder.load(pointer, align=1), vector.part))
            return cgutils.pack_array(builder, parts)

        return vector(image, types.intp, types.intp), emit

    return load_block


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Sum the lanes of a long vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def in_pairs(values: list[Any]) -> Any:
            while len(values) > 1:
                values = [*values[2:], builder.fadd(*values[:2])]
            return values[0]

        sums = in_pairs(cgutils.unpack_tuple(builder, args[0]))
        return in_pairs([builder.extract_element(sums, ir.IntType(32)(i)) for i in range(LANES)])

    return types.float32(vector), emit


@intrinsic
def fma(_: Any, factor: Any, vector: Any, addend: Any) -> Any:
    """Compute `factor * vector + addend`, in one instruction where the CPU has it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(vector.part, [vector.part] * 3)
        name = f"llvm.fmuladd.v{len(vector.part)}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return _by_parts(builder, lambda *parts: builder.call(function, parts), *args)

    return vector(vector, vector, vector), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _by_parts(builder, getattr(builder, instruction), *args)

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

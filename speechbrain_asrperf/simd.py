"""A vector type for numba, so that a kernel's running values stay in SIMD registers.

LLVM splits a vector into as many registers as the processor needs. Arrays are contiguous, and are
addressed in whole vectors without bounds checks.
"""

import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Compiled code is cached for each set of features.
_FEATURES = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
BYTES = 128 if "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES) else 64
"""Two registers. With more, a kernel's running values would not fit; with one, it would wait."""
LANES = BYTES // 4
"""Of a float32 vector."""
HALVES = tuple(lane + half for lane in range(LANES // 4) for half in (0, LANES // 4))
"""The lanes of a float64 vector, in the order in which halves are quickest to widen."""
_intrinsic: Callable[[Callable], Any] = intrinsic  # Callers leave out the first parameter.


class _Vector(types.Type):
    """As many floats of one kind as fill `BYTES`."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.lanes = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"asrperf_vector({dtype})")

    @property
    def ir(self) -> ir.VectorType:
        return ir.VectorType(
            ir.DoubleType() if self.dtype.bitwidth == 64 else ir.FloatType(), self.lanes
        )


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.ir))


def _words(count: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(32), count)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any = None) -> Any:
    array, index = signature.args[0], arguments[1]
    vector = vector or _Vector(array.dtype).ir
    data = context.make_array(array)(context, builder, arguments[0]).data
    first = builder.gep(data, [builder.mul(index, index.type(vector.count))])
    return builder.bitcast(first, vector.as_pointer())


def _repeated(builder: Any, vector: ir.VectorType, value: Any) -> Any:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _words(vector.count)(None))


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return vector number `index` of `array`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _Vector(array.dtype)(array, types.int64), generate


@_intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write `value` as vector number `index` of `array`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.int64, _Vector(array.dtype)), generate


@_intrinsic
def store_doubles(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a float64 vector: whole, or into an int32 array as its lanes' upper halves.

    Those keep the range and six digits, in half the cache. They lie in the order `HALVES`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = arguments[2]
        if array.dtype == types.int32:
            bits = ir.VectorType(ir.IntType(64), value.lanes)
            rounded = builder.add(builder.bitcast(stored, bits), bits([2**31] * value.lanes))
            words = builder.bitcast(rounded, _words(2 * value.lanes))
            uppers = _words(value.lanes)([2 * lane + 1 for lane in HALVES])
            stored = builder.shuffle_vector(words, words, uppers)
        builder.store(stored, _address(context, builder, signature, arguments, stored.type), 4)

    return types.void(array, types.int64, _Vector(types.float64)), generate


@_intrinsic
def load_doubles(_: Any, array: Any, index: Any) -> Any:
    """Return what `store_doubles` wrote."""
    doubles = _Vector(types.float64)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = _words(doubles.lanes) if array.dtype == types.int32 else doubles.ir
        value = builder.load(_address(context, builder, signature, arguments, kind), align=4)
        if array.dtype == types.int32:
            spread = [at for lane in range(kind.count) for at in (kind.count, HALVES.index(lane))]
            value = builder.shuffle_vector(value, kind(None), _words(len(spread))(spread))
        return builder.bitcast(value, doubles.ir)

    return doubles(array, types.int64), generate


@_intrinsic
def prefetch_doubles(_: Any, array: Any, index: Any) -> Any:
    """Ask the cache for what `load_doubles` will read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        first = _address(context, builder, signature, arguments, _Vector(types.float64).ir)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(prefetch, [builder.bitcast(first, pointer), word(0), word(3), word(1)])

    return types.void(array, types.int64), generate


@_intrinsic
def splat(_: Any, value: Any) -> Any:
    """Return the vector with the float `value` in every lane."""
    vector = _Vector(value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, vector.ir, arguments[0])

    return vector(value), generate


def _choosing(comparison: str) -> Any:
    """Return the function that keeps, in each lane, the value that wins `comparison`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *arguments), *arguments)

    @_intrinsic
    def choose(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), generate

    return choose


maximum, minimum = _choosing(">"), _choosing("<")


@_intrinsic
def if_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where `left` is the larger, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return left(left, left, left, left), generate


@_intrinsic
def with_last_byte(_: Any, value: Any, byte: Any) -> Any:
    """Return a float32 vector with `byte` in place of each lane's least significant one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = _words(value.lanes)
        kept = builder.and_(builder.bitcast(arguments[0], words), words([-256] * value.lanes))
        return builder.bitcast(builder.or_(kept, _repeated(builder, words, arguments[1])), value.ir)

    return value(value, types.int32), generate


@_intrinsic
def any_greater(_: Any, left: Any, right: Any) -> Any:
    """Return whether `left` is the larger in any lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *arguments), ir.IntType(left.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, left), generate


def _define(function: Any, instruction: str) -> None:
    @type_callable(function)
    def _type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Vector) and left == right else None

    @lower_builtin(function, _Vector, _Vector)
    def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=["contract"])  # Allows FMA.


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
inlined = numba.njit(inline="always")


@inlined
def allocate(vectors: int, dtype: Any) -> np.ndarray:
    """Return room for so many vectors, on a cache line. One that straddles two costs double."""
    memory = np.empty(vectors * BYTES + 64, np.uint8)
    return memory[-np.int64(memory.ctypes.data) % 64 :][: vectors * BYTES].view(dtype)


@inlined
def log_near_one(x: np.float32) -> np.float32:
    """Return log x to 1e-6, for x from √½ to √2, in a form that LLVM vectorises."""
    z = (x - np.float32(1)) / (x + np.float32(1))
    y = z * z
    return z * (np.float32(2) + y * (np.float32(2 / 3) + y * np.float32(0.4084)))


@inlined
def transpose(vectors: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write each lane of `vectors` into its row of `out`, in tiles that stay in the cache."""
    for first in range(0, out.shape[1], 128):
        tile = vectors[first * LANES :]
        for lane, row in enumerate(rows):
            target = out[row, first : first + 128]
            for at in range(len(target)):
                target[at] = tile[at * LANES + lane]


def groups_by_length(lengths: np.ndarray) -> np.ndarray:
    """Share items into groups of `LANES`, from the shortest. The last group repeats the longest."""
    return np.pad(lengths.argsort(), (0, -len(lengths) % LANES), "edge").reshape(-1, LANES)


def in_threads(work: Callable[[np.ndarray], None], groups: np.ndarray, least: int = 1) -> None:
    """Deal the rows of `groups`, `least` or more each, to a compiled `work` on torch's threads."""
    threads = max(min(torch.get_num_threads(), len(groups) // least), 1)
    own, *others = (groups[first::threads].copy() for first in range(threads))
    with ThreadPoolExecutor(threads) as pool:
        started = pool.map(work, others)
        work(own)
        list(started)

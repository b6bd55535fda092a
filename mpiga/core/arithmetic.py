"""Arithmetic for kernels that numba lacks, or cannot vectorize."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpiga.core.arrays import Word
from mpiga.core.jit import inline


def _instruction(signature: Any, emit: Any) -> Any:
    """A function for kernels, from `emit(builder, *arguments)`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    typers = {
        1: lambda context, a: (signature, generate),
        2: lambda context, a, b: (signature, generate),
        3: lambda context, a, b, c: (signature, generate),
    }
    return intrinsic(typers[len(signature.args)])


def _emit_multiply_high(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, wide(64)), a.type)


def _emit_prefetch(builder: Any, address: Any) -> Any:
    pointer, option = builder.inttoptr(address, ir.IntType(8).as_pointer()), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, option, option, option])
    for_reading, keep, data = option(0), option(3), option(1)
    builder.call(
        builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], signature), [pointer, for_reading, keep, data]
    )
    return address


_real, _signed, _word = types.float64, types.int64, types.uint64
popcount = _instruction(_signed(_word), lambda builder, word: builder.ctpop(word))
reverse_bits = _instruction(_word(_word), lambda builder, word: builder.bitreverse(word))
multiply_high = _instruction(_signed(_word, _word), _emit_multiply_high)
prefetch = _instruction(_signed(_signed), _emit_prefetch)
bits_of = _instruction(_signed(_real), lambda builder, x: builder.bitcast(x, ir.IntType(64)))
from_bits = _instruction(_real(_signed), lambda builder, bits: builder.bitcast(bits, ir.DoubleType()))
_fma = _instruction(_real(_real, _real, _real), lambda builder, a, b, c: builder.fma(a, b, c))

ALL_ONES = np.uint64(2**64 - 1)
_SQRT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Taylor coefficients, highest first: log2((1 + t) / (1 - t)) / t in powers of t^2; 2^f; sin(t pi / 2) / t.
_LOG2 = tuple(2 / math.log(2) / n for n in range(11, 0, -2))
_EXP2 = tuple(math.log(2) ** n / math.factorial(n) for n in range(8, -1, -1))
_SINE = tuple((-1) ** (n // 2) * (math.pi / 2) ** n / math.factorial(n) for n in range(13, 0, -2))


@inline
def ones_from(bit: int) -> Word:
    """A word with every bit from `bit` up set; `bit` may lie outside the word."""
    return np.uint64(0) if bit > 63 else ALL_ONES << np.uint64(max(bit, 0))


@inline
def nth_one(word: Word, n: int) -> int:
    """The place of a word's n-th set bit, counted from 0."""
    place = 0
    for level in range(6):
        half = 32 >> level
        ones = popcount(word >> np.uint64(place) & ~ones_from(half))
        further = -int(n >= ones)
        place, n = place + (half & further), n - (ones & further)
    return place


@inline
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    total = coefficients[0]
    for i in range(1, len(coefficients)):
        total = _fma(total, x, coefficients[i])
    return total


@inline
def log2(x: float) -> float:
    """For normal x > 0, to 1e-10: ample for shaping random numbers, and a library call stops SIMD."""
    exponent = (bits_of(x) - _SQRT_HALF) >> 52
    mantissa = from_bits(bits_of(x) - (exponent << 52))
    t = (mantissa - 1) / (mantissa + 1)
    result: float = _fma(_horner(_LOG2, t * t), t, exponent)
    return result


@inline
def exp2(z: float) -> float:
    """For a result within the normal floats, to 1e-9."""
    whole = np.rint(z)
    result: float = from_bits(bits_of(_horner(_EXP2, z - whole)) + (np.int64(whole) << 52))
    return result


@inline
def power(x: float, y: float) -> float:
    return exp2(y * log2(x))


@inline
def quarter_sine(t: float) -> float:
    """sin(t pi / 2) for |t| <= 1, to 1e-9."""
    return t * _horner(_SINE, t * t)

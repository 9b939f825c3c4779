"""Converts large arrays as `astype` does, bit for bit, but faster.

NumPy converts float16 one element at a time, and takes up to 100 ns for one that underflows or overflows.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array, bits

_BLOCK = 2**15
"""Arrays are converted in blocks of this many elements, so that temporaries stay in the cache."""
_LEAST_WORTHWHILE = 2**11
_EXPONENT = np.uint32(0x7F800000)


def converted(values: Array, dtype: np.dtype[Any]) -> Array:
    """Return the values in another dtype, always as a new array."""
    if values.size >= _LEAST_WORTHWHILE:
        if values.dtype == np.float16 and dtype in (np.float32, np.float64):
            return _in_blocks(functools.partial(_look_up, _every_half(dtype)), bits(values), dtype)
        if values.dtype == np.float32 and dtype == np.float16:
            return _in_blocks(_narrow, values, dtype)
    return values.astype(dtype)


def through(values: Array, dtype: np.dtype[Any]) -> Array:
    """Round to float32 and then to the dtype, and return float32. A NaN may change its payload."""
    if values.size >= _LEAST_WORTHWHILE and dtype == np.float16:
        return _in_blocks(_round_to_half, values, np.dtype(np.float32))
    return values.astype(np.float32).astype(dtype, copy=False).astype(np.float32, copy=False)


@np.errstate(all="ignore")
def _in_blocks(convert: Callable[[Array, Array], None], values: Array, dtype: np.dtype[Any]) -> Array:
    flat, out = values.reshape(-1), np.empty(values.size, dtype)
    for start in range(0, values.size, _BLOCK):
        convert(flat[start : start + _BLOCK], out[start : start + _BLOCK])
    return out.reshape(values.shape)


@functools.cache
@np.errstate(all="ignore")
def _every_half(dtype: np.dtype[Any]) -> Array:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(dtype)


def _look_up(table: Array, patterns: Array, out: Array) -> None:
    table.take(patterns, out=out, mode="clip")  # the default mode buffers its output


def _rounder(sizes: Array) -> Array:
    """Return powers of two which, when added to these magnitudes in float32, round them as float16 would."""
    powers = (bits(sizes) & _EXPONENT).view(np.float32)
    powers.clip(2.0**-14, 2.0**16, out=powers)
    powers *= 2.0**13
    return powers


def _round_to_half(values: Array, out: Array) -> None:
    single = values.astype(np.float32)
    rounder = _rounder(np.abs(single, out=out))
    out += rounder
    out -= rounder
    out *= 2.0**112  # what float16 can't hold overflows here
    out *= 2.0**-112
    bits(out)[...] |= bits(single) & np.uint32(0x80000000)


def _narrow(values: Array, out: Array) -> None:
    sizes = np.abs(values)
    if not sizes.max() < 2.0**16:  # NaN too, whose payload NumPy keeps
        out[...] = values
        return
    sizes += _rounder(sizes)
    # The sum's low bits count float16's steps, and its exponent is 126 above that of float16's subnormals.
    patterns = bits(sizes)
    patterns += patterns >> 13
    patterns -= 126 << 10
    patterns |= (bits(values) >> 16) & 0x8000
    bits(out)[...] = patterns

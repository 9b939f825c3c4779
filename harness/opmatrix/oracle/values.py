"""Draws the ordinary and the special numbers that inputs are made of."""

import functools
import math

import numpy as np
from numpy.random import Generator

from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import DType
from opmatrix.oracle.maker import Inputs, joined

Shape = tuple[int, ...]

# The themes of `special` and `exhaustive`. Matrices match on these words.
NAN, INFINITE, ZERO, SUBNORMAL, EXTREME = "NaN", "infinite", "zero", "subnormal", "extreme"
HALFWAY = "halfway"
SMALLEST_ORDINARY = 0.25
_LEAST_DRAWN_AS_WORDS = 2**12


def signs(shape: Shape, random: Generator) -> Array:
    """Draw 1 and -1. The result equals `random.integers(0, 2, shape, np.int8) * 2 - 1`, but comes faster."""
    size = math.prod(shape)
    if size < _LEAST_DRAWN_AS_WORDS:
        return np.asarray(random.integers(0, 2, shape, np.int8) * 2 - 1)
    words = random.integers(0, 2**32, -(-size // 4), np.uint32).astype("<u4", copy=False)
    return (~words.view(np.int8)[:size] >> 7 | 1).reshape(shape)


def signed(magnitudes: Array, random: Generator) -> Array:
    return np.asarray(magnitudes * signs(magnitudes.shape, random))


def ordinary(shape: Shape, random: Generator) -> Array:
    """Draw values of both signs that stay away from zero, so that the loss of any one term shows."""
    values = random.random(shape, np.float32)
    values *= 1 - SMALLEST_ORDINARY
    values += SMALLEST_ORDINARY
    values *= signs(shape, random)
    return values


def spread(shape: Shape, least: float, most: float, random: Generator) -> Array:
    """Draw values of both signs whose exponents are spread evenly from `least` to `most`."""
    return signed(np.exp2(random.uniform(least, most, shape)), random)


def chosen(choices: Array, shape: Shape, random: Generator) -> Array:
    """Draw as `random.choice` does, without its slow checks."""
    return np.asarray(choices[random.integers(0, len(choices), shape)])


def subnormals(shape: Shape, dtype: DType, random: Generator) -> Array:
    steps = random.integers(1, 2 ** (dtype.precision - 1), shape)
    return signed(steps * 2.0**dtype.least_exponent, random)


@functools.cache
def nans(dtype: DType) -> Array:
    """Return quiet and signalling NaNs of both signs. Careless rounding turns some of them into numbers."""
    if not dtype.has_infinity:  # its only NaN, if it has one, has every bit set but for the sign
        patterns = [0x7F] * dtype.signed + [0xFF] if dtype.has_nan else []
        return np.array(patterns, np.uint8).view(numpy_dtype(dtype.name))
    sign, quiet = 1 << 8 * dtype.itemsize - 1, 1 << dtype.precision - 2
    infinity = sign - 2 * quiet
    patterns = [infinity | quiet, infinity | 1, sign - 1, sign | infinity | quiet, sign | infinity | 1]
    return np.array(patterns, f"u{dtype.itemsize}").view(numpy_dtype(dtype.name))


@functools.cache
def every_value(dtype: DType) -> Array:
    """Return each bit pattern of a dtype that has at most 16 bits."""
    return np.arange(2**dtype.bits, dtype=f"u{dtype.itemsize}").view(numpy_dtype(dtype.name))


def non_finite(dtype: DType) -> dict[str, Array]:
    """Return the NaNs and the infinities by their theme, leaving out what the dtype lacks."""
    infinities = np.array([-np.inf, np.inf] * dtype.has_infinity, numpy_dtype(dtype.name))
    return {theme: own for theme, own in {NAN: nans(dtype), INFINITE: infinities}.items() if len(own)}


def scattered(base: Inputs, name: str, specials: Array, share: float, random: Generator) -> Inputs:
    """Make one launch with special values in a share of one input's elements, including the middle one."""
    flat = base[name].flatten()
    places = random.random(flat.size, np.float32) < share
    places[flat.size // 2] = True
    flat[places] = chosen(specials, (int(np.count_nonzero(places)),), random)
    return base | {name: flat.reshape(base[name].shape)}


def placed(base: Inputs, name: str, specials: Array, terms: int, random: Generator) -> Inputs:
    """Make three launches, with a special value in the first element, in the last, and in many.

    `terms` elements go into each output, and about half of the outputs are left finite.
    """
    first, last = base[name].copy(), base[name].copy()
    first.flat[:1], last.flat[-1:] = specials[:1], specials[-1:]
    return joined(
        base | {name: first}, base | {name: last}, scattered(base, name, specials, 0.5 / terms, random)
    )

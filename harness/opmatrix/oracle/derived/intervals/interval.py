"""Defines an array of intervals, each of which holds every value that a right kernel may have there.

An interval whose ends are both NaN is certainly NaN. One from -inf to inf is open: it may be anything,
even NaN. Integers and booleans keep their own dtypes, and floats are float64.

A reference runs for every launch, so the rules look for common cases that need fewer passes over the arrays.
Such a case gives the same ends as the general one. Masks are tested with `count_nonzero`, which is quicker to
call than `any`.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy import asarray, count_nonzero

from opmatrix.api.arrays import Array

_LOST = 2.0**-64
"""Adding less than this share of a float64 doesn't change it."""


class Unfollowable(Exception):
    """The reference does something for which there is no rule. The message names it."""


class Undecided(Exception):
    """On these inputs, rounding decides which way the reference's own code goes."""


class Interval(NamedTuple):
    """An array of intervals. If `low` and `high` are the same object, the rules do only half the work."""

    low: Array
    high: Array

    @property
    def is_exact(self) -> bool:
        return self.low is self.high or np.array_equal(self.low, self.high, equal_nan=True)

    @property
    def is_float(self) -> bool:
        return self.low.dtype.kind == "f"

    @property
    def is_finite(self) -> bool:
        return lowest(self.low) > -math.inf and highest(self.high) < math.inf

    @property
    def size(self) -> Array:
        """The greatest magnitude in each interval."""
        return asarray(np.abs(self.low) if self.low is self.high else np.maximum(-self.low, self.high))

    @property
    def least_size(self) -> Array:
        return asarray(np.maximum(np.maximum(self.low, -self.high), 0))

    @property
    def open(self) -> Array:
        return asarray((self.low == -np.inf) & (self.high == np.inf))

    @property
    def finite(self) -> Array:
        """A mask of the values that are certainly finite."""
        return asarray((self.low > -np.inf) & (self.high < np.inf))

    @property
    def infinite(self) -> Array:
        """A mask of the values that are certainly infinite."""
        return asarray((self.low == np.inf) | (self.high == -np.inf))

    @property
    def nan(self) -> Array:
        return asarray(np.isnan(self.low))

    @property
    def may_be_zero(self) -> Array:
        return asarray((self.low <= 0) & (self.high >= 0))

    def map(self, function: Callable[[Array], Any]) -> "Interval":
        """Apply a function that keeps order to both ends."""
        low = asarray(function(self.low))
        return Interval(low, low if self.low is self.high else asarray(function(self.high)))

    def negated(self) -> "Interval":
        return Interval(self.high, self.low).map(np.negative)

    def opened(self, where: Array) -> "Interval":
        """Allow any value of the dtype wherever the mask is true."""
        if not count_nonzero(where):
            return self
        least, most = whole_range(self.low.dtype)
        return Interval(np.where(where, least, self.low), np.where(where, most, self.high))

    def widened(self, share: float, least: float = 0.0) -> "Interval":
        """Move each end outwards by a share of itself and by `least`. Zeros and infinities stay."""
        (low, high), less, more = self, 1 - share, 1 + share
        if (nearest := lowest(low)) >= 0:
            low, high = low * less, high * more
        elif (nearest := -highest(high)) >= 0:
            low, high = low * more, high * less
        elif low is high:
            high, other = asarray(low * less), low * more
            low = np.minimum(high, other)
            np.maximum(high, other, out=high)
        else:
            low, high, other = asarray(low * less), asarray(high * less), asarray(low * more)
            np.minimum(low, other, out=low)
            np.maximum(high, np.multiply(self.high, more, out=other), out=high)
        if least and not nearest * _LOST > least:
            low -= only_where(low != 0, least)
            high += only_where(high != 0, least)
        return Interval(asarray(low), asarray(high))


def lowest(values: Array) -> float:
    """Return the least element, or NaN if any element is NaN. This is quicker to call than `min`."""
    flat = values.ravel("K")
    return flat.item(flat.argmin()) if flat.size else math.inf


def highest(values: Array) -> float:
    flat = values.ravel("K")
    return flat.item(flat.argmax()) if flat.size else -math.inf


def only_where(mask: Array, number: float) -> Array | float:
    """Return the number where the mask is true, and zero elsewhere."""
    return number if count_nonzero(mask) == mask.size else number * mask


def replaced(values: Array, mask: Array, number: float) -> Array:
    """Put the number wherever the mask is true. If the mask marks nothing, return the same array."""
    return np.where(mask, number, values) if count_nonzero(mask) else values


def exactly(values: Any) -> Interval:
    array = asarray(values)
    return Interval(array, array)


def whole_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


def any_of(*masks: Array) -> Array:
    """Join masks with "or". Those that mark nothing are left out, and so don't broadcast the result."""
    return asarray(functools.reduce(np.logical_or, [*filter(count_nonzero, masks)] or masks[:1]))


def hull(one: Interval, other: Interval) -> Interval:
    """Return the least intervals that hold both. Only an open one holds a NaN and a number."""
    both = Interval(asarray(np.minimum(one.low, other.low)), asarray(np.maximum(one.high, other.high)))
    return both.opened(one.nan != other.nan) if both.is_float else both


def chosen(mask: Interval, one: Interval, other: Interval) -> Interval:
    """Choose as `np.where` does. Where the mask could go either way, both choices pass."""

    def by(picked: Array) -> Interval:
        low = np.where(picked, one.low, other.low)
        is_exact = one.low is one.high and other.low is other.high
        return Interval(low, low if is_exact else np.where(picked, one.high, other.high))

    return by(mask.low) if mask.is_exact else hull(by(mask.low), by(mask.high))


def truth(values: Interval) -> Interval:
    """Return whether each value certainly isn't zero, and whether it may not be."""
    if values.low.dtype.kind == "b":
        return values
    return Interval(~values.may_be_zero, asarray((values.low != 0) | (values.high != 0)))


def as_integers(values: Interval, dtype: np.dtype[Any]) -> Interval:
    """Convert whole numbers. One that the dtype may not hold becomes open."""
    least, most = whole_range(dtype)
    fits = asarray((values.low >= least) & (values.high < most + 1.0))
    return values.map(lambda end: np.where(fits, end, 0).astype(dtype)).opened(~fits)

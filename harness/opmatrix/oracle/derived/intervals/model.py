"""Says how far a kernel's arithmetic may stray in one step, under its declared numerics."""

import math
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
from numpy import asarray, count_nonzero

from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import FLOAT32, DType
from opmatrix.base.numerics import STRICT, Numerics
from opmatrix.oracle.conversion import through
from opmatrix.oracle.derived.intervals.interval import (
    Interval,
    any_of,
    chosen,
    exactly,
    highest,
    lowest,
    replaced,
)

ROUNDOFF = 2.0**-24
"""No rounding to float32 changes a normal number by a greater share. One ULP is at most twice that."""
LEAST_NORMAL = 2.0**FLOAT32.min_exponent
WHOLE_LIMIT = 2**FLOAT32.precision
"""float32 holds every whole number up to this."""
_NEAR_OVERFLOW = 2.0**124
_NEAR_UNDERFLOW = 2.0**-144
"""A result beyond `_NEAR_OVERFLOW` may overflow, and any result may be off by `_NEAR_UNDERFLOW`.

Both lie a few powers of two inside float32's range, because a kernel may apply its factors in another order
than the reference, and so overflow or underflow a little sooner.
"""
_CONSTANT_ROUNDINGS = 4
"""A kernel may compute a constant such as 1 / sqrt(128) in float32."""
_TF32_STEP = 2.0**-10
_MOST_CANCELLING = 2**17
"""In a longer sum than this, terms fall below its last digit, and their roundings no longer cancel."""


@dataclass(frozen=True)
class Model:
    """The arithmetic that a kernel is allowed: float32, and whatever its numerics and `inexact` add."""

    numerics: Numerics = STRICT
    narrow: DType | None = None
    """The 16-bit dtype that `intermediates` and `accumulator` speak of, if the workload has one."""
    inexact: float = 0.0
    typical: bool = False
    """Whether a plain sum's roundings add up as random errors do, and not as in the worst case."""
    tiny_inputs: bool = False
    """Whether some input is so small that a product of it may underflow."""

    @property
    def underflow(self) -> float:
        """The absolute error of a step whose result is among the subnormals."""
        return LEAST_NORMAL if self.numerics.subnormals else _NEAR_UNDERFLOW

    @property
    def stores(self) -> DType | None:
        """The dtype to which the kernel may round between its steps, if there is one."""
        return self.narrow if self.numerics.intermediates or self.numerics.accumulator else None

    @property
    def accumulator(self) -> DType:
        return self.narrow if self.narrow and self.numerics.accumulator else FLOAT32

    @property
    def product_error(self) -> float:
        """The relative error of each product in a sum of products, beyond float32's own."""
        return self.inexact + (2 * _TF32_STEP + _TF32_STEP**2) * bool(self.numerics.products)

    def operand(self, values: Interval) -> Interval:
        """Return what a step may read, if the kernel stores values between its steps."""
        if self.stores:
            values = self.stored(values, self.stores)
        return flushed(values, FLOAT32) if self.numerics.subnormals else values

    def factor(self, values: Interval) -> Interval:
        """Return a product's operand, which the kernel may have multiplied by another factor first."""
        return values.widened(0, self.underflow) if self.tiny_inputs else values

    def stored(self, values: Interval, dtype: DType) -> Interval:
        """Allow for a rounding to the dtype. The kernel may round a multiple, so the error is relative."""
        moved = values.widened(2.0**-dtype.precision, 2.0 ** (dtype.least_exponent - 1))
        moved = overflowed(moved, dtype.largest)
        if self.numerics.subnormals:
            moved = flushed(moved, dtype)
        if not count_nonzero(held := (values.low == values.high) & (values.low != 0)):
            return moved
        held &= through(values.low, numpy_dtype(dtype.name)) == values.low
        return chosen(exactly(held), values, moved)

    def result(
        self, ends: Interval, operands: list[Interval], roundings: float, overflows: bool = False
    ) -> Interval:
        """Add a step's own error to its ends, and settle what NaN, infinity and overflow leave open.

        A step that has no `roundings` can't overflow, unless `overflows` says so.
        """
        if roundings:
            ends = ends.widened(roundings * ROUNDOFF, self.underflow)
        # Only these operands can have a NaN or an open element.
        wild = [each for each in operands if not lowest(each.low) > -math.inf]
        if not wild and lowest(ends.low) > -_NEAR_OVERFLOW and highest(ends.high) < _NEAR_OVERFLOW:
            return ends
        if roundings or overflows:
            # An infinity from finite operands is an overflow, which a kernel with other steps may avoid.
            above, below = ends.low == np.inf, ends.high == -np.inf
            if count_nonzero(above) or count_nonzero(below):
                finite = ~any_of(*(each.infinite for each in operands))
                low = replaced(ends.low, above & finite, _NEAR_OVERFLOW)
                ends = Interval(low, replaced(ends.high, below & finite, -_NEAR_OVERFLOW))
            ends = overflowed(ends, _NEAR_OVERFLOW)
        # A NaN that no operand brought, as from inf - inf, depends on the steps too.
        unknown = any_of(nan := ends.nan, np.isnan(ends.high), *(each.open for each in wild))
        if wild and count_nonzero(nan):
            unknown = unknown & ~(nan & any_of(*(each.nan for each in wild)))
        return ends.opened(unknown)

    def sum_error(self, sizes: Array, terms: Array, spare: float, cancelling: bool = False) -> Array:
        """Bound the error of sums, in any order, from their terms' number and the sum of their magnitudes.

        `spare` counts further float32 roundings of the whole sum. `cancelling` says that the roundings
        have no bias, which a matrix product's may have, since tensor cores truncate.
        """
        dtype, most = self.accumulator, highest(terms)
        steps = terms = asarray(most if lowest(terms) == most else terms, np.float64)
        if cancelling and self.typical:
            steps = np.where(terms <= _MOST_CANCELLING, np.sqrt(terms), terms)
        least = self.underflow if dtype is FLOAT32 else max(self.underflow, 2.0**dtype.least_exponent)
        error = np.expm1(steps * 2.0**-dtype.precision + spare * ROUNDOFF) * sizes
        error += terms * least
        return asarray(error)

    @property
    def sum_limit(self) -> float:
        """A sum whose terms' magnitudes add up to more than this may overflow, in some order."""
        return min(self.accumulator.largest, _NEAR_OVERFLOW)


MODEL: ContextVar[Model] = ContextVar("model")
"""The model of the reference that is running now."""


def constant(values: Array) -> Interval:
    """Return the intervals of numbers that the kernel must first bring to float32."""
    if not count_nonzero(rounds := (values.astype(np.float32) != values) & np.isfinite(values)):
        return exactly(values)
    moved = exactly(values).widened(_CONSTANT_ROUNDINGS * ROUNDOFF, 2.0**FLOAT32.least_exponent)
    return chosen(exactly(rounds), overflowed(moved, FLOAT32.largest), exactly(values))


def overflowed(values: Interval, limit: float) -> Interval:
    """Let a value beyond the limit be infinite as well."""
    low, high = values
    if count_nonzero(beyond := low < -limit):
        low = replaced(low, beyond & (low > -math.inf), -math.inf)
    if count_nonzero(beyond := high > limit):
        high = replaced(high, beyond & (high < math.inf), math.inf)
    return Interval(low, high)


def flushed(values: Interval, dtype: DType) -> Interval:
    """Let each of the dtype's subnormals be zero as well."""
    (low, high), least = values, 2.0**dtype.min_exponent
    return Interval(
        np.where((low > 0) & (low < least), 0, low), np.where((high < 0) & (high > -least), 0, high)
    )

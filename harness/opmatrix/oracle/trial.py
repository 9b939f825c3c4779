"""Defines a trial: the inputs of a few launches, and the outputs that pass.

All the launches of a trial have one theme, which is the kind of input that a failure names, such as "NaN".
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from opmatrix.api.arrays import Array, bits, numpy_dtype
from opmatrix.api.dtypes import DType
from opmatrix.base.checks import Check
from opmatrix.base.symptom import ORDINARY
from opmatrix.oracle.conversion import converted, through
from opmatrix.oracle.deferred import Deferred, allow_deferred


@dataclass(frozen=True)
class Trial:
    """The inputs and expected outputs of some launches. Every array has the launches on its first axis."""

    check: Check
    theme: str
    """What sets these inputs apart from the check's others, as in "on NaN inputs"."""
    inputs: Mapping[str, Array]
    expected: Array
    """The reference's result, in float64, or in int64 for integers that float64 may not hold."""
    error: Array
    """How far a result may lie from `expected` before it is rounded. Infinity leaves it unjudged."""
    dtype: DType
    elementwise: bool = False
    signed_zero: bool = False
    untouched: bool = False
    """Whether the inputs were chosen so that rounded steps and saturated pairs can't change a result."""
    output: str = "output"
    """The name of the output that this trial judges."""
    siblings: tuple["Trial", ...] = ()
    """The trials of the operator's further outputs, on the same inputs."""
    typical: Array | None = None
    """The error that a right kernel's roundings seldom exceed on these inputs. `spread.py` has its scale."""
    row_axes: tuple[int, ...] = ()
    """The axes along which outputs share their roundings. If it is empty, a whole launch shares them."""

    @property
    def of_each_output(self) -> tuple["Trial", ...]:
        return self, *self.siblings

    @property
    def input_kind(self) -> str:
        return self.theme or ORDINARY

    @property
    def optional(self) -> Array:
        """A mask of the outputs that a kernel needn't even write."""
        return np.zeros((), bool)

    @property
    def launches(self) -> int:
        return self._given("expected").shape[0]

    @property
    def name(self) -> str:
        """What identifies a deferred trial among its workload's. Any other, and any copy, has no name."""
        return given.name if isinstance(given := self._given("expected"), Deferred) else ""

    def _given(self, field: str) -> Array | Deferred:
        """Read a field without computing it."""
        given: Array | Deferred = vars(self)[field]
        return given

    @property
    def nbytes(self) -> int:
        """The memory that the trial takes, counting the limits that it will compute."""
        outputs = self.of_each_output
        results = sum(each._given("error").nbytes + 2 * each._given("expected").nbytes for each in outputs)
        results += sum(each.typical.nbytes for each in outputs if each.typical is not None)
        return results + sum(each.nbytes for each in self.inputs.values())

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """The lowest and the highest output that pass. Rounding keeps order, so the limits can be rounded."""
        low = high = self.expected
        if not self.error.any():
            limits = (rounded(low, self.dtype),) * 2
        else:
            finite = np.isfinite(self.expected)
            error = self.error if finite.all() else np.where(finite, self.error, 0)
            low, high = low - error, high + error
            limits = rounded(low, self.dtype), rounded(high, self.dtype)
        if self.elementwise and self.dtype.itemsize <= 2:  # a fused multiply-add never passes through float32
            directly = rounded(_to_odd(low), self.dtype), rounded(_to_odd(high), self.dtype)
            return np.minimum(limits[0], directly[0]), np.maximum(limits[1], directly[1])
        return limits

    def only(self, launch: int) -> "Trial":
        """Return one of the launches as a trial."""
        own = slice(launch, launch + 1)
        error = np.broadcast_to(self.error, self.expected.shape)[own] if self.error.ndim else self.error
        inputs = {name: each[own] for name, each in self.inputs.items()}
        siblings = tuple(each.only(launch) for each in self.siblings)
        typical = None if self.typical is None else np.broadcast_to(self.typical, self.expected.shape)[own]
        return replace(
            self, inputs=inputs, expected=self.expected[own], error=error, siblings=siblings, typical=typical
        )

    def comparable(self, outputs: Array) -> Array:
        """Convert outputs to the type of the limits. A bool keeps its byte, so only 0 and 1 can pass."""
        return converted(bits(outputs) if outputs.dtype == bool else outputs, self.limits[0].dtype)

    def passes(self, got: Array) -> Array:
        """A mask of the right elements among outputs that have been converted to the type of the limits."""
        low, high = self.limits
        right = (low <= got) & (got <= high)
        if self.signed_zero:
            right &= (low != 0) | (high != 0) | (np.signbit(got) == np.signbit(self.expected))
        if not right.all():
            right |= (np.isnan(low) & np.isnan(got)) | (self.error == np.inf)
            right |= spelled_otherwise(low, high, got, self.dtype)
        return np.asarray(right)


allow_deferred(Trial, "expected", "error")


def _to_odd(values: Array) -> Array:
    """Round to the neighbouring float32 with an odd last bit, so that rounding again meets no false tie."""
    nearest = values.astype(np.float32)
    other = np.nextafter(nearest, np.where(values > nearest, np.inf, -np.inf).astype(np.float32))
    return np.where((nearest == values) | (bits(nearest) % 2 == 1), nearest, other)


def ulp(values: Array, dtype: DType) -> Array:
    """Return the distance between the dtype's numbers at each of these values."""
    if dtype.integer:
        return np.ones(values.shape)
    sizes = np.clip(np.abs(np.nan_to_num(values)), 2.0**dtype.min_exponent, dtype.largest)
    return np.asarray(np.ldexp(1.0, np.frexp(sizes)[1] - dtype.precision))


def rounded(values: Array, dtype: DType) -> Array:
    """Round as a kernel does, to float32 and then to the dtype. Floats are returned as float32.

    The result keeps the values' order. So it is infinite where a dtype with no infinity overflows to NaN,
    and a NaN stays one even if the dtype has none. `spelled_otherwise` says what a kernel gives there.
    """
    if dtype.integer:
        return values
    result = through(values, numpy_dtype(dtype.name))
    if dtype.has_infinity:
        return result
    beyond = np.where(values > 1, np.float32(np.inf), np.float32(-np.inf))
    return np.where(np.isnan(values), np.float32(np.nan), np.where(np.isnan(result), beyond, result))


def spelled_otherwise(low: Array, high: Array, got: Array, dtype: DType) -> Array | bool:
    """Mark the outputs that are right although their dtype can't hold the expected value.

    A dtype with no infinity gives NaN in its place. If a dtype has no NaN, any value may replace one.
    """
    if dtype.integer or dtype.has_infinity:
        return False
    return np.asarray(np.isnan(got) & (np.isinf(low) | np.isinf(high)) if dtype.has_nan else np.isnan(low))

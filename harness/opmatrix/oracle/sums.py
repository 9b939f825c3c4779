"""Makes the trials of the `exact` and `random` checks for floating-point sums of products.

`exact` uses non-zero integers. float32 holds every integer up to 2**24, so if none of n terms exceeds 2**24 /
n, every partial sum is exact, in any order and with or without fused multiply-add. Scaling by a power of two
changes no significand, so the same integers can be moved anywhere in the dtype's range.

`random` uses real numbers. In any order, a term is rounded once as a product and at most n - 1 times in
additions. Adding zero is exact, so n counts only the non-zero terms, and a ReLU can't increase an error. With
M the sum of the terms' absolute values, the error is at most

    (exp(n * 2**-24) - 1) * M + n * 2**-150

The last part is half a step for each rounding among subnormals. A 16-bit accumulator puts its own precision
in place of 24 bits in both checks.
"""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.arrays import Array, bits
from opmatrix.api.dtypes import DTYPES, DType
from opmatrix.api.params import Params
from opmatrix.base.checks import Check
from opmatrix.oracle.maker import Inputs, TrialMaker, joined, reference_of, widened
from opmatrix.oracle.terms import estimated_size, largest_of, weights_of
from opmatrix.oracle.trial import Trial
from opmatrix.oracle.values import ordinary, signs

_OUTPUTS_WANTED = 64
RANDOM_TERMS = {"float32": 256, "float16": 8, "bfloat16": 4}
"""How many terms a random sum keeps in each accumulator type, so that its bound stays below one term."""
_BEYOND_FLOAT16 = 2.0**26
"""A scale that takes ordinary numbers, and its reciprocal too, outside float16's range."""


def trials(make: TrialMaker, sums: SumOfProducts) -> Iterator[Trial]:
    launches = make.launches(_OUTPUTS_WANTED)
    if make.check is Check.EXACT:
        inputs = WholeNumbers(make, sums).moderate(launches)
    else:
        inputs = _reals(make, sums, launches)

    def error_of(expected: Array) -> Array | float:
        if not np.isfinite(expected).all():
            raise ValueError("reference() gave NaN or infinity for finite inputs")
        exact = make.check is Check.EXACT and weights_of(make.params, sums).whole
        return 0.0 if exact else bound(make, sums, inputs)

    yield make.deferred("", inputs, error_of)


def bound(make: TrialMaker, sums: SumOfProducts, inputs: Inputs) -> Array:
    """Bound how far each sum may lie from its reference, in any order of summation."""
    terms = terms_of(make.params, sums, inputs)
    error = terms.error(DTYPES[sums.accumulator])
    if make.inexact:
        # A transform such as Winograd's spreads error between outputs, so take the largest magnitude.
        error += make.inexact * terms.magnitude.max(initial=0, where=np.isfinite(terms.magnitude))
    return np.asarray(error)


class Terms(NamedTuple):
    """What the error bound needs to know about the terms of each sum."""

    magnitude: Array
    """The sum of the terms' absolute values."""
    roundings: Array | float
    """How often any one term can be rounded."""
    gain: Array | float = 1.0
    """How much a product can enlarge a value that has already been rounded."""

    def error(self, dtype: DType) -> Array:
        """Bound the error if each rounding is to this dtype. Among subnormals, each is half a step."""
        error = _gamma(self.roundings * 2.0**-dtype.precision) * self.magnitude
        return np.asarray(error + self.roundings * self.gain * 2.0 ** (dtype.least_exponent - 1))


def terms_of(params: Params, sums: SumOfProducts, inputs: Inputs) -> Terms:
    return (_plain_terms if weights_of(params, sums).plain else _weighted_terms)(params, sums, inputs)


def _plain_terms(params: Params, sums: SumOfProducts, inputs: Inputs) -> Terms:
    magnitude = reference_of(params, {name: np.abs(array) for name, array in inputs.items()})
    terms: Array | int = sums.terms + len(inputs) - len(sums.factors)
    if sums.terms > RANDOM_TERMS[sums.accumulator]:
        counted = reference_of(params, {name: _non_zero(array) for name, array in inputs.items()})
        terms = counted * sums.terms if sums.mean else counted
    # In any order, a term is rounded as a product and in at most n - 1 additions. A mean may also
    # round the count's reciprocal, and the product with it.
    return Terms(magnitude, terms + 2 * sums.mean)


def _weighted_terms(params: Params, sums: SumOfProducts, inputs: Inputs) -> Terms:
    """Estimate the size and number of the terms in a sum that subtracts or scales some of them.

    For such a sum, the reference of absolute values isn't the sum of the terms' absolute values.
    """
    weights = weights_of(params, sums)
    finite = {name: np.nan_to_num(each, posinf=0, neginf=0) for name, each in widened(inputs).items()}
    # A long sum is thinned at random, so the densest launch tells how many terms any sum is likely to keep.
    share = max(np.count_nonzero(each) / each.size for each in finite[sums.factors[-1]][:, None])
    terms = min(sums.terms, 2 * share * sums.terms + 8) + len(inputs) - len(sums.factors)
    magnitude = estimated_size(params, sums, finite, terms)
    if weights.whole:
        return Terms(magnitude, terms + 1)
    # A term's weight and the whole sum's may each be rounded, and so may the products with them.
    largest = functools.reduce(np.maximum, (largest_of(finite[name], magnitude) for name in sums.factors))
    return Terms(magnitude, terms + 4, np.maximum(largest, 1) * max(weights.reach, 1))


def _non_zero(array: Array) -> Array:
    """Find the non-zero elements by their bits, since NumPy compares 16-bit floats slowly."""
    return np.asarray(bits(array) << 1 != 0)


def _gamma(errors: Array | float) -> Array:
    """Compute expm1. For small arguments, four terms of its series are as precise and much quicker."""
    if not np.abs(errors).max() <= 2.0**-14:
        return np.asarray(np.expm1(errors))
    return np.asarray((((errors * (1 / 24) + 1 / 6) * errors + 0.5) * errors + 1) * errors)


class WholeNumbers:
    """Draws inputs whose partial sums the accumulator holds exactly, in any order and at any scale."""

    def __init__(self, make: TrialMaker, sums: SumOfProducts, digits: int = 24) -> None:
        """No factor has more than `digits` significant bits."""
        self._make, self._sums = make, sums
        self.accumulator = DTYPES[sums.accumulator]
        self._most_terms = 2 ** (self.accumulator.precision - 2)
        self._addends = [name for name in make.tensors if name not in sums.factors]
        # With no term above `largest`, no partial sum has more digits than the accumulator.
        largest = 2**self.accumulator.precision // (min(sums.terms, self._most_terms) + len(self._addends))
        whole = {name: 2 ** min(dtype.precision, digits) for name, dtype in make.dtypes.items()}
        *first, last = sums.factors
        self.most = {name: min(math.isqrt(largest), whole[name]) for name in first}
        self.most[last] = min(largest // math.prod(self.most.values()), whole[last])
        self._term = math.prod(self.most.values())
        self.most |= {name: min(self._term, whole[name]) for name in self._addends}

    def moderate(self, launches: int = 1) -> Inputs:
        """Draw inputs that are scaled so that no sum overflows a float16 output."""
        shrink = max(0, self.accumulator.precision - DTYPES[self._make.output.dtype].max_exponent)
        *first, last = self._sums.factors
        shifts = dict.fromkeys(first, -(shrink // 2))
        return self.scaled(shifts | {last: -shrink - sum(shifts.values())}, launches)

    def scaled(self, shifts: Mapping[str, int], launches: int = 1) -> Inputs:
        """Draw inputs, and multiply each factor by 2 to the power of its shift, which keeps sums exact."""
        make, values = self._make, {}
        for name, shape in make.shapes(launches).items():
            # An addend is as large as a product, so that rounding doesn't hide its loss.
            as_a_product = (self._term // self.most[name]).bit_length() - 1 + sum(shifts.values())
            scale = 2.0 ** shifts.get(name, as_a_product)
            if self.most[name] * scale > make.dtypes[name].largest:
                scale = 0.0
            digits = make.random.integers(1, self.most[name], shape, np.int32, endpoint=True)
            values[name] = digits.astype(np.float32)
            values[name] *= signs(shape, make.random)
            values[name] *= np.float32(scale)
        if self._sums.terms > self._most_terms:
            values |= _thinned(make, self._sums, values, self._most_terms / 2)
        return make.stored(values)


def _reals(make: TrialMaker, sums: SumOfProducts, launches: int) -> Inputs:
    values = {name: ordinary(shape, make.random) for name, shape in make.shapes(launches).items()}
    if [make.dtypes[name].name for name in sums.factors] == ["bfloat16"] * 2:
        # Leave float16's range, to catch a kernel that computes in it. The products don't change.
        for name, scale in zip(sums.factors, (1 / _BEYOND_FLOAT16, _BEYOND_FLOAT16), strict=True):
            values[name] *= np.float32(scale)
    if sums.terms <= (most := RANDOM_TERMS[sums.accumulator]):
        return make.stored(values)
    thin = values | _thinned(make, sums, values, most)
    # A mean has no `exact` check, so it also gets inputs in which every term counts.
    return make.stored(joined(thin, values) if sums.mean else thin)


def _thinned(make: TrialMaker, sums: SumOfProducts, values: Inputs, terms: float) -> Inputs:
    """Zero random elements of the last factor, so that about `terms` terms remain in each sum."""
    name = sums.factors[-1]
    kept = make.random.random(values[name].shape, np.float32) < terms / sums.terms
    return {name: (bits(values[name]) * kept).view(np.float32)}

"""The rules for sums, sums of products and long products, whose terms a kernel may take in any order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import asarray, count_nonzero

from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import FLOAT32
from opmatrix.oracle.derived.intervals.interval import Interval, chosen, exactly, highest, lowest, replaced
from opmatrix.oracle.derived.intervals.model import LEAST_NORMAL, MODEL, ROUNDOFF, WHOLE_LIMIT

Linear = Callable[..., Any]
"""Adds up products that have one element of each operand, as `np.sum`, `np.matmul` and `np.einsum` do."""
_SCALINGS = 4
"""The roundings for factors that a kernel may move from outside a sum into its terms."""
_NEGLIGIBLE = 2.0**-64
"""Terms under this share of a sum can't move it by one rounding, even if there are 2**40."""
_SAFE_INT8 = 64
_LOST_BY_SATURATION = 2**14


def contracted(
    linear: Linear, operands: Sequence[Interval], counted: Array | None = None, spare: float = 0.0
) -> Interval:
    """Bound a sum of products. `counted` marks the terms of a plain sum that can cost a rounding."""
    model = MODEL.get()
    if len(operands) > 1:
        operands = [model.factor(each) for each in operands]
    tame = [each if each.is_finite else _finite_part(each) for each in operands]
    ends, sizes, magnitudes = _without_rounding(linear, tame)
    present = [(size != 0).astype(np.float32) for size in magnitudes] if counted is None else [counted]
    terms = asarray(linear(*present))
    error = model.sum_error(sizes, terms, spare + _SCALINGS + len(operands), counted is not None)
    if len(operands) > 1 and (model.product_error or model.numerics.int8_pairs):
        error = error + model.product_error * sizes + _saturation(linear, tame)
    total = Interval(asarray(ends.low - error), asarray(ends.high + error))
    may_overflow = not highest(sizes) + highest(error) <= model.sum_limit
    if may_overflow and count_nonzero(overflows := asarray(sizes + error > model.sum_limit)):
        one_signed = all((each.low >= 0).all() for each in tame)
        total = Interval(total.low, np.where(overflows, np.inf, total.high))
        total = total if one_signed else total.opened(overflows)
    if any(one is not other for one, other in zip(tame, operands, strict=True)):
        return _with_non_finite(linear, operands, total)
    return total


def summed(values: Interval, axis: Any, keepdims: bool, whole: bool) -> Interval:
    """Bound a plain sum. A sum of whole numbers is exact as long as float32 holds it."""

    def linear(terms: Array) -> Any:
        return terms.sum(axis, keepdims=keepdims, dtype=np.float64)

    sizes = _sizes(values)
    if whole and linear(sizes).max(initial=0) <= WHOLE_LIMIT:
        return values.map(linear)
    model, totals = MODEL.get(), sizes.sum(axis, keepdims=True)
    length, share = sizes.size / max(totals.size, 1), _NEGLIGIBLE
    if model.accumulator is not FLOAT32:  # terms under this share cost only one rounding together
        share = 2.0**-model.accumulator.precision / max(length, 1)
    # A running mean, or a sum that is rescaled as it goes, rounds at every element, even at a zero. Those
    # errors are as good as random, so they grow with the root of the length.
    spare = 0 if model.typical else 3 * math.sqrt(length)
    return contracted(linear, [values], ~(sizes <= totals * share) | (sizes == np.inf), spare)


def of_integers(linear: Linear, operands: Sequence[Interval]) -> Interval:
    """Bound a sum of products of integers, which is exact unless pairs of products may saturate."""
    wide = [each.map(lambda end: end.astype(np.float64)) for each in operands]
    ends, sizes, _ = _without_rounding(linear, wide)
    if sizes.max(initial=0) > 2**53 and all(each.is_exact for each in operands):
        return exactly(linear(*(each.low for each in operands)))
    error = _saturation(linear, wide)
    return Interval(np.ceil(ends.low - error), np.floor(ends.high + error))


def multiplied(product: Callable[[Array], Any], values: Interval) -> Interval:
    """Bound a long product. It is open where some order of the factors may leave float32's range."""
    middle, sizes = (values.low + values.high) / 2, values.size
    centre, most = product(middle), product(sizes)
    factors = np.rint(np.log(product(np.full(sizes.shape, 1 + ROUNDOFF))) / ROUNDOFF)
    error = most - np.abs(centre) + MODEL.get().sum_error(most, asarray(factors), _SCALINGS)
    least = product(np.where(sizes == 0, 1, np.minimum(values.least_size, 1)))
    in_range = (product(np.maximum(sizes, 1)) < MODEL.get().sum_limit) & (least > LEAST_NORMAL)
    return Interval(asarray(centre - error), asarray(centre + error)).opened(asarray(~in_range))


def _without_rounding(linear: Linear, operands: Sequence[Interval]) -> tuple[Interval, Array, list[Array]]:
    """Return the sum's ends in exact arithmetic, the sum of its terms' magnitudes, and each operand's."""
    magnitudes = [_sizes(each) for each in operands]
    sizes = asarray(linear(*magnitudes))
    if all(each.low is each.high for each in operands):
        return exactly(linear(*(each.low for each in operands))), sizes, magnitudes
    if len(operands) == 1:
        return operands[0].map(linear), sizes, magnitudes
    middles = [each.low if each.low is each.high else (each.low + each.high) * 0.5 for each in operands]
    centre, radius = linear(*middles), np.abs(sizes - linear(*map(np.abs, middles)))
    return Interval(asarray(centre - radius), asarray(centre + radius)), sizes, magnitudes


def _sizes(values: Interval) -> Array:
    """Return the greatest magnitudes. If no value is negative, they are the high ends, and not a copy."""
    return values.high if lowest(values.low) >= 0 else values.size


def _finite_part(values: Interval) -> Interval:
    finite = values.finite
    return values.map(lambda end: np.where(finite, end, 0))


def _with_non_finite(linear: Linear, operands: Sequence[Interval], total: Interval) -> Interval:
    """Adjust the bounds of the sums that have a NaN or an infinity among their factors.

    Such a sum is NaN if a NaN meets factors that aren't zero, and infinite if all its infinite terms have one
    sign. Otherwise it is open.
    """

    def count(marked: list[Array], weight: Callable[[Interval], Array]) -> Any:
        """Add up the terms that have a marked factor, with a weight in place of each factor."""
        found: Any = 0
        for place, mask in enumerate(marked):
            if count_nonzero(mask):
                weights = [weight(each) for each in operands]
                weights[place] = weights[place] * mask
                found = found + linear(*(each.astype(np.float64) for each in weights))
        return found

    touched = count([~it.finite for it in operands], lambda it: np.ones(it.low.shape, bool))
    signed = count([it.infinite for it in operands], lambda it: (it.low > 0).astype(np.int8) - (it.high < 0))
    lost = asarray(count([it.nan for it in operands], lambda it: ~it.may_be_zero) > 0)
    ends = total.opened(asarray(touched > 0))
    if count_nonzero(signed):
        certain = (touched > 0) & (np.abs(signed) == touched) & total.finite
        ends = chosen(exactly(certain), exactly(np.copysign(np.inf, signed)), ends)
    return ends.map(lambda end: replaced(end, lost, np.nan))


def _saturation(linear: Linear, operands: Sequence[Interval]) -> Any:
    """Bound what 8-bit products lose under `int8_pairs`. No pair of small factors can saturate."""
    if not (MODEL.get().numerics.int8_pairs and len(operands) == 2):
        return 0
    if not all(each.size.max(initial=0) < 256 and (each.low % 1 == 0).all() for each in operands):
        return 0
    a, b = ((each.size > _SAFE_INT8).astype(np.float64) for each in operands)
    return _LOST_BY_SATURATION * (linear(a, np.ones(b.shape)) + linear(1 - a, b))

"""The `special` check on floating-point sums of products.

The finite terms are exact in any order, so each output has one right value.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.arrays import Array
from opmatrix.oracle import values
from opmatrix.oracle.sums import WholeNumbers, bound
from opmatrix.oracle.trial import Inputs, Maker, Trial, joined


def trials(make: Maker, sums: SumOfProducts) -> Iterator[Trial]:
    themes = itertools.islice(_themes(make, sums), 1 if make.inexact else None)  # NaN comes first
    for theme, inputs in make.in_parts(themes):
        expected = make.reference(inputs)
        error: Array | float = 0.0
        if make.inexact:
            # A transform such as Winograd's spreads a NaN, and needs headroom. It still can't lose a NaN.
            error = np.where(np.isnan(expected), 0, np.inf)
        elif sums.mean:
            error = np.where(np.isfinite(expected), bound(make, sums, inputs), 0)
        yield make.trial(theme, inputs, expected, error)


def _themes(make: Maker, sums: SumOfProducts) -> Iterator[tuple[str, Inputs]]:
    numbers = WholeNumbers(make, sums)
    base, first = numbers.moderate(), sums.factors[0]
    # A kernel may skip the zeros of padding or multiply by them, and a weight of infinity would tell.
    left_finite = sums.factors if _padded(make, sums) else (first,)
    for theme, specials in values.non_finite(make.dtypes[first]).items():
        launches = [values.placed(base, first, specials, sums.terms, make.random)]
        for name in (name for name in make.tensors if name not in left_finite):
            share = 0.5 / (sums.terms if name in sums.factors else 2)
            own = values.non_finite(make.dtypes[name])[theme]
            launches.append(values.scattered(base, name, own, share, make.random))
        yield theme, joined(*launches)
    zeros = [_zeroed(base, first)]
    # Zero times NaN is NaN, so a kernel can't skip the zeros of one factor.
    for name, other in itertools.permutations(sums.factors, 2):
        if name == first or name not in left_finite:
            nans = values.nans(make.dtypes[name])
            zeros.append(values.scattered(_zeroed(base, other), name, nans, 0.5 / sums.terms, make.random))
    yield values.ZERO, joined(*zeros)
    yield values.SUBNORMAL, joined(*(_subnormal(make, sums, numbers, name) for name in sums.factors))
    large = [_large(make, sums, numbers, name) for name in sums.factors]
    overflowing = [] if sums.mean else [_overflowing(make, sums)]  # a mean's sum may overflow, or not
    yield values.EXTREME, joined(*large, _one_largest(make, sums), *overflowing)


def _zeroed(inputs: Inputs, name: str) -> Inputs:
    """The zeros keep their signs."""
    return inputs | {name: inputs[name] * np.zeros((), inputs[name].dtype)}


def _padded(make: Maker, sums: SumOfProducts) -> bool:
    ones = {name: np.full(shape, name in sums.factors) for name, shape in make.shapes(1).items()}
    return bool((make.reference(ones) < sums.terms).any())


def _subnormal(make: Maker, sums: SumOfProducts, numbers: WholeNumbers, name: str) -> Inputs:
    """The other factor is at most 1 if the accumulator has digits to spare, so the outputs need rounding."""
    shift = make.dtypes[name].least_exponent
    spare = numbers.accumulator.least_exponent - shift
    others = {each: max(-numbers.most[each].bit_length(), spare) for each in sums.factors if each != name}
    return numbers.scaled({name: shift} | others)


def _large(make: Maker, sums: SumOfProducts, numbers: WholeNumbers, name: str) -> Inputs:
    """No partial sum overflows the accumulator, but some outputs overflow float16."""
    shift = make.dtypes[name].max_exponent + 1 - numbers.most[name].bit_length()
    room = numbers.accumulator.max_exponent - numbers.accumulator.precision
    others = {
        each: min(room - shift, 2 - (numbers.most[each] * math.isqrt(sums.terms)).bit_length())
        for each in sums.factors
        if each != name
    }
    return numbers.scaled({name: shift if others else min(shift, room)} | others)


def _one_largest(make: Maker, sums: SumOfProducts) -> Inputs:
    """The largest number, halved by the other factor, among zeros."""
    first, *others = sums.factors
    inputs = {name: np.full(shape, 0.5 * (name in others)) for name, shape in make.shapes(1).items()}
    inputs[first].flat[inputs[first].size // 2] = make.dtypes[first].largest
    return make.stored(inputs)


def _overflowing(make: Maker, sums: SumOfProducts) -> Inputs:
    """Terms of one sign overflow in every order."""
    first, *others = sums.factors
    fill = {first: 2.0 ** make.dtypes[first].max_exponent, **dict.fromkeys(others, 2.0)}
    return make.stored({name: np.full(shape, fill.get(name, 0.0)) for name, shape in make.shapes(1).items()})

"""Makes the trials of the `special` check for floating-point sums of products.

The finite terms are exact in any order, so each output has one right value, unless they are scaled.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.arrays import Array, bits
from opmatrix.oracle import values
from opmatrix.oracle.maker import Inputs, TrialMaker, joined
from opmatrix.oracle.sums import WholeNumbers, bound
from opmatrix.oracle.terms import Weights, weights_of
from opmatrix.oracle.trial import Trial


def trials(make: TrialMaker, sums: SumOfProducts) -> Iterator[Trial]:
    numbers = WholeNumbers(make, sums)
    base = numbers.moderate()
    # A reference that loses a NaN, in its ReLU say, can't tell what a kernel should do with one.
    knows_nan = np.isnan(make.reference(_filled(make, dict.fromkeys(make.tensors, np.nan)))).any()
    weights = weights_of(make.params, sums)

    @functools.cache
    def short() -> Array:
        """Mark the outputs that may lack some terms, because they meet padding."""
        if weights.plain:
            return make.reference(_filled(make, dict.fromkeys(sums.factors, 1.0))) < sums.terms
        return np.logical_not(weights.full)

    themes = itertools.chain(
        _non_finite(make, sums, base) if knows_nan else (), _finite(make, sums, weights, numbers, base)
    )

    def error_of(inputs: Inputs, expected: Array) -> Array | float:
        error: Array | float = 0.0
        if make.inexact:
            error = np.where(np.isnan(expected), 0, np.inf)
        elif not weights.whole:
            error = np.where(np.isfinite(expected), bound(make, sums, inputs), 0)
        if (
            short().any()
            and (open_to_choice := short() & _may_meet_padding(sums, inputs, expected.ndim)).any()
        ):
            if not weights.plain:  # most of these outputs have all their terms, though that is hard to show
                open_to_choice = open_to_choice & ~(np.isnan(expected) & _reached_by_nan(make, inputs))
            error = np.where(open_to_choice, np.inf, error)
        return error

    # A transform such as Winograd's spreads a NaN, and needs headroom. It still can't lose a NaN.
    for theme, inputs in make.in_parts(itertools.islice(themes, int(knows_nan) if make.inexact else None)):
        yield make.deferred(theme, inputs, functools.partial(error_of, inputs))


def _reached_by_nan(make: TrialMaker, inputs: Inputs) -> Array:
    """Mark the outputs that depend on a NaN input. They are NaN however the kernel treats padding."""
    random = np.random.default_rng(0)
    wide = {name: each.astype(np.float64) for name, each in inputs.items()}
    stand_ins = {name: values.ordinary(each.shape, random) * 2.0**40 for name, each in wide.items()}
    one, other = (
        make.reference(
            {name: np.where(np.isnan(each), sign * stand_ins[name], each) for name, each in wide.items()}
        )
        for sign in (1, -1)
    )
    return np.asarray(np.abs(one - other) > 0)


def _may_meet_padding(sums: SumOfProducts, inputs: Inputs, rank: int) -> Array:
    """Mark the launches in which padding may meet NaN or infinity. A kernel may multiply them, or not."""
    others = [inputs[name] for name in sums.factors if name != sums.padded and len(sums.factors) > 1]
    meets = [_has_non_finite(each.reshape(len(each), -1)) for each in others]
    return np.reshape(np.any(meets, 0), (-1, *[1] * (rank - 1)))


def _has_non_finite(rows: Array) -> Array:
    """Find the rows with NaN or infinity by their bits, since NumPy classifies 16-bit floats slowly."""
    return np.asarray((bits(rows) << 1).max(1) >= bits(np.array(np.inf, rows.dtype)) << 1)


def _non_finite(make: TrialMaker, sums: SumOfProducts, base: Inputs) -> Iterator[tuple[str, Inputs]]:
    def scattered(inputs: Inputs, name: str, theme: str) -> Inputs:
        share = 0.5 / (sums.terms if name in sums.factors else 2)
        return values.scattered(inputs, name, values.non_finite(make.dtypes[name])[theme], share, make.random)

    first = sums.factors[0]
    for theme, specials in values.non_finite(make.dtypes[first]).items():
        others = (scattered(base, name, theme) for name in make.tensors if name != first)
        yield theme, joined(values.placed(base, first, specials, sums.terms, make.random), *others)
    # Zero times NaN is NaN, so a kernel can't skip the zeros of one factor.
    for name, other in itertools.permutations(sums.factors, 2):
        yield values.ZERO, scattered(_zeroed(base, other), name, values.NAN)


def _finite(
    make: TrialMaker, sums: SumOfProducts, weights: Weights, numbers: WholeNumbers, base: Inputs
) -> Iterator[tuple[str, Inputs]]:
    yield values.ZERO, _zeroed(base, sums.factors[0])
    yield values.SUBNORMAL, joined(*(_subnormal(make, sums, numbers, name) for name in sums.factors))
    large = [_large(make, sums, numbers, name) for name in sums.factors]
    if weights.plain:
        overflowing = [] if sums.mean else [_overflowing(make, sums)]  # a mean's sum may overflow, or not
        yield values.EXTREME, joined(*large, _one_largest(make, sums), *overflowing)
    elif weights.whole:  # whether terms of both signs overflow depends on their order
        yield values.EXTREME, joined(*large)


def _zeroed(inputs: Inputs, name: str) -> Inputs:
    """Replace one finite input with zeros of the same signs."""
    array = inputs[name]
    sign = 1 << 8 * array.itemsize - 1
    return inputs | {name: (bits(array) & sign).view(array.dtype)}


def _subnormal(make: TrialMaker, sums: SumOfProducts, numbers: WholeNumbers, name: str) -> Inputs:
    """Make one factor subnormal. Keep the other at most 1 if possible, so that the outputs need rounding."""
    shift = make.dtypes[name].least_exponent
    spare = numbers.accumulator.least_exponent - shift
    others = {each: max(-numbers.most[each].bit_length(), spare) for each in sums.factors if each != name}
    return numbers.scaled({name: shift} | others)


def _large(make: TrialMaker, sums: SumOfProducts, numbers: WholeNumbers, name: str) -> Inputs:
    """Make one factor so large that some outputs overflow float16, but no partial sum overflows."""
    shift = make.dtypes[name].max_exponent + 1 - numbers.most[name].bit_length()
    room = numbers.accumulator.max_exponent - numbers.accumulator.precision
    others = {
        each: min(room - shift, 2 - (numbers.most[each] * math.isqrt(sums.terms)).bit_length())
        for each in sums.factors
        if each != name
    }
    return numbers.scaled({name: shift if others else min(shift, room)} | others)


def _one_largest(make: TrialMaker, sums: SumOfProducts) -> Inputs:
    """Put the largest number among zeros, and fill the other factor with 0.5."""
    first, *others = sums.factors
    inputs = _filled(make, dict.fromkeys(others, 0.5))
    inputs[first].flat[inputs[first].size // 2] = make.dtypes[first].largest
    return inputs


def _overflowing(make: TrialMaker, sums: SumOfProducts) -> Inputs:
    """Make huge terms of one sign, whose sum overflows in any order."""
    first, *others = sums.factors
    return _filled(make, {first: 2.0 ** make.dtypes[first].max_exponent, **dict.fromkeys(others, 2.0)})


def _filled(make: TrialMaker, numbers: Mapping[str, float]) -> Inputs:
    """Make one launch in which each input holds its number everywhere, or zero if it has none."""
    stored = make.stored({name: np.array(numbers.get(name, 0.0)) for name in make.tensors})
    return {name: np.full(shape, stored[name]) for name, shape in make.shapes(1).items()}

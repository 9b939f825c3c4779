"""Makes trials whose results stay exact, or nearly so, under a kernel's declared numerics.

A choice such as a 16-bit accumulator loosens the bound of the usual trials, and in a long sum by more than a
term. On these inputs, a lost or misplaced term still shows.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opmatrix.api.arithmetic import Normalization, SumOfProducts
from opmatrix.api.dtypes import DTYPES
from opmatrix.base.checks import Check
from opmatrix.base.numerics import Numerics
from opmatrix.oracle import integers, normalization
from opmatrix.oracle.maker import Inputs, TrialMaker, joined
from opmatrix.oracle.numerics.scope import in_effect
from opmatrix.oracle.numerics.sums import TF32_DIGITS, steps_of
from opmatrix.oracle.sums import RANDOM_TERMS, WholeNumbers, bound
from opmatrix.oracle.terms import weights_of
from opmatrix.oracle.trial import Draft, Trial
from opmatrix.oracle.values import ordinary, signs

_THEME = "few-digit"
_OUTPUTS_WANTED = 64
_MOST_ELEMENTS = 2**22
_SAFE_INT8 = [((-64, 63), (-64, 63)), ((-128, 127), (-64, -1)), ((-64, -1), (-128, 127))]
"""Ranges of two int8 factors in which no pair of products passes 16 bits, even with 128 added to one."""


def trials(make: TrialMaker, numerics: Numerics) -> Iterator[Trial | Draft]:
    sums, numerics = make.params.arithmetic(), in_effect(numerics, make.params)
    if isinstance(sums, Normalization) and numerics.accumulator:
        random = TrialMaker(Check.RANDOM, make.params, make.random, make.inexact)
        yield from normalization.trials(random, sums, paired=True)
    if not isinstance(sums, SumOfProducts):
        return
    if numerics.int8_pairs:
        parts = (integers.in_ranges(make, sums, each) for each in _safe_ranges(make, sums))
        yield from integers.exact_trials(make, _THEME, joined(*parts), untouched=True)
    if make.inexact or not (numerics.products or numerics.intermediates or numerics.accumulator):
        return
    whole = weights_of(make.params, sums).whole
    if not numerics.products:
        sums, wide = replace(sums, accumulator=make.params.dtype), sums
        parts_of = _narrow(make, sums, wide, numerics, whole)
    else:
        parts_of = iter([WholeNumbers(make, sums, TF32_DIGITS).moderate(make.launches(_OUTPUTS_WANTED))])
    for _, inputs in make.in_parts((_THEME, each) for each in parts_of):
        error = 0.0 if whole else bound(make, sums, inputs)
        trial = make.trial(_THEME, inputs, make.reference(inputs), error, untouched=True)
        yield replace(trial, check=Check.RANDOM) if sums.mean else trial
    if numerics.accumulator and whole and sums.factors[1:] and weights_of(make.params, sums).plain:
        yield _single_products(make, sums)


def _safe_ranges(make: TrialMaker, sums: SumOfProducts) -> Iterator[dict[str, tuple[int, int]]]:
    """Yield ranges of two 8-bit factors in which no pair of products passes 16 bits."""
    signed, other = sorted(sums.factors, key=lambda name: not make.dtypes[name].signed)
    if make.dtypes[other].signed:
        yield from ({signed: first, other: second} for first, second in _SAFE_INT8)
        return
    # Padding holds the zero point, which is multiplied like any other number.
    filled = {name: sums.zero_point(name) * (sums.padded == name) for name in sums.factors}
    for most in (255, 128):
        if (size := 2**14 // max(most, filled[other])) >= abs(filled[signed]):
            yield {signed: (-size, size - 1), other: (0, most)}


def _single_products(make: TrialMaker, sums: SumOfProducts) -> Trial:
    """Make sums of about one term each. A sum of exactly one term is rounded once, so truncation shows."""
    values = {name: ordinary(shape, make.random) for name, shape in make.shapes(make.launches()).items()}
    values[sums.factors[-1]] *= make.random.random(values[sums.factors[-1]].shape) * sums.terms < 1
    inputs = make.stored({name: each * (name in sums.factors) for name, each in values.items()})
    terms = make.reference({name: each != 0 for name, each in inputs.items()})
    error = np.where(terms > 1, bound(make, sums, inputs), 0)
    return make.trial(_THEME, inputs, make.reference(inputs), error, untouched=True)


def _narrow(
    make: TrialMaker, narrow: SumOfProducts, wide: SumOfProducts, numerics: Numerics, whole: bool
) -> Iterator[Inputs]:
    launches, digits = make.launches(_OUTPUTS_WANTED), DTYPES[narrow.accumulator].precision
    if not numerics.accumulator:
        if not (whole and steps_of(make.params, wide)):
            return  # the usual bound grows by a few roundings at most
        # The products are exact and the sums are not, so a narrow accumulator or truncation still shows.
        inputs = WholeNumbers(make, wide, digits // 2).moderate(launches)
        yield {name: each if name in wide.factors else np.zeros_like(each) for name, each in inputs.items()}
    if whole and narrow.terms <= 2 ** (digits - 2):
        yield WholeNumbers(make, narrow).moderate(launches)
    else:  # any sum of up to 2**digits signs is exact, and half as many on average never come to that
        yield _dealt_out(
            make, narrow, 2 ** (digits - 1) if whole else RANDOM_TERMS[narrow.accumulator], whole
        )


def _dealt_out(make: TrialMaker, sums: SumOfProducts, terms: int, whole: bool) -> Inputs:
    """Deal the last factor's elements out to several launches, so that each sum has about `terms` terms."""
    hands = math.ceil(sums.terms / terms)
    launches = make.affordable(max(hands, make.launches(_OUTPUTS_WANTED)), _MOST_ELEMENTS)
    draw, name = signs if whole else ordinary, sums.factors[-1]
    values = {
        each: draw(shape, make.random).astype(np.float32) for each, shape in make.shapes(launches).items()
    }
    hand = make.random.integers(0, hands, make.tensors[name].shape)
    values[name] *= np.equal.outer(np.arange(launches) % hands, hand)
    return make.stored(values)

"""Marks the outputs that a set of choices allows, and finds which of the choices they need."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opmatrix.api.arithmetic import Elementwise, Selection, SumOfProducts
from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.base.numerics import ROUNDING, STATED_ERRORS, Numerics
from opmatrix.oracle.derived import numerics as derived
from opmatrix.oracle.derived.trial import DerivedTrial
from opmatrix.oracle.maker import Inputs, reference_of, widened
from opmatrix.oracle.numerics import maxima, sums
from opmatrix.oracle.numerics.scope import has_relu, in_effect, operands_of_maxima
from opmatrix.oracle.numerics.steps import stepwise_limits
from opmatrix.oracle.trial import Trial, rounded, ulp


def permits(
    numerics: Numerics, params: Params, trial: Trial, got: Array, stated: Array | float = 0.0
) -> Array:
    """Mark the outputs that are right under these choices. `stated` adds to the error that they state.

    Raises `Inapplicable` if rounded steps are asked of a reference whose steps can't be followed.
    """
    numerics = in_effect(numerics.without(*ROUNDING) if trial.untouched else numerics, params)
    dtype, arithmetic, right = trial.dtype, params.arithmetic(), np.zeros(got.shape, bool)
    if dtype.integer:
        numerics = numerics.without(*STATED_ERRORS)
    if numerics.ulps:  # more than a quarter of a number's own size would let almost any result pass
        steps = min(numerics.ulps, 2.0 ** (dtype.precision - 3)) * (trial.expected != 0)
        stated = stated + steps * ulp(rounded(trial.expected, dtype).astype(np.float64), dtype)
    if isinstance(trial, DerivedTrial):
        return derived.permits(numerics, params, trial, got, stated + numerics.absolute)
    if isinstance(arithmetic, SumOfProducts):
        expectations = sums.expectations(numerics, params, arithmetic, trial)
    else:
        expectations = _expectations(numerics, params, trial)
    lost, least = np.isnan(trial.expected), 2.0**dtype.min_exponent
    for expected, own_error in expectations:
        error = np.maximum(own_error, stated + numerics.absolute)
        right |= replace(trial, expected=expected, error=error).passes(got)
        if numerics.subnormals:
            right |= (got == 0) & (np.abs(expected) - error < least) & (trial.expected != 0)
        if numerics.subnormals and isinstance(arithmetic, Selection):  # it may see all subnormals as equal
            right |= (np.abs(got) < least) & (expected == 0) & (got <= np.maximum(trial.expected, 0))
        if numerics.nan_in_max and isinstance(arithmetic, Selection):
            right |= lost & (expected == -np.inf) & maxima.is_a_start(trial, got)  # nothing else is left
    if numerics.nan_in_max and isinstance(arithmetic, Selection) and (rest := lost & ~right).any():
        rest &= bool(operands_of_maxima(params))
        signalled = maxima.meets_signalling_nan(params, trial)
        right |= rest & signalled & maxima.is_a_start(trial, got)
        right |= maxima.in_window(params, trial, got, rest & (signalled | (numerics.nan_in_max == "restart")))
    if numerics.nan_in_max and isinstance(arithmetic, SumOfProducts) and lost.any() and has_relu(params):
        right |= lost & (got == 0)
    return right


def needed(numerics: Numerics, params: Params, trial: Trial, got: Array, allowed: Array) -> Numerics:
    """Return the choices that these outputs need. The broadest choices are dropped first."""
    numerics = in_effect(numerics, params)
    for key in reversed(numerics.choices):
        if (rest := numerics.without(key)) and permits(rest, params, trial, got)[allowed].all():
            numerics = rest
    return numerics


def _expectations(numerics: Numerics, params: Params, trial: Trial) -> Iterator[tuple[Array, Array]]:
    """Yield each result that the choices can lead to, with how far a kernel may lie from it."""
    wide = widened(trial.inputs)
    for changed in _changed_inputs(numerics, params, trial, wide):
        expected = reference_of(params, wide | changed) if changed else trial.expected
        yield expected, trial.error
        if numerics.nan_in_max and isinstance(params.arithmetic(), Elementwise) and np.isnan(expected).any():
            yield maxima.ignoring_nan(params, wide | changed), trial.error
        if numerics.intermediates or numerics.accumulator:
            low, high = stepwise_limits(params, wide | changed, expected, numerics)
            if (moved := np.isfinite(expected) & (low < high)).any():
                bounded = moved & np.isfinite(high - low)
                error = np.where(bounded, (high - low) / 2, np.where(moved, np.inf, 0))
                yield np.where(bounded, (high + low) / 2, expected), error + trial.error


def _changed_inputs(numerics: Numerics, params: Params, trial: Trial, wide: Inputs) -> Iterator[Inputs]:
    """Yield the changed inputs for each way in which a kernel may see them. The first changes none."""
    droppable = operands_of_maxima(params) if numerics.nan_in_max and np.isnan(trial.expected).any() else []
    ways = []
    for name, values in wide.items():
        subnormal = (np.abs(values) < 2.0 ** DTYPES[trial.inputs[name].dtype.name].min_exponent) & (
            values != 0
        )
        own: list[Inputs] = [{}]
        if numerics.subnormals and subnormal.any():
            own.append({name: np.where(subnormal, values * 0, values)})
        if name in droppable and np.isnan(values).any():
            own.append({name: np.where(np.isnan(values), -np.inf, values)})
        ways.append(own)
    for chosen in itertools.product(*ways):
        yield {name: values for each in chosen for name, values in each.items()}

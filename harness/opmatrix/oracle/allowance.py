"""Decides which wrong elements lie within the limits that a known failure gives for its fault."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from opmatrix.api.arrays import Array, bits, numpy_dtype
from opmatrix.api.dtypes import DTYPES, DType
from opmatrix.api.params import Params
from opmatrix.base.checks import Allowance
from opmatrix.oracle import defects
from opmatrix.oracle.defects import Inapplicable
from opmatrix.oracle.maker import reference_of
from opmatrix.oracle.trial import Trial, rounded

__all__ = ["Inapplicable", "allowed"]


def allowed(within: Allowance, params: Params, trial: Trial, got: Array, wrong: Array) -> Array:
    """Mark the `wrong` elements that the allowance covers. `got` has the outputs of every launch."""
    chosen = wrong.copy()
    for name, numbers in within.inputs:
        chosen &= _own_elements(
            _among(numbers, _input(trial, name), DTYPES[trial.inputs[name].dtype.name]), got
        )
    if within.reference:
        chosen &= _among(within.reference, rounded(trial.expected, trial.dtype), trial.dtype)
    covered = np.zeros_like(chosen)
    if chosen.any():
        for mask in _possible(within, params, trial, got, chosen):
            covered |= mask
    return chosen & covered


def _possible(within: Allowance, params: Params, trial: Trial, got: Array, chosen: Array) -> Iterator[Array]:
    """Yield a mask for each kind of value that the allowance permits, marking the elements that hold it."""

    def near(expected: Array, more: Array | float = 0.0) -> Array:
        error = trial.error + within.absolute + within.relative * np.nan_to_num(np.abs(expected)) + more
        return replace(trial, expected=expected, error=error).passes(got)

    if within.output:
        yield _among(within.output, got, trial.dtype)
    if within.absolute or within.relative:
        yield near(trial.expected)
    if within.halved:
        halved = 2 * np.rint(_input(trial, within.halved) / 2)
        yield near(reference_of(params, {**trial.inputs, within.halved: halved}))
    if within.int8_pairs:
        yield near(trial.expected - defects.lost_to_saturation(params, trial))
    if within.subnormals:
        yield near(trial.expected, defects.lost_to_flushing(params, trial))
    if within.non_finite:
        yield defects.spoiled_by_neighbour(params, trial, got)
    if within.nan_in_max:
        yield defects.ignores_nan(params, trial, got)
    if within.nan_in_max == "restart":
        yield defects.in_window(params, trial, got, chosen & np.isnan(trial.expected))


def _input(trial: Trial, name: str) -> Array:
    if name not in trial.inputs:
        raise Inapplicable(f"the operator has no input {name!r}; it has {', '.join(trial.inputs)}")
    return trial.inputs[name]


def _own_elements(mask: Array, got: Array) -> Array:
    """Broadcast an input's mask to the outputs, launch by launch."""
    aligned = mask.reshape(len(mask), *[1] * (got.ndim - mask.ndim), *mask.shape[1:])
    try:
        return np.broadcast_to(aligned, got.shape)
    except ValueError:
        raise Inapplicable("'inputs' needs an input that broadcasts to the output's shape") from None


def _among(numbers: Sequence[str], values: Array, dtype: DType) -> Array:
    """A mask of the values that are in a set of numbers, each of which is rounded to the dtype."""
    wide, found = values.astype(np.float64), np.zeros(values.shape, bool)
    lowest = -(2.0**dtype.precision) if dtype.integer else -dtype.largest
    for text in numbers:
        ends = text.split("..")
        if text == "nan":
            found |= np.isnan(wide)
        elif text.startswith("0x"):
            patterns = bits(values.astype(numpy_dtype(dtype.name)))
            found |= (int(ends[0], 16) <= patterns) & (patterns <= int(ends[-1], 16))
        else:
            limits = rounded(np.array([lowest if each == "lowest" else float(each) for each in ends]), dtype)
            inside = (limits[0] <= wide) & (wide <= limits[-1])
            found |= inside & np.signbit(wide) if len(ends) == 1 and text[0] == "-" else inside
    return found

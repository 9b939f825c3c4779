"""Applies declared numerics to an operator that states no arithmetic, by rerunning it on intervals."""

from dataclasses import replace

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.dtypes import DTYPES, DType
from opmatrix.api.params import Params
from opmatrix.base.numerics import STATED_ERRORS, Numerics
from opmatrix.oracle.derived.intervals.model import Model, flushed
from opmatrix.oracle.derived.intervals.value import Value
from opmatrix.oracle.derived.reference import UndecidedLaunch, intervals_of
from opmatrix.oracle.derived.trial import DerivedTrial, with_bounds
from opmatrix.oracle.trial import Trial


def in_effect(numerics: Numerics, params: Params) -> Numerics:
    """Leave out the choices that mean nothing for this workload's dtypes."""
    dtypes = {each.dtype for each in params.inputs().values()}
    idle = {
        "int8_pairs": not dtypes & {"int8", "uint8"},
        "products": "float32" not in dtypes,
        **dict.fromkeys(("intermediates", "accumulator"), not _narrow(params)),
    }
    return numerics.without(*(key for key, has_no_effect in idle.items() if has_no_effect))


def permits(
    numerics: Numerics, params: Params, trial: DerivedTrial, got: Array, stated: Array | float
) -> Array:
    """Mark the outputs that are right under these choices, or within the stated error of the reference."""
    right, steps = trial.passes(got), numerics.without(*STATED_ERRORS, "repeats")
    if np.any(stated):
        near = Trial(trial.check, "", {}, trial.expected, np.asarray(stated, np.float64), trial.dtype)
        right |= near.passes(got)
    place = list(params.named_outputs()).index(trial.output)
    # A maximum that may drop a NaN may also keep it.
    for choices in filter(None, dict.fromkeys([steps.without("nan_in_max"), steps])):
        for launch in np.flatnonzero(~right.reshape(len(right), -1).all(1)).tolist():
            model = Model(choices, _narrow(params), trial.inexact)
            bounds = _LATEST.intervals(params, trial, launch, model)
            own = slice(launch, launch + 1)
            right[own] |= not bounds or _passes(choices, bounds[place], trial.only(launch), got[own])
    return right


class _Latest:
    """Keeps one trial's intervals, since the search for the needed choices asks for the same ones often."""

    def __init__(self) -> None:
        self._inputs: object = None
        self._found: dict[tuple[int, Model], list[Value]] = {}

    def intervals(self, params: Params, trial: Trial, launch: int, model: Model) -> list[Value]:
        """Return each output's intervals, or none if the launch is undecided."""
        if trial.inputs is not self._inputs:
            self._inputs, self._found = trial.inputs, {}
        if (launch, model) not in self._found:
            inputs = {name: each[launch, ...] for name, each in trial.inputs.items()}
            try:
                self._found[launch, model] = intervals_of(params, inputs, model)
            except UndecidedLaunch:
                self._found[launch, model] = []
        return self._found[launch, model]


_LATEST = _Latest()


def _passes(numerics: Numerics, bound: Value, trial: DerivedTrial, got: Array) -> Array:
    own = with_bounds(trial, [bound], trial.inexact)
    own = replace(own, error=own.error - trial.narrowing)
    right = own.passes(got)
    if numerics.subnormals and not trial.dtype.integer:
        ends = flushed(own.ends, trial.dtype)
        right |= (got == 0) & replace(own, ends=ends).passes(got)
    return right


def _narrow(params: Params) -> DType | None:
    """Return the workload's 16-bit dtype, which a quantised operator may have only in its output."""
    names = [params.dtype, *(each.dtype for each in params.named_outputs().values())]
    return next((DTYPES[name] for name in names if DTYPES[name].bits == 16), None)

"""Defines the trials whose limits come from intervals, and makes them from inputs."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from opmatrix.api.arrays import Array, dtype_of
from opmatrix.api.dtypes import DTYPES, DType
from opmatrix.api.params import Params
from opmatrix.base.checks import PLAIN_CHECKS, Check
from opmatrix.base.errors import InputError
from opmatrix.base.symptom import ORDINARY
from opmatrix.oracle.derived.intervals.interval import Interval, highest, replaced, whole_range
from opmatrix.oracle.derived.intervals.model import Model
from opmatrix.oracle.derived.intervals.ranks import Ranks
from opmatrix.oracle.derived.intervals.value import Value
from opmatrix.oracle.derived.reference import (
    Launch,
    OwnLaunch,
    UndecidedLaunch,
    confirmed,
    expected_of,
    intervals_of,
)
from opmatrix.oracle.trial import Trial, rounded


@dataclass(frozen=True, kw_only=True)
class DerivedTrial(Trial):
    ends: Interval
    """The least and the greatest right result, before it is rounded."""
    widest: Array
    """The distance from the reference to the farther end. It is also the `error`, until that is narrowed."""
    ranks: tuple[Ranks | None, ...]
    """For each launch, the places that an output of indices stands for."""
    inexact: float

    @cached_property
    def limits(self) -> tuple[Array, Array]:
        """An `error` that has been narrowed, as by the test of the spread, cuts the ends short."""
        low, high = self.ends
        if (narrowed := self.narrowing > 0).any():
            low = np.where(narrowed, np.maximum(low, self.expected - self.error), low)
            high = np.where(narrowed, np.minimum(high, self.expected + self.error), high)
        return rounded(low, self.dtype), rounded(high, self.dtype)

    @property
    def narrowing(self) -> Array:
        """By how much `error` is less than the ends allow."""
        if self.error is self.widest:
            return np.zeros(())
        return np.where(self.error < self.widest, self.widest - self.error, 0)

    @property
    def optional(self) -> Array:
        return np.asarray(self.widest == np.inf)

    @property
    def nbytes(self) -> int:
        keys = sum(2 * each.ranking.keys.low.nbytes for each in self.ranks if each)
        return super().nbytes + 2 * self.expected.nbytes + keys

    def only(self, launch: int) -> Self:
        own = slice(launch, launch + 1)
        alone = super().only(launch)
        assert isinstance(alone, type(self))
        widest = alone.error if self.error is self.widest else self.widest[own]
        return replace(alone, ends=self.ends.map(lambda end: end[own]), widest=widest, ranks=self.ranks[own])

    @property
    def _mixes_infinities(self) -> bool:
        """Whether an infinite input meets other floats. A kernel that regroups them may then get NaN."""
        floats = [each for each in self.inputs.values() if not dtype_of(each.dtype).integer]
        return len(floats) > 1 and any(np.isinf(each).any() for each in floats)

    def passes(self, got: Array) -> Array:
        right = super().passes(got)
        for launch, ranks in enumerate(self.ranks):
            if ranks:
                right[launch] &= ranks.admits(got[launch, ...])
        if not right.all() and np.isnan(got).any() and self._mixes_infinities:
            right |= np.isinf(self.expected) & np.isnan(got)
        return right


def trial_of(
    check: Check,
    theme: str,
    params: Params,
    launches: Iterable[Launch],
    model: Model,
    with_typical: bool = False,
) -> Trial | None:
    """Bound these launches. A generated one is left out if the reference refuses it or is undecided on it."""
    kept = []
    for launch in launches:
        try:
            expected, bounds = expected_of(params, launch), intervals_of(params, launch, model)
        except (ArithmeticError, ValueError, UndecidedLaunch) as error:
            if isinstance(launch, OwnLaunch):
                raise InputError(
                    f"the launch {theme!r} of sample_inputs() can't be judged: {error}"
                ) from error
            if theme == ORDINARY and not isinstance(error, UndecidedLaunch):
                raise
            continue  # NumPy refuses some values, such as weights that add up to zero
        each_output = zip(params.named_outputs(), expected, bounds, strict=True)
        kept.append((launch, expected, [confirmed(*it, check not in PLAIN_CHECKS) for it in each_output]))
    if not kept:
        return None
    inputs = {name: np.stack([launch[name] for launch, _, _ in kept]) for name in params.inputs()}
    trials, usual = [], []
    if with_typical:  # narrower intervals decide whatever the wider ones did
        usual = [intervals_of(params, launch, replace(model, typical=True)) for launch, _, _ in kept]
    for place, (name, tensor) in enumerate(params.named_outputs().items()):
        dtype, result = DTYPES[tensor.dtype], np.array([each[1][place] for each in kept])
        result = np.asarray(result, np.int64 if dtype.integer and result.dtype.kind != "f" else np.float64)
        if dtype.integer and result.dtype.kind == "f" and (result % 1 > 0).any():
            raise InputError(f"reference() gave fractions for {name}, which is {dtype.name}; round them")
        bare = Trial(check, theme, inputs, result, np.zeros(()), dtype, output=name)
        trial = with_bounds(bare, [each[2][place] for each in kept], model.inexact)
        if usual and not dtype.integer:
            narrow = with_bounds(bare, [each[place] for each in usual], model.inexact).error
            trial = replace(trial, typical=narrow) if (narrow < trial.error / 2).any() else trial
        trials.append(trial)
    return replace(trials[0], siblings=tuple(trials[1:])) if trials[1:] else trials[0]


def with_bounds(trial: Trial, bounds: Sequence[Value], inexact: float) -> DerivedTrial:
    """Give a trial the limits of these intervals, one for each launch."""
    ends = Interval(*(np.array(each) for each in zip(*(it.ends for it in bounds), strict=True)))
    is_open = _is_open(ends, trial.dtype)
    ends = ends.map(lambda end: end.astype(trial.expected.dtype, copy=False))
    if inexact and not trial.dtype.integer:
        ends = ends.widened(inexact)
    farther = np.fmax(ends.high - trial.expected, trial.expected - ends.low).astype(np.float64, copy=False)
    if not highest(farther) < np.inf:
        farther = np.minimum(np.fmax(farther, 0), sys.float_info.max)
    error = replaced(farther, is_open, np.inf)
    ranks = tuple(each.ranks for each in bounds)
    own = {name: getattr(trial, name) for name in ("check", "theme", "inputs", "expected", "dtype", "output")}
    return DerivedTrial(**own, error=error, widest=error, ends=ends, ranks=ranks, inexact=inexact)


def _is_open(ends: Interval, dtype: DType) -> Array:
    """An integer that its output can't hold is left open too, since kernels wrap it or saturate."""
    least, most = whole_range(ends.low.dtype)
    is_open = (ends.low == least) & (ends.high == most)
    if dtype.integer:
        is_open |= ~((ends.low >= dtype.lowest) & (ends.high <= dtype.largest))
    return np.asarray(is_open)

"""Tests whether outputs that are within their bound are still further off than rounding would leave them.

A bound allows every rounding of a sum to go the same way, so it grows with the sum's length n. On random
inputs the roundings mostly cancel, and the error grows with the root of n.

`Trial.typical` must hold, for each output before its last rounding, the worst case of every error that may
have a bias, plus at least two standard deviations of the roundings that cancel. For a float32 sum of n terms
in any order, sqrt(n) * 2**-24 * sum(|terms|) is enough for the latter. These errors don't cancel:

- Those of a library's function, of a value that may be rounded to 16 bits, and what `inexact` allows.
- Those of equal terms, which round alike, and of terms with few digits, such as the squares of 16-bit
  numbers. Where such terms have one sign, the error grows with n.
- The loss of terms that are under one ULP of the sum.
- A tensor core's truncation, which takes up to one ULP from a matrix product's partial sum at every step.

Infinity leaves an output out of the test.
"""

import math
from dataclasses import replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.oracle.trial import Trial, ulp

_FALSE_ALARM = 1e-9
"""The highest acceptable probability that a right kernel fails one trial."""
_DEVIATIONS = 2
"""A typical error is at least this many standard deviations."""
_SHARE = 1 / 4
"""A group counts as off if at least this share of its outputs lies outside the narrow bound."""


class Spread:
    """Compares a trial's outputs with a narrow bound, which a right kernel exceeds in only a few groups.

    A group is a set of outputs that may share their roundings. It is a row if the trial says so, or else a
    launch. The errors of different groups are taken to be independent.

    The kernel fails if three quarters of the groups are off.
    """

    def __init__(self, trial: Trial) -> None:
        assert trial.typical is not None
        self._typical, self._wide = trial.typical, trial
        self._axes = trial.row_axes or tuple(range(1, trial.expected.ndim))

    def may_fail(self, got: Array) -> bool:
        """Tell quickly whether enough groups have any output beyond its typical error."""
        groups = (~replace(self._wide, error=self._typical).passes(got)).any(self._axes)
        return bool(groups.any() and np.count_nonzero(groups) >= self._needed)

    @cached_property
    def narrow(self) -> Trial:
        """The trial with a multiple of the typical error as its bound. Fewer groups get a larger multiple."""
        error = np.minimum(_multiple(self._groups, self._needed) * self._typical, self._wide.error)
        return replace(self._wide, error=error, typical=None)

    def failing(self, outside: Array) -> Array:
        """Take a mask of outputs outside the narrow bound, and clear it unless too many groups are off."""
        off = self._off(outside)
        return outside & off & (np.count_nonzero(off) >= self._needed)

    def in_words(self, outside: Array) -> str:
        off, name = np.count_nonzero(self._off(outside)), "rows" if self._wide.row_axes else "launches"
        where = f"in {off:,} of {self._groups:,} {name}" if self._groups > 1 else "by far"
        return (
            f"the bound here is that of roundings which mostly cancel, and it is exceeded {where}: "
            "the kernel has a bias, or loses digits"
        )

    def _off(self, outside: Array) -> Array:
        count = outside.sum(self._axes, keepdims=True)
        return np.asarray(self._counted & (count > 0) & (count >= _SHARE * self._narrow_chances))

    def _chances(self, error: Array) -> Array:
        """Count each group's outputs that would visibly exceed this error if all were off by twice as much.

        An error below one ULP shows only if it changes the output's rounding. So each output counts as min(1,
        error / ULP).
        """
        shown = np.minimum(error / self._ulps, 1)
        judged = np.isfinite(self._wide.expected) & (error < self._wide.error)
        return np.asarray(np.where(judged, shown, 0).sum(self._axes, keepdims=True))

    @cached_property
    def _ulps(self) -> Array:
        return ulp(self._wide.expected, self._wide.dtype)

    @cached_property
    def _narrow_chances(self) -> Array:
        return self._chances(self.narrow.error)

    @cached_property
    def _counted(self) -> Array:
        """A mask of the groups that could show an error of that size. It doesn't depend on the outputs."""
        return self._chances(self._typical) >= 1

    @cached_property
    def _groups(self) -> int:
        return max(1, int(np.count_nonzero(self._counted)))

    @property
    def _needed(self) -> int:
        return self._groups - self._groups // 4


def _multiple(groups: int, needed: int) -> float:
    """Return the least multiple k of the typical error at which a false alarm is rare enough.

    A sum of many independent roundings is about normally distributed. So an output exceeds k typical errors
    with a probability p of at most that of 2k standard deviations. By Markov's inequality, a group is then
    off with a probability of at most 4p, however its outputs depend on each other. The groups are
    independent, so m of N are off with a probability of at most C(N, m) (4p)**m.

    That gives k = 3.2 for one group, 1.9 for 4, 1.1 for 16, and 1 from 26 groups on.
    """
    log_of_ways = math.lgamma(groups + 1) - math.lgamma(needed + 1) - math.lgamma(groups - needed + 1)
    chance = _SHARE * math.exp((math.log(_FALSE_ALARM) - log_of_ways) / needed)
    return max(1.0, -NormalDist().inv_cdf(chance / 2) / _DEVIATIONS)

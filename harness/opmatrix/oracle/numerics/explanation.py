"""Looks for the numerics under which a failed case would pass."""

from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy as np

from opmatrix.api.arrays import Array
from opmatrix.api.params import Params
from opmatrix.base.checks import PLAIN_CHECKS
from opmatrix.base.numerics import ROUNDING, STATED_ERRORS, Numerics
from opmatrix.base.symptom import rounded_up
from opmatrix.oracle.derived.trial import DerivedTrial
from opmatrix.oracle.describe import largest_reference
from opmatrix.oracle.numerics.permits import needed, permits
from opmatrix.oracle.numerics.scope import Inapplicable, in_effect
from opmatrix.oracle.trial import Trial, ulp

_SPECIAL = Numerics(subnormals="flush", nan_in_max="drop")
_ROUNDING = Numerics(products="tf32", int8_pairs="saturate", intermediates="dtype", accumulator="dtype")
_MOST_ABSOLUTE = {4: 2.0**-16, 2: 2.0**-11, 1: 0.0}
"""The largest absolute error that is offered as an explanation, by the size of the output's dtype."""
_MOST_BY_ROUNDING = 2.0**-4
"""Under a derived bound, rounding is suggested only for errors below this share of the largest output."""
_NO_ROUNDING = ""


class Explainer:
    """Collects, for each finding, the further choices that would allow all its wrong elements.

    Each rounding choice is tried on its own. Its bound may be loose, so the caller must confirm it on the
    trials that it leaves untouched.
    """

    def __init__(self, params: Params, declared: Numerics) -> None:
        self._params, self._declared = params, declared
        open_choices = in_effect(_ROUNDING, params).without(*declared.choices).choices
        self._options = [*(key for key in ROUNDING if key in open_choices), _NO_ROUNDING]
        self._found: dict[str, dict[Hashable, Numerics | None]] = {each: {} for each in self._options}

    @np.errstate(all="ignore")
    def add(self, finding: Hashable, trial: Trial, got: Array, wrong: Array, unwritten: bool) -> None:
        plain = None if unwritten or not self._options else self._without_rounding(trial, got, wrong)
        may_be_rounding = not (unwritten or _is_gross(trial, got, wrong))
        for option in list(self._options):
            found = self._with_rounding(option, trial, got, wrong) if option and may_be_rounding else None
            found, earlier = found or plain, self._found[option].get(finding, Numerics())
            self._found[option][finding] = None if found is None or earlier is None else found | earlier
            # A kernel that is wrong on ordinary inputs can look like one that flushes, on special ones.
            if found is None and trial.check in PLAIN_CHECKS:
                self._options.remove(option)

    def candidates(self) -> Iterator[tuple[Numerics, dict[Hashable, Numerics]]]:
        """Yield a choice to confirm, which may be empty, with each explained finding's numerics under it."""

        def shortcomings(option: str) -> tuple[int, bool]:
            found = list(self._found[option].values())
            needs_more = any(each.only(STATED_ERRORS) for each in found if each)
            return found.count(None), bool(option) and needs_more

        for option in sorted(self._options, key=shortcomings):
            explained = {finding: each for finding, each in self._found[option].items() if each}
            if not option or any(option in each.choices for each in explained.values()):
                yield _ROUNDING.only([option]), explained

    def _with_rounding(self, option: str, trial: Trial, got: Array, wrong: Array) -> Numerics | None:
        with suppress(Inapplicable):
            rounding = _ROUNDING.only([option])
            # Once a case needs this choice anyway, it is the simpler account of a lost subnormal too.
            taken = any(each and option in each.choices for each in self._found[option].values())
            if taken and permits(self._declared | rounding, self._params, trial, got)[wrong].all():
                return rounding
            numerics = self._declared | _SPECIAL | rounding
            if permits(numerics, self._params, trial, got)[wrong].all():
                return needed(numerics, self._params, trial, got, wrong).without(*self._declared.choices)
        return None

    def _without_rounding(self, trial: Trial, got: Array, wrong: Array) -> Numerics | None:
        with suppress(Inapplicable):
            numerics = self._declared | _SPECIAL
            rest = wrong & ~permits(numerics, self._params, trial, got)
            for stated in _small_errors(trial, got, rest) if rest.any() else [Numerics()]:
                if permits(numerics | stated, self._params, trial, got)[wrong].all():
                    least = needed(numerics | stated, self._params, trial, got, wrong)
                    return least.without(*self._declared.choices) | least.only(stated.choices)
        return None


def _is_gross(trial: Trial, got: Array, wrong: Array) -> bool:
    """Whether the errors in a trial with a derived bound are too large to blame on rounding.

    Such a bound may allow anything once its steps are rounded, and there are no strict trials that could
    confirm the explanation.
    """
    if not isinstance(trial, DerivedTrial):
        return False
    distance = np.abs(got[wrong].astype(np.float64) - trial.expected[wrong])
    return not (distance <= _MOST_BY_ROUNDING * largest_reference(trial)).all()


def _small_errors(trial: Trial, got: Array, wrong: Array) -> Iterator[Numerics]:
    """Yield the stated errors that might cover these outputs, if they keep at least half of their digits."""
    dtype, expected = trial.dtype, trial.expected[wrong]
    distance = np.abs(got[wrong] - expected)
    if dtype.integer or not (np.isfinite(distance).all() and distance.any()):
        return
    if (ulps := (distance / ulp(expected, dtype)).max()) <= 2 ** (dtype.precision // 2):
        yield from (Numerics(ulps=rounded_up(max(each, 1))) for each in (ulps - 0.5, ulps + 0.5))
    elif distance.max() <= _MOST_ABSOLUTE[dtype.itemsize] * max(
        min(1, 2**8 * largest_reference(trial)), 2**-6
    ):
        # Where all the results are tiny, only an error of about one rounding of 1 counts as small.
        yield Numerics(absolute=rounded_up(distance.max()))

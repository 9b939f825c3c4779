"""Makes the trials of an operator that states no arithmetic, and refuses one whose checks can't fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from opmatrix.api.dtypes import DTYPES
from opmatrix.base.checks import Check
from opmatrix.base.errors import InputError
from opmatrix.base.symptom import ORDINARY
from opmatrix.oracle.derived.inputs import SPIKED, Inputs, Themes, has_long_sums
from opmatrix.oracle.derived.intervals.model import Model
from opmatrix.oracle.derived.power import SWAPPED, Constancy, Power
from opmatrix.oracle.derived.reference import Launch, intervals_of
from opmatrix.oracle.derived.specials import special_themes
from opmatrix.oracle.derived.trial import stacked, trial_of
from opmatrix.oracle.elementwise import every_value
from opmatrix.oracle.maker import TrialMaker
from opmatrix.oracle.trial import Draft, Trial


def trials(make: TrialMaker) -> Iterator[Trial]:
    if make.check is Check.RANDOM:
        return RandomTrials(make).trials()
    if make.check is Check.EXACT:
        return _of_empty(make)
    return _bounded(make, _drawn(make))


def drafts(make: TrialMaker) -> Iterator[Draft]:
    """Yield the trials without running the reference. They are right only if `trials` gave them as drawn."""
    for theme, launches in _in_parts(make, _drawn(make)):
        solve = cast(Callable[[], Trial], partial(_trial, make, theme, launches))
        yield make.draft(theme, stacked(make.params, launches), solve)


def _drawn(make: TrialMaker) -> Themes:
    if make.check is Check.RANDOM:
        return Inputs(make).random()
    return special_themes(make) if make.check is Check.SPECIAL else _exhaustive(make)


class RandomTrials:
    """Makes the usual trials, and then one more for each perturbation that those don't show."""

    def __init__(self, make: TrialMaker) -> None:
        self._make, self._inputs = make, Inputs(make)
        self.power = Power(make.params, self._inputs.domains, self._inputs.is_large)

    def trials(self) -> Iterator[Trial]:
        outputs = {name: Constancy() for name in self._make.params.named_outputs()}
        for trial in self._chosen():
            for each in trial.of_each_output:
                outputs[each.output].observe(each)
            yield trial
        # An extent of 1 can make a result constant, as in a softmax of one element.
        degenerate = any(1 in each.shape or not each.shape for each in self._make.tensors.values())
        for name, constancy in outputs.items():
            if constancy.passes and not (degenerate and constancy.is_right):
                raise InputError(
                    f"its checks would pass a constant {name}, so they can't tell a right kernel from a "
                    "wrong one. Either the reference ignores these inputs, or its steps lose all their "
                    "digits. Mend it, or give the inputs a domain, or add sample_inputs() on which it varies."
                )

    def _chosen(self) -> Iterator[Trial]:
        power, has_trials = self.power, False
        for trial in _bounded(self._make, self._inputs.random()):
            power.observe(trial)
            has_trials = True
            yield trial
        if not has_trials:  # every launch was undecided, and this raises with the place
            intervals_of(self._make.params, self._inputs.ordinary(), Model())
        for wanted in (each for each in list(power.unseen) if each.kind != SWAPPED):
            for launch in self._inputs.aimed_at(power.domains[wanted.input], wanted.part):
                if wanted not in power.unseen:
                    break
                if power.changes(wanted, launch):
                    self._make.as_drawn = False
                    yield from filter(power.observe, _bounded(self._make, iter([(SPIKED, [launch])])))


def _bounded(make: TrialMaker, themes: Themes) -> Iterator[Trial]:
    for theme, launches in _in_parts(make, themes):
        trial = _trial(make, theme, launches)
        make.as_drawn &= trial is not None and trial.launches == len(launches)
        if trial:
            yield trial


def _in_parts(make: TrialMaker, themes: Themes) -> Themes:
    for theme, launches in themes:
        for start in range(0, len(launches), step := make.launches_at_once):
            yield theme, launches[start : start + step]


def _trial(make: TrialMaker, theme: str, launches: Sequence[Launch]) -> Trial | None:
    with_typical = theme == ORDINARY and has_long_sums(make)
    return trial_of(make.check, theme, make.params, launches, Model(inexact=make.inexact), with_typical)


def _exhaustive(make: TrialMaker) -> Themes:
    for theme, inputs in every_value(make):
        ((name, values),) = inputs.items()
        yield theme, [{name: each} for each in values]


def _of_empty(make: TrialMaker) -> Iterator[Trial]:
    """Yield the trial of a workload with an empty tensor. If all outputs are empty, skip the reference."""
    launch: Launch = {
        it.name: it.ordinary() if all(it.shape) else it.given(np.zeros(it.shape), "")
        for it in Inputs(make).domains
    }
    if any(each.size for each in make.params.named_outputs().values()):
        yield from _bounded(make, iter([("", [launch])]))
        return
    inputs, exact = {name: each[None] for name, each in launch.items()}, np.zeros(())
    first, *others = (
        Trial(make.check, "", inputs, np.zeros((1, *it.shape)), exact, DTYPES[it.dtype], output=name)
        for name, it in make.params.named_outputs().items()
    )
    yield replace(first, siblings=tuple(others))

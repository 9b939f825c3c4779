"""Compares a kernel's outputs, inputs and fences with what they should hold after a launch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from opmatrix.api.arrays import Array, Fence, bits
from opmatrix.api.packing import encoded
from opmatrix.api.params import Params
from opmatrix.api.signature import Tensor
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.base.numerics import Numerics
from opmatrix.base.symptom import FLUSHED, NOT_INFINITE, NOT_NAN, WRONG
from opmatrix.oracle.allowance import allowed
from opmatrix.oracle.describe import argmax, counted, finding_of, number, places
from opmatrix.oracle.numerics.explanation import Explainer
from opmatrix.oracle.numerics.permits import needed, permits
from opmatrix.oracle.numerics.scope import Inapplicable, in_effect
from opmatrix.oracle.passed import PassedOutputs
from opmatrix.oracle.projection import picture_of
from opmatrix.oracle.spread import Spread
from opmatrix.oracle.trial import Trial


class _Described(NamedTuple):
    elements: Array
    finding: Finding
    launch: int


class OutputJudge:
    """Judges one case's outputs, under its numerics and against its known failures."""

    def __init__(
        self,
        params: Params,
        numerics: Numerics,
        known: Sequence[KnownFailure] = (),
        passed: PassedOutputs | None = None,
    ) -> None:
        self._params, self.known, self._passed = params, known, passed
        self.numerics = numerics and in_effect(numerics, params)
        self.used = Numerics()
        """The choices without which some output would have been wrong."""
        self.explainer: Explainer | None = None
        """Looks for numerics that explain the failure. It is made at the first finding that isn't excused."""

    @np.errstate(all="ignore")
    def judge(self, trial: Trial, outputs: Array, unwritten: Array | None = None) -> dict[Finding, int]:
        """Compare the outputs of all the trial's launches. Each finding comes with its worst launch.

        The wrong elements that a known failure's `within` allows form findings of their own, so that no
        other element can hide behind them. `unwritten` marks the elements that the kernel left alone: they
        are wrong whatever the reference is.
        """
        passed = self._passed if unwritten is None or not unwritten.any() else None
        if passed and (mark := passed.mark(trial, outputs)) in passed:
            return {}
        got = trial.comparable(outputs)
        unwritten = np.zeros(got.shape, bool) if unwritten is None else unwritten & ~trial.optional
        wrong = ~trial.passes(got) | unwritten
        findings = self._findings(trial, outputs, got, wrong.copy(), unwritten) if wrong.any() else {}
        if passed and mark and trial.typical is None and not wrong.any():
            passed.add(mark)
        if trial.typical is not None and (spread := Spread(trial)).may_fail(got):
            wrong = spread.failing(~spread.narrow.passes(got) & ~wrong)
            findings |= self._findings(spread.narrow, outputs, got, wrong, unwritten & wrong, spread)
        return findings

    def _findings(
        self,
        trial: Trial,
        outputs: Array,
        got: Array,
        wrong: Array,
        unwritten: Array,
        spread: Spread | None = None,
    ) -> dict[Finding, int]:
        """Describe the wrong elements that numerics don't allow. With `spread`, a few wrong groups pass."""
        tensors, findings, notes = self._params.named_outputs(), {}, list[str]()
        known = [each for each in self.known if each.check is trial.check]
        unlimited = [each for each in known if not each.within]

        def described(elements: Array) -> Iterator[_Described]:
            for fault, mask in _by_fault(trial, got, elements).items():
                finding, launch = finding_of(trial, outputs, mask, mask & unwritten, tensors, fault)
                if spread:
                    finding = replace(finding, details=(*finding.details, spread.in_words(mask)))
                yield _Described(mask, finding, launch)

        # An entry with no limits comes first, so that numerics which a backend gains don't make it stale.
        for each in described(wrong.copy()) if unlimited else ():
            if any(entry.matches(each.finding) for entry in unlimited):
                findings[each.finding] = each.launch
                wrong &= ~each.elements
        if self.numerics and wrong.any():
            wrong &= ~self._permitted(trial, got, wrong & ~unwritten, notes)
        wrong = spread.failing(wrong) if spread else wrong
        unexcused = wrong.copy()
        for entry in (each for each in known if each.within and wrong.any()):
            own = allowed(entry, self.numerics, self._params, trial, got, wrong, unwritten, notes)
            for elements, finding, launch in described(own):
                if entry.matches(finding):
                    theme = f"{finding.theme} as {entry.where} expects"
                    findings[replace(finding, theme=theme, excuse=entry)] = launch
                    unexcused &= ~elements
        for elements, finding, launch in described(spread.failing(unexcused) if spread else unexcused):
            findings[replace(finding, details=(*finding.details, *dict.fromkeys(notes)))] = launch
            self.explainer = self.explainer or Explainer(self._params, self.numerics)
            self.explainer.add(finding.key, trial, got, elements, bool((elements & unwritten).any()))
        return findings

    @np.errstate(all="ignore")
    def confirms(self, numerics: Numerics, trial: Trial, outputs: Array) -> bool:
        """Whether all these outputs would be right if the case had these numerics as well."""
        return bool(permits(self.numerics | numerics, self._params, trial, trial.comparable(outputs)).all())

    def _is_enough(self, trial: Trial, got: Array, outputs: Array) -> bool:
        """Whether the choices that earlier trials have needed allow these outputs too."""
        return bool(self.used and permits(self.used, self._params, trial, got)[outputs].all())

    def _permitted(self, trial: Trial, got: Array, wrong: Array, notes: list[str]) -> Array:
        numerics = self.numerics
        try:
            right = wrong & permits(numerics, self._params, trial, got)
        except Inapplicable as error:
            notes.append(f"rounding to the dtype can't be allowed for, because {error}")
            numerics = numerics.without("intermediates", "accumulator")
            right = wrong & permits(numerics, self._params, trial, got)
        if right.any() and self.used != numerics and not self._is_enough(trial, got, right):
            self.used |= needed(numerics, self._params, trial, got, right)
        return right


def _by_fault(trial: Trial, got: Array, wrong: Array) -> dict[str, Array]:
    """Split wrong elements by their reference, so that a `match` can name a lost NaN and nothing else."""
    low, _ = trial.limits
    finite = wrong & np.isfinite(trial.expected)
    flushed = (got[finite] == 0) & (low[finite] != 0) & (np.abs(low[finite]) < 2.0**trial.dtype.min_exponent)
    faults = {
        FLUSHED if flushed.all() and not trial.dtype.integer else WRONG: finite,
        NOT_INFINITE: wrong & np.isinf(trial.expected),
        NOT_NAN: wrong & np.isnan(trial.expected),
    }
    return {fault: mask for fault, mask in faults.items() if mask.any()}


def judge_inputs(
    before: Mapping[str, Array], after: Mapping[str, Array], tensors: Mapping[str, Tensor]
) -> list[Finding]:
    """Compare the inputs' values with the arrays that the kernel got. Packed ones are compared as bytes."""
    findings = []
    for name, values in before.items():
        given, axes = encoded(values, tensors[name]), tensors[name].stored.axes
        changed = bits(after[name]) != bits(given)
        if changed.any():
            first = argmax(changed)
            was, now = number(given[first]), number(after[name][first])
            details = (
                f"where: {places(changed, axes)}",
                f"first: {list(first)} was {was} and is {now}",
            )
            summary = f"the kernel wrote to {name}: {counted(changed)} changed"
            picture = picture_of(name, changed, axes)
            findings.append(Finding(Check.INPUTS, summary, details, name, picture))
    return findings


def judge_fences(fences: Sequence[Fence]) -> list[Finding]:
    return [
        Finding(Check.BOUNDS, f"the kernel wrote {count:,} bytes {fence.place}", theme=fence.place)
        for fence in fences
        if (count := np.count_nonzero(fence.memory != fence.filling))
    ]

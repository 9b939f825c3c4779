"""Launches one set of a case's ordinary inputs again under each condition, and judges what comes out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from opmatrix.api.arrays import Array, bits, fill_bits, holds
from opmatrix.api.buffers import Buffers, Region
from opmatrix.api.packing import encoded
from opmatrix.api.params import Params
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.base.conditions import LaunchCondition
from opmatrix.base.numerics import Numerics
from opmatrix.base.symptom import DIFFERENT, ORDINARY, Symptom
from opmatrix.oracle.conversion import converted
from opmatrix.oracle.describe import finding_of
from opmatrix.oracle.judge import OutputJudge, judge_inputs
from opmatrix.oracle.trial import Launches, Trial
from opmatrix.running.launches import Outputs, read_outputs, second_poisons

_DIFFERING = Numerics(repeats="differ")


class Relaunches:
    """Keeps a trial's first launch and its outputs, to compare with the launches under each condition."""

    def __init__(
        self, params: Params, judge: OutputJudge, trial: Launches, outputs: Outputs, was_right: bool
    ) -> None:
        self._params, self._judge, self.was_right = params, judge, was_right
        self._first = [each[:1].copy() for each in outputs]
        self.trial = trial
        self.wrong_anyway = False
        """Whether the kernel fails on these inputs even without a condition, so that none is to blame."""

    @cached_property
    def _trials(self) -> list[Trial]:
        """The first launch's trial for each output. It needs the reference, so it is made only on demand."""
        return [replace(each.only(0), theme="") for each in self.trial.solved.of_each_output]

    def fill(self, buffers: Buffers) -> None:
        for region in buffers.regions:
            for part in _around(region):
                part.fill(region.filling)
        for output, poison in zip(buffers.outputs.values(), second_poisons(buffers), strict=True):
            fill_bits(output, poison)  # the first poison may be copied from a gap in an input
        for region in buffers.input_regions:
            region.tensor[...] = encoded(self.trial.inputs[region.name][0, ...], region.stated)

    def judge(self, condition: LaunchCondition, buffers: Buffers) -> tuple[list[Finding], Outputs]:
        """Return the findings of the launch that has ended, and its outputs. It overwrites any views."""
        outputs = read_outputs(buffers)
        findings = []
        for place, (first, output) in enumerate(zip(self._first, outputs, strict=True)):
            if not (self.was_right and np.array_equal(bits(output[None]), bits(first))):
                findings += self._of_values(condition, self._trials[place], first, output[None])
        findings += [each.on(ORDINARY) for each in self._of_memory(buffers)]
        return [each.under(str(condition)) for each in findings], outputs

    def _of_memory(self, buffers: Buffers) -> Iterator[Finding]:
        kept = {name: each for name, each in buffers.inputs.items() if each is not buffers.output}
        given = {name: self.trial.inputs[name][0, ...] for name in kept}
        yield from judge_inputs(given, kept, self._params.inputs())
        for region in {each.offset: each for each in buffers.regions}.values():
            if not region.tensor.flags.c_contiguous:
                fill_bits(region.tensor, region.filling)
            if count := sum(np.count_nonzero(part != region.filling) for part in _around(region)):
                place = f"outside the elements of {region.name}"
                yield Finding(Check.BOUNDS, f"the kernel wrote {count:,} bytes {place}", theme=place)

    def _of_values(
        self, condition: LaunchCondition, trial: Trial, first: Array, outputs: Array
    ) -> list[Finding]:
        differs = (bits(outputs) != bits(first)) & ~trial.optional
        repeating = condition.check is Check.REPEAT
        if self.was_right and not differs.any():
            return []
        findings = self._wrong_values(condition.check, trial, first, outputs)
        if repeating and not self.was_right:
            self.wrong_anyway |= bool(findings)
            return []
        return findings if findings or not repeating else self._of_difference(trial, first, outputs, differs)

    def _wrong_values(self, check: Check, trial: Trial, first: Array, outputs: Array) -> list[Finding]:
        """Judge a launch's outputs under the condition `check`.

        A known failure of the trial's original check also applies, since it is the same fault under any
        condition.
        """
        own, poison = trial.check, trial.dtype.second_poison
        borrowed = {replace(each, check=check): each for each in self._judge.known if each.check is own}
        judge = OutputJudge(self._params, self._judge.numerics, [*self._judge.known, *borrowed])
        right = trial.passes(trial.comparable(outputs))
        unwritten = holds(outputs, poison) & ~holds(first, poison) & ~right
        findings = list(judge.judge(replace(trial, check=check), outputs, unwritten))
        self._judge.used |= judge.used
        for index, finding in enumerate(findings):
            if entry := next((it for stand_in, it in borrowed.items() if stand_in.excuses(finding)), None):
                findings[index] = replace(finding, check=own, excuse=finding.excuse and entry)
        return findings

    @np.errstate(all="ignore")
    def _of_difference(self, trial: Trial, first: Array, outputs: Array, differs: Array) -> list[Finding]:
        """Describe a second output that is right, but isn't the first one bit for bit."""
        wide = np.dtype(np.int64 if trial.dtype.integer else np.float64)
        first, second = converted(first, wide), converted(outputs, wide)
        if not (differs := differs & ~(np.isnan(first) & np.isnan(second))).any():
            return []
        if self._judge.numerics.repeats:
            self._judge.used |= _DIFFERING
            return []
        again = Trial(
            Check.REPEAT,
            "",
            trial.inputs,
            first,
            np.zeros(()),
            trial.dtype,
            trial.elementwise,
            output=trial.output,
        )
        finding, _ = finding_of(
            again, outputs, differs, np.zeros_like(differs), self._params.named_outputs(), DIFFERENT
        )
        assert isinstance(finding.symptom, Symptom)
        details = (*finding.details, "both results are within the bound; 'expected' is the first one")
        symptom = replace(finding.symptom, explained_by=_DIFFERING.choices)
        finding = replace(finding, details=details, symptom=symptom)
        return [replace(finding, excuse=_allowing_differences(self._judge.known, finding))]


def _around(region: Region) -> list[Array]:
    """Return the bytes before and after a dense tensor, or all of a region whose tensor has gaps."""
    if not region.tensor.flags.c_contiguous:
        return [region.memory]
    return [region.memory[: region.front], region.memory[region.front + region.tensor.nbytes :]]


def _allowing_differences(known: Sequence[KnownFailure], finding: Finding) -> KnownFailure | None:
    return next((it for it in known if it.matches(finding) and any(by.repeats for by in it.within)), None)

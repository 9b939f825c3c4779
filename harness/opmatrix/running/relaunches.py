"""Launches one set of a case's ordinary inputs again under each condition, and judges what comes out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from opmatrix.api.arrays import SECOND_POISON, Array, bits, fill_bits, holds
from opmatrix.api.buffers import Buffers
from opmatrix.api.params import Params
from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.base.conditions import LaunchCondition
from opmatrix.base.numerics import Numerics
from opmatrix.base.symptom import DIFFERENT, Symptom
from opmatrix.oracle.conversion import converted
from opmatrix.oracle.describe import finding_of
from opmatrix.oracle.judge import OutputJudge, judge_inputs
from opmatrix.oracle.trial import Trial

_DIFFERING = Numerics(repeats="differ")


class Relaunches:
    """Holds the first launch of a trial and its output, which most conditions must simply give again."""

    def __init__(
        self, params: Params, judge: OutputJudge, trial: Trial, outputs: Array, was_right: bool
    ) -> None:
        self._params, self._judge, self.was_right = params, judge, was_right
        self._first = outputs[:1].copy()
        self.trial = replace(trial.only(0), theme="")
        self.wrong_anyway = False
        """Whether the kernel gets these inputs wrong under no condition, so that none can be blamed."""

    def fill(self, buffers: Buffers) -> None:
        for region in buffers.regions:
            region.memory.fill(region.filling)
        fill_bits(buffers.output, SECOND_POISON)  # the first poison may be copied from a gap in an input
        for name, values in self.trial.inputs.items():
            buffers.inputs[name][...] = values[0]

    def judge(self, condition: LaunchCondition, buffers: Buffers) -> tuple[list[Finding], Array]:
        """Return the findings of the launch that has ended, and its output. This overwrites the tensors."""
        outputs = buffers.output[None].copy()
        findings = self._of_values(condition, outputs)
        findings += [each.on(self.trial.input_kind) for each in self._of_memory(buffers)]
        return [each.under(str(condition)) for each in findings], outputs[0, ...]

    def _of_memory(self, buffers: Buffers) -> Iterator[Finding]:
        kept = {name: each for name, each in buffers.inputs.items() if each is not buffers.output}
        given = {name: self.trial.inputs[name][0, ...] for name in kept}
        yield from judge_inputs(given, kept, self._params.inputs())
        for region in {each.offset: each for each in buffers.regions}.values():
            fill_bits(region.tensor, region.filling)
            if count := np.count_nonzero(region.memory != region.filling):
                place = f"outside the elements of {region.name}"
                yield Finding(Check.BOUNDS, f"the kernel wrote {count:,} bytes {place}", theme=place)

    def _of_values(self, condition: LaunchCondition, outputs: Array) -> list[Finding]:
        differs, repeating = bits(outputs) != bits(self._first), condition.check is Check.REPEAT
        if self.was_right and not differs.any():
            return []
        findings = self._wrong_values(condition.check, outputs)
        if repeating and not self.was_right:
            self.wrong_anyway = bool(findings)
            return []
        return findings if findings or not repeating else self._of_difference(outputs, differs)

    def _wrong_values(self, check: Check, outputs: Array) -> list[Finding]:
        """A known failure of the trial's own check is the same fault under any condition."""
        own = self.trial.check
        borrowed = {replace(each, check=check): each for each in self._judge.known if each.check is own}
        judge = OutputJudge(self._params, self._judge.numerics, [*self._judge.known, *borrowed])
        right = self.trial.passes(converted(outputs, self.trial.limits[0].dtype))
        unwritten = holds(outputs, SECOND_POISON) & ~holds(self._first, SECOND_POISON) & ~right
        findings = list(judge.judge(replace(self.trial, check=check), outputs, unwritten))
        self._judge.used |= judge.used
        for index, finding in enumerate(findings):
            if entry := next((it for stand_in, it in borrowed.items() if stand_in.excuses(finding)), None):
                findings[index] = replace(finding, check=own, excuse=finding.excuse and entry)
        return findings

    @np.errstate(all="ignore")
    def _of_difference(self, outputs: Array, differs: Array) -> list[Finding]:
        """Describe a second output that is right, but isn't the first one bit for bit."""
        first, second = (converted(each, np.dtype(np.float64)) for each in (self._first, outputs))
        if not (differs := differs & ~(np.isnan(first) & np.isnan(second))).any():
            return []
        if self._judge.numerics.repeats:
            self._judge.used |= _DIFFERING
            return []
        trial = replace(self.trial, check=Check.REPEAT, expected=first, error=np.zeros(()))
        axes = self._params.output().axes
        finding, _ = finding_of(trial, outputs, differs, np.zeros_like(differs), axes, DIFFERENT)
        assert isinstance(finding.symptom, Symptom)
        details = (*finding.details, "both results are within the bound; 'expected' is the first one")
        symptom = replace(finding.symptom, explained_by=_DIFFERING.choices)
        finding = replace(finding, details=details, symptom=symptom)
        return [replace(finding, excuse=_allowing_differences(self._judge.known, finding))]


def _allowing_differences(known: Sequence[KnownFailure], finding: Finding) -> KnownFailure | None:
    return next((it for it in known if it.matches(finding) and any(by.repeats for by in it.within)), None)

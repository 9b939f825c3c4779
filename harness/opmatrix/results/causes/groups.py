"""Makes one group of failures for each likely cause."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opmatrix.base.checks import OUTPUT_CHECKS, VALUE_CHECKS
from opmatrix.base.numerics import Numerics, combined
from opmatrix.base.outcome import Outcome
from opmatrix.base.symptom import Symptom
from opmatrix.results.causes.kinds import SIZE_GAP, SLIGHT, Failure, FaultKind, by_kind, error_size
from opmatrix.results.causes.separators import Separator, separator, split
from opmatrix.results.records import CaseResult


@dataclass(frozen=True)
class FailureGroup:
    kind: FaultKind
    failures: Sequence[Failure]
    """The smallest case comes first."""
    separators: dict[str, Separator]
    """For each operator of the group, what sets its failing cases apart."""

    @property
    def cases(self) -> list[CaseResult]:
        return [each.case for each in self.failures]

    @property
    def smallest(self) -> CaseResult:
        return self.failures[0].case

    @functools.cached_property
    def symptoms(self) -> list[Symptom]:
        return [it for each in self.failures for it in each.symptoms]

    @property
    def targets(self) -> list[str]:
        return sorted({each.target for each in self.cases})

    @functools.cached_property
    def explanation(self) -> Numerics:
        """Return the numerics that would allow every finding of the group. They are empty if none would."""
        return explanation_of(self.symptoms)


def explanation_of(symptoms: Sequence[Symptom]) -> Numerics:
    if not all(each.explained_by for each in symptoms):
        return Numerics()
    whole = combined(*(Numerics(**each.explained_by) for each in symptoms))  # type: ignore[arg-type]
    return whole.without("intermediates") if whole.accumulator else whole


def group_failures(cases: Iterable[CaseResult]) -> list[FailureGroup]:
    """Group the failed ones among these cases. The largest group comes first."""
    by_kernel: dict[tuple[str, ...], list[CaseResult]] = defaultdict(list)
    for case in cases:
        if case.outcome in {Outcome.PASSED, Outcome.KNOWN_FAILURE, Outcome.FAILED}:
            by_kernel[tuple(re.findall(r"^\S+|-kernel=\S+", case.resolved))].append(case)
    groups = [group for own in by_kernel.values() for group in _groups(own)]
    return sorted(groups, key=lambda each: (-len(each.failures), each.smallest.id))


def _groups(cases: Sequence[CaseResult]) -> Iterator[FailureGroup]:
    kinds = list(by_kind([each for each in cases if each.outcome is Outcome.FAILED]))
    # A case that is wrong on ordinary inputs can't show whether it has another fault too.
    masking = {id(it.case) for kind, own in kinds if kind is FaultKind.ORDINARY for it in own}
    for kind, failures in kinds:
        failures.sort(key=lambda each: (each.case.size, len(each.case.id), each.case.id))
        checks = {it.check for each in failures for it in each.symptoms}
        failed = {id(each.case) for each in failures} | (masking if checks & VALUE_CHECKS else set())
        others = [
            each
            for each in cases
            if id(each) not in failed
            and each.checks
            and (checks - OUTPUT_CHECKS or checks & set(each.checks))
        ]
        parts = _divided(failures, others) if kind is FaultKind.ORDINARY else [(failures, others)]
        for part, passing in parts:
            separators = {
                op: separator(
                    [it.case for it in part if it.case.op == op], [it for it in passing if it.op == op]
                )
                for op in sorted({each.case.op for each in part})
            }
            yield FailureGroup(kind, part, separators)


def _divided(
    failures: list[Failure], others: list[CaseResult]
) -> list[tuple[list[Failure], list[CaseResult]]]:
    """Tell apart two bugs of one operator, by their triggers or by the sizes of their errors."""
    cases, passing = [each.case for each in failures], [it for it in others if it.op == failures[0].case.op]
    whole = separator(cases, passing)
    if passing and whole.exact and len(whole.conditions) == 1:
        return [(failures, passing)]
    sizes = sorted(map(_size, failures))
    if gaps := [high for low, high in itertools.pairwise(sizes) if high >= SIZE_GAP * low]:
        gross, slight = ([it for it in failures if (_size(it) >= gaps[-1]) == side] for side in (True, False))
        beside = [*passing, *(each.case for each in slight)]
        apart = separator([each.case for each in gross], beside)
        if min(len(gross), len(slight)) > 1 and apart.exact and len(apart.conditions) == 1:
            return [(gross, beside), (slight, passing)]
    if not passing or (whole.exact and len(whole.conditions) == 2):
        return [(failures, passing)]
    return [([failures[index] for index in part], passing) for part in split(cases, passing)]


def _size(failure: Failure) -> float:
    return max(SLIGHT, error_size(failure.symptoms))

"""Decides a case's outcome from what its worker found and the failures that its matrix expects."""

import datetime
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from opmatrix.base.checks import OUTPUT_CHECKS, VALUE_CHECKS, Check, Finding, Happens, KnownFailure
from opmatrix.base.outcome import Outcome
from opmatrix.running.execution import Execution

_ON_EVERY_CASE = set(Check) - OUTPUT_CHECKS


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    findings: tuple[Finding, ...]
    """The failed checks that no known failure excuses."""
    excuses: tuple[KnownFailure, ...]
    """The known failures that happened."""
    stale: tuple[KnownFailure, ...]
    """The known failures that should have happened, and didn't."""
    absent: tuple[KnownFailure, ...] = ()
    """The known failures that didn't happen, and need not happen in every case."""


def decide(
    execution: Execution,
    known: Sequence[KnownFailure],
    today: datetime.date,
    applicable: Collection[Check] = VALUE_CHECKS,
) -> Verdict:
    """Judge a case. `applicable` has the checks of values that its workload could get in some run."""
    findings = execution.findings
    unexcused = tuple(finding for finding in findings if not any(each.excuses(finding) for each in known))
    excuses = tuple(each for each in known if any(each.excuses(finding) for finding in findings))
    passed = _ON_EVERY_CASE - {each.check for each in findings} if execution.complete else set()
    # Entries of one check describe different faults, so each of them must happen, on any one of its checks.
    settled = passed | (set(execution.judged) - {each.check for each in unexcused})
    possible = [each for each in known if each.check in applicable or each.check not in VALUE_CHECKS]
    still_open = {each.entry for each in possible if each in excuses or each.check not in settled}
    missing = [each for each in possible if each.entry not in still_open]
    absent = tuple(each for each in missing if each.happens is not Happens.ALWAYS)
    stale = tuple(
        each
        for each in missing
        if each not in absent and not (each.flaky_until and today <= each.flaky_until)
    )
    if unexcused or stale:
        return Verdict(Outcome.FAILED, unexcused, excuses, stale, absent)
    if excuses:
        return Verdict(Outcome.KNOWN_FAILURE, (), excuses, (), absent)
    if execution.declined:
        return Verdict(Outcome.UNSUPPORTED, (), (), ())
    return Verdict(Outcome.PASSED if execution.complete else Outcome.COMPILED, (), (), (), absent)

"""Decides a case's outcome from what its worker found and the failures that its matrix expects."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from opmatrix.base.checks import Check, Finding, KnownFailure
from opmatrix.base.outcome import Outcome
from opmatrix.running.execution import Execution

_ON_EVERY_CASE = {Check.SIGNATURE, Check.INPUTS, Check.BOUNDS, Check.ERROR, Check.CRASH, Check.TIMEOUT}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    findings: tuple[Finding, ...]
    """The failed checks that no known failure excuses."""
    excuses: tuple[KnownFailure, ...]
    """The known failures that happened."""
    stale: tuple[KnownFailure, ...]
    """The known failures that should have happened, and didn't."""


def decide(execution: Execution, known: Sequence[KnownFailure], today: datetime.date) -> Verdict:
    findings = execution.findings
    unexcused = tuple(finding for finding in findings if not any(each.excuses(finding) for each in known))
    excuses = tuple(each for each in known if any(each.excuses(finding) for finding in findings))
    passed = _ON_EVERY_CASE - {each.check for each in findings} if execution.complete else set()
    # Known failures of one check describe different faults, so each of them must happen.
    explained = set(execution.judged) - {each.check for each in unexcused}
    stale = tuple(
        each
        for each in known
        if each.check in passed | explained and each not in excuses
        if not (each.flaky_until and today <= each.flaky_until)
    )
    if unexcused or stale:
        return Verdict(Outcome.FAILED, unexcused, excuses, stale)
    if excuses:
        return Verdict(Outcome.KNOWN_FAILURE, (), excuses, ())
    if execution.declined:
        return Verdict(Outcome.UNSUPPORTED, (), (), ())
    return Verdict(Outcome.PASSED if execution.complete else Outcome.COMPILED, (), (), ())

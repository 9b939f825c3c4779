"""Decides whether a shard's later attempt is a retry of an earlier one, and says what the retry changed."""

from collections.abc import Iterator

from opmatrix.base.outcome import Outcome
from opmatrix.results.records import CaseResult
from opmatrix.results.results_reader import RecordedRun
from opmatrix.results.same_code import code_changes
from opmatrix.results.summary import counted, sampled

_MOST_NAMED = 50


def why_no_retry(earlier: RecordedRun, later: RecordedRun) -> str:
    """Says why the later attempt can't replace the earlier one, or returns nothing if it can."""
    before, after = earlier.header, later.header
    # An attempt with no plan tried nothing. If it is the last one, the report fails for that anyway.
    if not (before.has_plan and after.has_plan):
        return ""
    if before.fingerprint != after.fingerprint:
        return "its plan has other cases, or another mode"
    if before.seed != after.seed:
        return f"its seed is {after.seed}, not {before.seed}"
    if after.origin.narrowed and not before.origin.narrowed:
        return "its command line narrowed the job"
    again = {each.id: each for each in later.records}
    spared = [each.id for each in earlier.records if each.id in again and _spared(each, again[each.id])]
    if later.end:
        spared += [name for name in earlier.tests.failed if name not in later.tests.tried]
    if spared:
        return f"it didn't try again what had failed: {sampled(spared, len(spared))}"
    return ""


def flips(earlier: RecordedRun, later: RecordedRun) -> Iterator[str]:
    """Names the cases and tests that fail in only one of two attempts, since their kernels may be flaky."""
    before, after = _failures(earlier), _failures(later)
    change = code_changes(earlier, later)
    for verb, was, now in (("no longer fails", True, False), ("now fails", False, True)):
        if names := [name for name in before if (before[name], after.get(name)) == (was, now)]:
            yield (
                f"attempt {later.header.attempt} of {later.label} {verb} {counted(len(names), 'case')} "
                f"that attempt {earlier.header.attempt} {'failed' if was else 'passed'}: "
                f"{sampled(names, len(names), _MOST_NAMED)}{change and f' (the code differs: {change})'}"
            )


def _spared(before: CaseResult, after: CaseResult) -> bool:
    """Whether a case that had failed escaped the retry, by not running or by running as other code."""
    if before.outcome is not Outcome.FAILED or after.outcome in {Outcome.FAILED, Outcome.NOT_RUN}:
        return False
    idle = {Outcome.UNAVAILABLE, Outcome.UNSUPPORTED, *([Outcome.COMPILED] if before.executed else [])}
    return after.outcome in idle or (after.resolved, after.emulated) != (before.resolved, before.emulated)


def _failures(run: RecordedRun) -> dict[str, bool]:
    """Whether each case and hand-written test that the run tried has failed."""
    cases = {it.id: it.outcome is Outcome.FAILED for it in run.records if it.outcome is not Outcome.NOT_RUN}
    return cases | {name: name in run.tests.failed for name in sorted(run.tests.tried)}

"""Gives the summary and the exit status of a run's hand-written tests."""

from collections.abc import Iterable

import pytest

from opmatrix.base.errors import InputError
from opmatrix.planning.marked.model import MarkedPlan
from opmatrix.plugin.marked.outcomes import read_outcomes
from opmatrix.plugin.options import only_lists
from opmatrix.plugin.summary import GREEN, Summary
from opmatrix.results.marked import CasesBeside, Tally
from opmatrix.results.summary import scope


def end_tests(
    session: pytest.Session,
    plan: MarkedPlan | InputError,
    reports: Iterable[pytest.CollectReport | pytest.TestReport],
    cases: CasesBeside | None,
) -> tuple[list[str], set[str]]:
    """Returns the problems that the summary shows, and the required targets that the tests have met."""
    if isinstance(plan, InputError):  # an unfit runner, or the cause of an error that pytest has reported
        (summary := Summary(session.config, "hand-written tests")).fail(session, [str(plan)])
        return summary.problems, set()
    if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
        return [], set()
    tally, listing = Tally(plan, read_outcomes(reports), cases or CasesBeside()), only_lists(session.config)
    summary = Summary(session.config, scope(plan))
    summary.lines = tally.summary(with_table=not listing)
    if session.exitstatus in GREEN and not listing:
        summary.fail(session, tally.shortfalls(rerun=session.config.getoption("lf", False)))
    if session.exitstatus in GREEN and tally.idle:
        session.exitstatus = pytest.ExitCode.OK
    return summary.problems, tally.account.met(plan.requirements)

"""Reads from pytest's reports how each hand-written test ended."""

from collections.abc import Iterable

import pytest

from opmatrix.base.errors import Location
from opmatrix.base.outcome import Outcome

_IF_EXPECTED = "opmatrix_if_expected"
"""The attribute of a report that holds the test's outcome if its exception turns out to be an xfail."""


def note_exception(report: pytest.TestReport, error: BaseException) -> None:
    """Notes on a report whether an xfail would count as checked. Only a failed assertion does."""
    outcome = (
        Outcome.XFAILED if isinstance(error, AssertionError | pytest.fail.Exception) else Outcome.UNCHECKED
    )
    setattr(
        report, _IF_EXPECTED, str(Outcome.SKIPPED if isinstance(error, pytest.xfail.Exception) else outcome)
    )


def read_outcomes(reports: Iterable[pytest.CollectReport | pytest.TestReport]) -> dict[str, Outcome]:
    """Returns the outcome of each test by its node id. A failure in any phase or attempt counts."""
    outcomes: dict[str, Outcome] = {}
    for report in reports:
        if isinstance(report, pytest.TestReport) and outcomes.get(report.nodeid) is not Outcome.FAILED:
            outcomes[report.nodeid] = _outcome(report)
    return outcomes


def read_skips(
    reports: Iterable[pytest.CollectReport | pytest.TestReport],
) -> dict[str, tuple[Location, str]]:
    """Returns where and why each test, file or folder was skipped, by its node id."""
    skips = {}
    for report in (each for each in reports if _outcome(each) is Outcome.SKIPPED):
        if isinstance(report.longrepr, tuple):
            file, line, reason = report.longrepr
            skips[report.nodeid] = Location(file, line), reason.removeprefix("Skipped: ")
        else:
            skips[report.nodeid] = Location(report.fspath), getattr(report, "wasxfail", "")
    return skips


def _outcome(report: pytest.CollectReport | pytest.TestReport) -> Outcome:
    if report.skipped and hasattr(report, "wasxfail"):
        return Outcome(getattr(report, _IF_EXPECTED, Outcome.SKIPPED))
    return Outcome(report.outcome)

"""Keeps pytest from printing more than one full failure for each cause."""

import copy
from collections.abc import Generator, Set

import pytest


class OneFailureForEachCause:
    """Hides some failed cases from pytest's FAILURES section, and gives each one line in the summary."""

    def __init__(self, cases: Set[str], hidden: Set[str]) -> None:
        self._cases, self._hidden = cases, hidden
        self._failed: list[pytest.TestReport] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_hide_failures(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """pytest prints that section in its own wrapper of this hook, before the method below runs."""
        self._failed = terminalreporter.stats.get("failed", [])
        terminalreporter.stats["failed"] = [each for each in self._failed if each.nodeid not in self._hidden]
        try:
            return (yield)
        finally:
            terminalreporter.stats["failed"] = self._failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.stats["failed"] = self._failed
        if count := len(self._hidden):
            terminalreporter.line(f"{count:,} more with the same causes; --matrix-failures=all shows them")

    @pytest.hookimpl(trylast=True, specname="pytest_terminal_summary")
    def pytest_shorten_failures(self, terminalreporter: pytest.TerminalReporter) -> None:
        """On a CI service, or under -vv, the short summary that comes next would hold each whole failure."""
        terminalreporter.stats["failed"] = [
            _shortened(each) if each.nodeid in self._cases else each for each in self._failed
        ]


def _shortened(report: pytest.TestReport) -> pytest.TestReport:
    short = copy.copy(report)
    short.longrepr = report.longreprtext.partition("\n")[0]
    return short

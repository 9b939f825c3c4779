"""Keeps pytest from printing more than one full failure for each cause."""

from collections.abc import Generator, Set

import pytest


class OneFailureForEachCause:
    """Hides some failed cases from pytest's FAILURES section, and from nothing else."""

    def __init__(self, hidden: Set[str]) -> None:
        self._hidden = hidden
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
        terminalreporter.line(
            f"{len(self._hidden):,} more with the same causes; --matrix-failures=all shows them"
        )

"""A section of opmatrix's own at the end of pytest's output, and the exit status that goes with it."""

from collections.abc import Generator, Iterable

import pytest

from opmatrix.base.styled import painted

GREEN = {pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED}


class Summary:
    """A plugin that prints its lines and problems, if any. Cases and hand-written tests have one each."""

    def __init__(self, config: pytest.Config, title: str) -> None:
        self._title = title
        self.lines: list[str] = []
        self.problems: list[str] = []
        config.pluginmanager.register(self)

    def fail(
        self, session: pytest.Session, problems: Iterable[str], status: int = pytest.ExitCode.TESTS_FAILED
    ) -> None:
        """Adds these problems, and gives a green run this exit status if there are any."""
        for problem in dict.fromkeys(problems):
            self.problems.append(problem)
            if session.exitstatus in GREEN:
                session.exitstatus = status

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Prints the section last, so that a long list of failures doesn't push it off the screen."""
        yield
        if self.lines or self.problems:
            terminalreporter.section(f"opmatrix: {self._title}")
        for line in self.lines:
            terminalreporter.line(painted(line) if terminalreporter.hasmarkup else line)
        for problem in self.problems:
            terminalreporter.line(f"ERROR: {problem}", red=True, bold=True)

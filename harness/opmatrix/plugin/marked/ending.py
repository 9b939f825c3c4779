"""The end of a run of hand-written tests: its summary and its exit status."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pytest

from opmatrix.base.errors import InputError
from opmatrix.planning.marked.model import Roster
from opmatrix.plugin.options import only_lists
from opmatrix.results.marked import Cases, Tally

GREEN = {pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED}


@dataclass(frozen=True)
class Ending:
    lines: Sequence[str] = ()
    problems: Sequence[str] = ()
    scope: str = ""
    met: frozenset[str] = frozenset()

    def show(self, terminal: pytest.TerminalReporter) -> None:
        if self.lines or self.problems:
            terminal.section(f"opmatrix: hand-written tests{self.scope}")
        for line in self.lines:
            terminal.line(line)
        for problem in self.problems:
            terminal.line(f"ERROR: {problem}", red=True, bold=True)


def end(
    session: pytest.Session, planned: Roster | InputError, outcomes: Mapping[str, str], cases: Cases | None
) -> Ending:
    green = session.exitstatus in GREEN
    if isinstance(planned, InputError):  # an unfit runner, or what lay behind an error of pytest's
        if green:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        return Ending(problems=[str(planned)])
    if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
        return Ending()
    tally, listing = Tally(planned, outcomes, cases or Cases()), only_lists(session.config)
    problems = tally.shortfalls(session.config.getoption("lf", False)) if green and not listing else []
    if problems:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
    elif green and tally.idle:
        session.exitstatus = pytest.ExitCode.OK
    table, remarks = [] if listing else tally.table(), tally.remarks()
    scope = "".join(f", {name} {it}" for name, it in (("job", planned.job), ("shard", planned.shard)) if it)
    return Ending(
        [*table, *([""] if table and remarks else []), *remarks], problems, scope, frozenset(tally.met())
    )

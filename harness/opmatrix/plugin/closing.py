"""The end of a matrix run: gathers the outcomes, and gives the summary and the exit status."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import pytest

from opmatrix.base.process.inventory import Inventory
from opmatrix.base.project import Project
from opmatrix.planning.plan import Elsewhere, Plan, PlannedCase
from opmatrix.plugin import last_failed
from opmatrix.plugin.items import REPORT_ATTRIBUTE
from opmatrix.plugin.marked.ending import GREEN
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.plugin.options import only_lists
from opmatrix.plugin.recording import begin_results, tests_record
from opmatrix.plugin.selection import Selection
from opmatrix.results.account import Account, account_for
from opmatrix.results.listing import plan_header
from opmatrix.results.marked import Cases
from opmatrix.results.result import Result
from opmatrix.results.results_file import ResultsFile
from opmatrix.results.summary import counted, elsewhere_lines, run_summary, scope
from opmatrix.results.verdict import Outcome

_parsed = lru_cache(maxsize=1)(Result.from_json)  # two hooks in turn read each report


class Aftermath(NamedTuple):
    """What a process that ran cases knows only at its end."""

    deaths: Sequence[str]
    """Of the workers that died between two cases."""
    inventory: Inventory


class Closing:
    """Under xdist, only the controller has one."""

    def __init__(
        self,
        config: pytest.Config,
        project: Project,
        selection: Selection,
        plan: Plan,
        selected: Callable[[], list[PlannedCase]],
        file: ResultsFile | None,
        tests: HandWritten,
    ) -> None:
        self._config = config
        self._selection = selection
        self._plan = plan
        self._selected = selected
        self._reported: dict[str, Result] = {}
        self._lines: list[str] = []
        self._problems: list[str] = []
        self._tests = tests
        self._file = file
        self._project = project
        self._started = time.time()
        self._rerun: set[str] = set()
        self.aftermaths: list[Aftermath] = []
        if file:
            begin_results(file, config, project, plan, selection.seed)

    def pytest_report_header(self) -> list[str]:
        return plan_header(self._plan)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if str(report.outcome) == "rerun":  # pytest-rerunfailures will report this case again
            self._rerun.add(report.nodeid)
        elif carried := getattr(report, REPORT_ATTRIBUTE, None):
            result = _parsed(carried)
            if result.id in self._rerun and result.outcome is Outcome.PASSED:
                result = replace(result, reason="it failed first, and passed when pytest ran it again")
            self._reported[result.id] = result
            if self._file:
                self._file.add(result)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        """`-v` never shows an emulated pass, or a kernel that was only compiled, as an ordinary one."""
        status = yield
        if carried := getattr(report, REPORT_ATTRIBUTE, None):
            result, (category, letter, word) = _parsed(carried), status
            if result.outcome is Outcome.COMPILED:
                return category, "c", "COMPILED"
            if result.emulator and isinstance(word, str):
                return category, letter, f"{word} (emulated)"
        return status

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        cases = self._selected()
        account = account_for(cases, self._reported)
        self._conclude(session, cases, account)
        if deaths := dict.fromkeys(death for each in self.aftermaths for death in each.deaths):
            self._problems += deaths
            if session.exitstatus in GREEN:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._file:
            self._finish(self._file, session, account)

    def _finish(self, file: ResultsFile, session: pytest.Session, account: Account) -> None:
        from opmatrix.results.tested import tested_at_end  # here, since most runs write no results

        inventory = Inventory.of_all(each.inventory for each in self.aftermaths)
        tested = tested_at_end(
            self._project, self._plan, self._config.getini("pythonpath"), inventory, self._started
        )
        tests = tests_record(self._project, self._tests)
        file.finish(
            account.results,
            session.exitstatus,
            [*self._tests.problems, *self._problems],
            tests=tests,
            tested=tested,
        )
        if file.failure:
            self._problems.append(file.failure)
            if session.exitstatus in GREEN:
                session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _conclude(self, session: pytest.Session, cases: list[PlannedCase], account: Account) -> None:
        config = self._config
        if any(each.outcome is Outcome.FAILED for each in self._reported.values()):
            last_failed.remember(config, self._selection)
        green = session.exitstatus in GREEN
        sharded = Elsewhere.SHARD in self._plan.elsewhere.values()
        met = {
            each.spelling for each in self._plan.requirements if each.shared or each.ids & account.executed
        }
        by_tests = self._tests.conclude(session, Cases(bool(cases), sharded, met))
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        requirements = [
            replace(each, shared=True) if each.spelling in by_tests else each
            for each in self._plan.requirements
        ]
        rerun = config.getoption("lf", False)
        emptied = f"{self._filters()} leaves none of the plan's {counted(len(self._plan.cases), 'case')}"
        nothing = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if not self._plan.cases:
            self._lines = elsewhere_lines(self._plan)
            if nothing and sharded:
                self._lines.append("this shard is empty")
                session.exitstatus = pytest.ExitCode.OK
        elif nothing and not (cases or rerun):
            self._problems = [emptied]
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif not only_lists(config):
            self._lines = run_summary(self._plan, cases, account.results) if cases else [emptied]
            if rerun and (
                others := last_failed.failed_ids(config) - {each.case.id for each in self._plan.cases}
            ):
                self._lines.append(
                    f"--lf left out {counted(len(others), 'failure')} of other matrices or targets"
                )
            if green:
                self._problems = account.shortfalls(requirements, rerun, self._plan.idle)
            if self._problems:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
            elif nothing and self._plan.idle:
                session.exitstatus = pytest.ExitCode.OK

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Last of all, so that a long list of failures doesn't push it off the screen."""
        yield
        if self._lines or self._problems:
            terminalreporter.section(f"opmatrix: {scope(self._plan)}, seed {self._selection.seed}")
        for line in self._lines:
            terminalreporter.line(line)
        for problem in self._problems:
            terminalreporter.line(f"ERROR: {problem}", red=True, bold=True)

    def _filters(self) -> str:
        option = self._config.option
        given = {"-k": option.keyword, "-m": option.markexpr, "--deselect": ", ".join(option.deselect or ())}
        return " with ".join(f"{name} {text!r}" for name, text in given.items() if text) or "the selection"

"""The end of a matrix run: gathers the outcomes, and gives the summary and the exit status."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import pytest

from opmatrix.base.outcome import STORED_OUTCOMES, Outcome
from opmatrix.base.process.inventory import Inventory
from opmatrix.base.project import Project
from opmatrix.planning.plan import Elsewhere, Plan, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.plugin import last_failed
from opmatrix.plugin.items import REPORT_ATTRIBUTE
from opmatrix.plugin.marked.ending import GREEN
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.plugin.options import only_lists
from opmatrix.plugin.recording import begin_results, tests_record
from opmatrix.results.account import Account, all_results
from opmatrix.results.listing import plan_header
from opmatrix.results.marked import Cases
from opmatrix.results.records import CaseResult, RunEnd
from opmatrix.results.results_file import ResultsFile
from opmatrix.results.summary import counted, elsewhere_lines, run_summary, scope

_parsed = lru_cache(maxsize=1)(CaseResult.from_json)  # two hooks in turn read each report


class Aftermath(NamedTuple):
    """What a pytest process that ran cases reports to the controller as it ends."""

    deaths: Sequence[str]
    """A message for each kernel worker that died between two cases."""
    inventory: Inventory


class Closing:
    """Collects the cases' results and concludes the run. Under xdist, only the controller has one."""

    def __init__(
        self,
        config: pytest.Config,
        project: Project,
        request: Request,
        plan: Plan,
        selected: Callable[[], list[PlannedCase]],
        file: ResultsFile | None,
        tests: HandWritten,
    ) -> None:
        self._config = config
        self._request = request
        self._plan = plan
        self._selected = selected
        self._reported: dict[str, CaseResult] = {}
        self._lines: list[str] = []
        self._problems: list[str] = []
        self._tests = tests
        self._file = file
        self._project = project
        self._started = time.time()
        self._rerun: set[str] = set()
        self.aftermaths: list[Aftermath] = []
        if file:
            begin_results(file, config, project, plan, request.seed)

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
                self._file.write(result)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        """Marks emulated and compiled-only cases in pytest's progress, so that they don't look ordinary."""
        status = yield
        if carried := getattr(report, REPORT_ATTRIBUTE, None):
            result, (category, letter, word) = _parsed(carried), status
            if result.outcome is Outcome.COMPILED:
                return category, "c", "COMPILED"
            if result.emulated and isinstance(word, str):
                return category, letter, f"{word} (emulated)"
        return status

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        cases = self._selected()
        self._conclude(session, cases)
        if deaths := dict.fromkeys(death for each in self.aftermaths for death in each.deaths):
            self._problems += deaths
            if session.exitstatus in GREEN:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._file:
            self._finish(self._file, session, cases)

    def _finish(self, file: ResultsFile, session: pytest.Session, cases: list[PlannedCase]) -> None:
        """Writes the cases that no worker reported, and the file's last line."""
        from opmatrix.results.tested import tested_at_end  # here, since most runs write no results

        counts: Counter[Outcome] = Counter()
        for result in all_results(cases, self._reported):
            counts[result.outcome] += 1
            if result.id not in self._reported:
                file.write(result)
        inventory = Inventory.of_all(each.inventory for each in self.aftermaths)
        python_path = self._config.getini("pythonpath")
        end = RunEnd(
            exit_status=session.exitstatus,
            counts={each: counts[each] for each in STORED_OUTCOMES},
            libraries={name: it for each in self._reported.values() for name, it in each.libraries.items()},
            problems=[*self._tests.problems, *self._problems],
            tests=tests_record(self._project, self._tests),
            tested=tested_at_end(self._project, self._plan, python_path, inventory, self._started),
            seconds=round(time.monotonic() - file.opened_at, 2),
        )
        file.write(end)
        if file.failure:
            self._problems.append(file.failure)
            if session.exitstatus in GREEN:
                session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def _conclude(self, session: pytest.Session, cases: list[PlannedCase]) -> None:
        """Sets the exit status, and the lines and problems that the summary will show."""
        config = self._config
        outcomes = {name: each.outcome for name, each in self._reported.items()}
        account = Account(cases, outcomes, {name for name, each in self._reported.items() if each.executed})
        if Outcome.FAILED in outcomes.values():
            last_failed.remember(config, self._request)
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
            results = list(all_results(cases, self._reported))
            self._lines = run_summary(self._plan, cases, results) if cases else [emptied]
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
        """Prints the summary last, so that a long list of failures doesn't push it off the screen."""
        yield
        if self._lines or self._problems:
            terminalreporter.section(f"opmatrix: {scope(self._plan)}, seed {self._request.seed}")
        for line in self._lines:
            terminalreporter.line(line)
        for problem in self._problems:
            terminalreporter.line(f"ERROR: {problem}", red=True, bold=True)

    def _filters(self) -> str:
        option = self._config.option
        given = {"-k": option.keyword, "-m": option.markexpr, "--deselect": ", ".join(option.deselect or ())}
        return " with ".join(f"{name} {text!r}" for name, text in given.items() if text) or "the selection"

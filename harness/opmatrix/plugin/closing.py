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
from opmatrix.plugin.failures import OneFailureForEachCause
from opmatrix.plugin.items import REPORT_ATTRIBUTE
from opmatrix.plugin.keywords import matching
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.plugin.options import only_lists
from opmatrix.plugin.recording import begin_results
from opmatrix.plugin.summary import GREEN, Summary
from opmatrix.results.account import Account, all_results
from opmatrix.results.intermittent import stale_problems, vanished
from opmatrix.results.listing import plan_header
from opmatrix.results.marked import CasesBeside
from opmatrix.results.records import CaseResult, RunEnd
from opmatrix.results.results_file import ResultsFile
from opmatrix.results.summary import beyond_lines, counted, elsewhere_lines, run_summary, scope

_parsed = lru_cache(maxsize=1)(CaseResult.from_json)  # two hooks in turn read each report


class Aftermath(NamedTuple):
    """What a pytest process that ran cases reports to the controller as it ends."""

    deaths: Sequence[str]
    """A message for each kernel worker that died between two cases."""
    inventory: Inventory


def can_count_beyond(config: pytest.Config) -> bool:
    """Whether the summary can say what full mode would add. Only real items can answer `-m` and `--lf`."""
    return not (only_lists(config) or config.option.markexpr or config.getoption("lf", False))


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
        self._summary = Summary(config, f"{scope(plan)}, seed {request.seed}")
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
        cases, plan = self._selected(), self._plan
        outcomes = {name: each.outcome for name, each in self._reported.items()}
        account = Account(
            "case", cases, outcomes, {name for name, it in self._reported.items() if it.executed}
        )
        if Outcome.FAILED in outcomes.values():
            last_failed.remember(self._config, self._request)
        green, sharded = session.exitstatus in GREEN, Elsewhere.SHARD in plan.elsewhere.values()
        beside = CasesBeside(bool(cases), sharded, account.met(plan.requirements))
        problems_of_tests, met_by_tests = self._tests.conclude(session, beside)
        if session.exitstatus != pytest.ExitCode.USAGE_ERROR:
            rerun = self._config.getoption("lf", False)
            shortfalls = account.shortfalls(
                plan.requirements, met_by_tests, rerun, bool(cases) and not plan.idle
            )
            self._conclude(session, cases, sharded, shortfalls if green else [])
        self._summary.fail(session, (death for each in self.aftermaths for death in each.deaths))
        if self._file:
            self._finish(self._file, session, cases, [*problems_of_tests, *self._summary.problems])

    def _finish(
        self, file: ResultsFile, session: pytest.Session, cases: list[PlannedCase], problems: list[str]
    ) -> None:
        """Writes the cases that no worker reported, and the file's last line."""
        from opmatrix.plugin.marked.record import tests_record  # here, since most runs write no results
        from opmatrix.results.tested import tested_at_end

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
            problems=problems,
            tests=tests_record(self._project, self._tests),
            tested=tested_at_end(self._project, self._plan, python_path, inventory, self._started),
            seconds=round(time.monotonic() - file.opened_at, 2),
        )
        file.write(end)
        self._summary.fail(session, filter(None, [file.failure]), pytest.ExitCode.USAGE_ERROR)

    def _conclude(
        self, session: pytest.Session, cases: list[PlannedCase], sharded: bool, shortfalls: list[str]
    ) -> None:
        """Sets the exit status, and the lines and problems that the summary will show."""
        config, plan, summary = self._config, self._plan, self._summary
        rerun = config.getoption("lf", False)
        emptied = f"{self._filters()} leaves none of the plan's {counted(len(plan.cases), 'case')}"
        nothing = session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED
        if plan.omitted:
            beyond = matching(plan.omitted, config.option.keyword, config.option.deselect or ())
            plan = replace(plan, omitted=tuple(beyond))
        if not plan.cases:
            summary.lines = [*elsewhere_lines(plan.elsewhere.values(), "case"), *beyond_lines(plan)]
            if nothing and sharded:
                summary.lines.append("this shard is empty")
                session.exitstatus = pytest.ExitCode.OK
        elif nothing and not (cases or rerun):
            summary.lines = beyond_lines(plan)
            summary.fail(session, [emptied], pytest.ExitCode.USAGE_ERROR)
        elif not only_lists(config):
            results = list(all_results(cases, self._reported))
            summary.lines = run_summary(plan, cases, results) if cases else [emptied, *beyond_lines(plan)]
            if rerun and (others := last_failed.failed_ids(config) - {each.id for each in plan.cases}):
                summary.lines.append(
                    f"--lf left out {counted(len(others), 'failure')} of other matrices or targets"
                )
            self._group(results)
            summary.fail(session, [*shortfalls, *self._stale(results)])
            if nothing and plan.idle and not shortfalls:
                session.exitstatus = pytest.ExitCode.OK

    def _group(self, results: list[CaseResult]) -> None:
        """Puts the failures, grouped by cause, at the head of the summary."""
        if not (failed := {each.id for each in results if each.outcome is Outcome.FAILED}):
            return
        from opmatrix.results.causes.groups import group_failures  # here, since a green run needs neither
        from opmatrix.results.causes.wording import group_lines

        groups = group_failures(results)
        if len(failed) > 1:  # a lone failure has just been shown in full
            self._summary.lines[:0] = [*group_lines(groups), ""]
        option = self._config.option
        shown = failed if option.opmatrix_failures == "all" else {each.smallest.id for each in groups}
        if option.tbstyle != "no":
            self._config.pluginmanager.register(OneFailureForEachCause(failed, failed - shown))

    def _stale(self, results: list[CaseResult]) -> list[str]:
        """Names the intermittent known failures that are gone. For a job or a shard, the merge does."""
        plan = self._plan
        partial = plan.job or (plan.shard and plan.shard.total > 1) or len(results) < len(plan.cases)
        if partial or not plan.origin.whole_matrices or any(it.outcome is Outcome.NOT_RUN for it in results):
            return []
        return stale_problems(vanished([(plan.mode, results)], plan.origin.matrices))

    def _filters(self) -> str:
        option = self._config.option
        given = {"-k": option.keyword, "-m": option.markexpr, "--deselect": ", ".join(option.deselect or ())}
        return " with ".join(f"{name} {text!r}" for name, text in given.items() if text) or "the selection"

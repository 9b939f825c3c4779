"""The hooks for hand-written tests. They are in every run, so they import the rest only when it is needed.

Under xdist each worker collects and plans the same tests, and the controller judges the run.
"""

import pickle
from collections.abc import Generator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from opmatrix.base.errors import InputError
from opmatrix.plugin.marked import REQUIRES, TARGETS
from opmatrix.plugin.selection import read_request

if TYPE_CHECKING:
    from opmatrix.planning.marked.model import MarkedPlan
    from opmatrix.planning.plan import Plan
    from opmatrix.planning.request import Request
    from opmatrix.plugin.marked.collection import Collection
    from opmatrix.results.marked import CasesBeside

_KEY = "opmatrix-tests"


def register_markers(config: pytest.Config) -> None:
    for line in (
        f"{TARGETS}(*targets, exclude=(), xfail=()): run the test with each of these as its 'target' "
        "argument, once for each that is distinct and available. With none, use TVM_TEST_TARGETS.",
        f"{REQUIRES}(*names): skip the test unless the host has each CPU feature, architecture or target.",
    ):
        config.addinivalue_line("markers", line)


class HandWritten:
    """The plugin for every test that isn't a case. `request` is `None` if the run has no matrix or job."""

    def __init__(self, config: pytest.Config, request: "Request | None") -> None:
        self._config, self._request = config, request
        self.plan_of_cases: Plan | None = None
        """The run's `MatrixRun` sets this, and then calls `conclude` itself."""
        self.planned: MarkedPlan | InputError | None = None
        self.reports: list[pytest.CollectReport | pytest.TestReport] = []
        """The reports that decide an outcome. xdist's controller gets them before it gets the plan."""

    @cached_property
    def _collection(self) -> "Collection":
        from opmatrix.plugin.marked.collection import Collection

        return Collection(self._config, self._request or read_request(self._config), self.plan_of_cases)

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.definition.get_closest_marker(TARGETS):
            self._collection.parametrize(metafunc)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if _is_marked(item):
            self._collection.check(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Plans the tests after all filters have run, so that none can drop a duplicate's stand-in."""
        option = self._config.option
        asked = self._request or option.opmatrix_shard or option.opmatrix_target or option.opmatrix_require
        only_cases = self.plan_of_cases and not self._config.args
        if (asked and not only_cases) or "_collection" in vars(self) or any(map(_is_marked, session.items)):
            try:
                self.planned = self._collection.finish(session)
            except InputError as error:  # raised here, it would be an internal error of xdist's
                self.planned = error
                session.items.clear()
            if (workeroutput := getattr(self._config, "workeroutput", None)) is not None:
                workeroutput[_KEY] = pickle.dumps(self.planned)
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if self.planned is None and (planned := getattr(node, "workeroutput", {}).get(_KEY)):
            self.planned = pickle.loads(planned)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        if isinstance(self.planned, InputError) and not hasattr(self._config, "workerinput"):
            from opmatrix.planning.jobs.model import Unfit

            if not isinstance(self.planned, Unfit):
                error, self.planned = self.planned, None
                raise pytest.UsageError(str(error))
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.planned and call.excinfo and call.when == "call":
            from opmatrix.plugin.marked.outcomes import note_exception

            note_exception(report, call.excinfo.value)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        decides = report.failed or report.skipped or (report.passed and report.when == "call")
        if decides and not hasattr(self._config, "workerinput"):
            self.reports.append(report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self.reports.append(report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.plan_of_cases is None and not hasattr(self._config, "workerinput"):
            self.conclude(session, None)

    def conclude(self, session: pytest.Session, cases: "CasesBeside | None") -> tuple[list[str], set[str]]:
        """Sets the exit status. Returns the tests' problems, and the required targets that they have met."""
        if self.planned is None:
            return [], set()
        from opmatrix.plugin.marked.ending import end_tests

        return end_tests(session, self.planned, self.reports, cases)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if not self._request and (path := self._config.option.opmatrix_results):
            terminalreporter.line(f"opmatrix: {path} wasn't written: it takes a matrix or a job", yellow=True)


def _is_marked(item: pytest.Item) -> bool:
    return any(mark.name in {TARGETS, REQUIRES} for mark in item.iter_markers())

"""The hooks for hand-written tests. They are in every run, so they import the rest only when it is needed.

Under xdist each worker collects and plans the same tests, and the controller judges the run.
"""

import pickle
from collections.abc import Generator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from opmatrix.base.errors import InputError, Location
from opmatrix.plugin.marked import REQUIRES, TARGETS

if TYPE_CHECKING:
    from opmatrix.planning.marked.model import Roster
    from opmatrix.planning.plan import Plan
    from opmatrix.planning.request import Request
    from opmatrix.plugin.marked.collection import Collection
    from opmatrix.plugin.marked.ending import Ending
    from opmatrix.results.marked import Cases

_KEY = "opmatrix-tests"
_IF_EXPECTED = "opmatrix_if_expected"
"""An attribute of a report: the test's outcome, should its exception be an expected failure."""


def register_markers(config: pytest.Config) -> None:
    for line in (
        f"{TARGETS}(*targets, exclude=(), xfail=()): run the test with each of these as its 'target' "
        "argument, once for each that is distinct and available. With none, use TVM_TEST_TARGETS.",
        f"{REQUIRES}(*names): skip the test unless the host has each CPU feature, architecture or target.",
    ):
        config.addinivalue_line("markers", line)


class HandWritten:
    def __init__(self, config: pytest.Config, request: "Request | None") -> None:
        self._config = config
        self._request = request
        self.plan: Plan | None = None
        """That of the run's matrices or job, if it has any. Its closing then calls `conclude`."""
        self._planned: Roster | InputError | None = None
        self.outcomes: dict[str, str] = {}
        self.skips: dict[str, tuple[Location, str]] = {}
        """Where and why each test or whole file was skipped, by its node id."""
        self._ending: Ending | None = None

    @property
    def roster(self) -> "Roster | None":
        return None if isinstance(self._planned, InputError) else self._planned

    @property
    def problems(self) -> list[str]:
        return list(self._ending.problems) if self._ending else []

    @cached_property
    def _collection(self) -> "Collection":
        from opmatrix.plugin.marked.collection import Collection

        return Collection(self._config, self._request, self.plan)

    @pytest.hookimpl(tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if metafunc.definition.get_closest_marker(TARGETS):
            self._collection.parametrize(metafunc)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if _is_marked(item):
            self._collection.check(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Every target is an item until all filters have run, so none can drop a duplicate's stand-in."""
        option = self._config.option
        asked = self._request or option.opmatrix_shard or option.opmatrix_target or option.opmatrix_require
        only_cases = self.plan and not self._config.args
        if (asked and not only_cases) or "_collection" in vars(self) or any(map(_is_marked, session.items)):
            try:
                self._planned = self._collection.finish(session)
            except InputError as error:  # raised here, it would be an internal error of xdist's
                self._planned = error
                session.items.clear()
            if (workeroutput := getattr(self._config, "workeroutput", None)) is not None:
                workeroutput[_KEY] = pickle.dumps(self._planned)
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if self._planned is None and (planned := getattr(node, "workeroutput", {}).get(_KEY)):
            self._planned = pickle.loads(planned)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        result = yield
        if isinstance(self._planned, InputError) and not hasattr(self._config, "workerinput"):
            from opmatrix.planning.jobs.model import Unfit

            if not isinstance(self._planned, Unfit):
                error, self._planned = self._planned, None
                raise pytest.UsageError(str(error))
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._planned and call.excinfo and call.when == "call":
            setattr(report, _IF_EXPECTED, _expected_outcome(call.excinfo.value))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.outcomes[report.nodeid] = "failed"
        elif self.outcomes.get(report.nodeid) != "failed" and (report.skipped or report.when == "call"):
            expected = report.skipped and hasattr(report, "wasxfail")
            self.outcomes[report.nodeid] = (
                getattr(report, _IF_EXPECTED, "skipped") if expected else report.outcome
            )
            if self.outcomes[report.nodeid] == "skipped":
                self._note_skip(report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._note_skip(report)

    def _note_skip(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if isinstance(report.longrepr, tuple):
            file, line, reason = report.longrepr
            self.skips[report.nodeid] = Location(file, line), reason.removeprefix("Skipped: ")
        else:
            self.skips[report.nodeid] = Location(report.fspath), getattr(report, "wasxfail", "")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.plan is None and not hasattr(self._config, "workerinput"):
            self.conclude(session, None)

    def conclude(self, session: pytest.Session, cases: "Cases | None") -> frozenset[str]:
        """Sets the exit status, and returns the required targets that the tests have met."""
        if self._planned is None:
            return frozenset()
        from opmatrix.plugin.marked.ending import end

        self._ending = end(session, self._planned, self.outcomes, cases)
        return self._ending.met

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        if self._ending:
            self._ending.show(terminalreporter)
        if not self._request and (path := self._config.option.opmatrix_results):
            terminalreporter.line(f"opmatrix: {path} wasn't written: it takes a matrix or a job", yellow=True)


def _expected_outcome(error: BaseException) -> str:
    """`pytest.xfail()` leaves a test as a skip does, and only a failed assertion has checked something."""
    if isinstance(error, pytest.xfail.Exception):
        return "skipped"
    return "xfailed" if isinstance(error, AssertionError | pytest.fail.Exception) else "unchecked"


def _is_marked(item: pytest.Item) -> bool:
    return any(mark.name in {TARGETS, REQUIRES} for mark in item.iter_markers())

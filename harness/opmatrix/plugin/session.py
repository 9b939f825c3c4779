"""One matrix run: plans, collects the cases, and gives the summary and the exit status.

Under xdist the controller plans and accounts, and the workers collect and execute its plan.
"""

import itertools
import pickle
from collections.abc import Generator, Set
from typing import Any

import pytest

from opmatrix.errors import InputError
from opmatrix.matrix.model import matrix_id
from opmatrix.plan.dedupe import dedupe
from opmatrix.plan.model import Mode, Plan, PlannedCase, Status
from opmatrix.planner.client import make_plan
from opmatrix.planner.request import Request
from opmatrix.plugin import options
from opmatrix.plugin.execute import Executor
from opmatrix.plugin.items import CaseItem, MatrixNode
from opmatrix.report.account import outcomes_of, shortfalls
from opmatrix.report.listing import host_line
from opmatrix.report.summary import counted, run_summary
from opmatrix.verdict import Outcome

_KEY = "opmatrix"
_GREEN = {pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED}


class MatrixRun:
    def __init__(self, config: pytest.Config, selection: options.Selection) -> None:
        self._config = config
        self._selection = selection
        self._project = options.read_project(config)
        self._is_worker = hasattr(config, "workerinput")
        self._selected: Set[str] | None = None
        """The cases that pytest's filters have left, once that is known."""
        self._reported: dict[str, Outcome] = {}
        self._lines: list[str] = []
        self._problems: list[str] = []
        if not selection.remembered:
            named = set(options.matrix_arguments(config))
            given = config.args if config.args_source is pytest.Config.ArgsSource.ARGS else []
            config.args = [word for word in given if word not in named]
        if self._is_worker:
            self._plan: Plan = pickle.loads(config.workerinput[_KEY])  # type: ignore[attr-defined]
        else:
            self._plan = self._make_plan()
        self._execute = Executor(config, self._project, self._plan, selection.targets, selection.seed)
        config.add_cleanup(self._execute.close)

    def _make_plan(self) -> Plan:
        selection, config = self._selection, self._config
        request = Request(
            cwd=config.invocation_params.dir,
            option_prefix="--matrix-",
            matrices=selection.matrices,
            ids=selection.ids,
            mode=Mode(selection.mode),
            targets=selection.targets,
            required=tuple(config.option.opmatrix_require),
            resolve=selection.resolve,
            workers=len(config.getoption("tx", None) or ()) or 1,
        )
        try:
            return make_plan(self._project, request)
        except InputError as error:
            hint = (
                " (--lf repeats the last failed matrix run; --cache-clear forgets it)"
                if selection.remembered
                else ""
            )
            raise pytest.UsageError(f"{error}{hint}") from None

    def pytest_report_header(self) -> str:
        host = self._plan.host
        tvm = (
            f", TVM {host.libraries['tvm']} with LLVM {host.libraries['llvm']}"
            if "llvm" in host.libraries
            else ""
        )
        return f"opmatrix: {host_line(host)}{tvm}"

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            for name, cases in itertools.groupby(self._plan.cases, lambda each: each.case.matrix):
                node = MatrixNode.from_parent(
                    collector,
                    name=f"{name}.yaml",
                    nodeid=matrix_id(name),
                    path=self._config.rootpath / matrix_id(name),
                    cases=list(cases),
                    execute=self._execute,
                )
                report.result.append(node)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Every case is an item until all filters have run, so none can drop a duplicate's stand-in."""
        items = {item.planned.case.id: item for item in session.items if isinstance(item, CaseItem)}
        self._selected = items.keys()
        for planned in self._selected_cases():
            items[planned.case.id].planned = planned
        idle = dict.fromkeys(
            item for item in items.values() if item.planned.status in {Status.DUPLICATE, Status.UNAVAILABLE}
        )
        if idle:
            session.items[:] = [item for item in session.items if item not in idle]
            self._config.hook.pytest_deselected(items=list(idle))
        return (yield)

    def _selected_cases(self) -> list[PlannedCase]:
        return dedupe(
            [each for each in self._plan.cases if self._selected is None or each.case.id in self._selected]
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and item.outcome and call.when == "call":
            setattr(report, _KEY, (item.planned.case.id, str(item.outcome)))  # xdist carries it over
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if carried := getattr(report, _KEY, None):
            self._reported[carried[0]] = Outcome(carried[1])

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_KEY] = pickle.dumps(self._plan)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if (selected := getattr(node, "workeroutput", {}).get(_KEY)) is not None:
            self._selected = frozenset(selected)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._execute.close()
        if self._is_worker:
            self._config.workeroutput[_KEY] = None if self._selected is None else list(self._selected)  # type: ignore[attr-defined]
            return
        if Outcome.FAILED in self._reported.values():
            options.remember(self._config, self._selection)
        if session.exitstatus == pytest.ExitCode.USAGE_ERROR:
            return
        cases, rerun = self._selected_cases(), self._config.getoption("lf", False)
        if not cases and not rerun and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            self._problems = [
                f"{self._filters()} leaves none of the plan's {counted(len(self._plan.cases), 'case')}"
            ]
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif not (self._config.option.collectonly or self._config.getoption("setuponly", False)):
            outcomes = outcomes_of(cases, self._reported)
            self._lines = run_summary(self._plan, cases, outcomes) if cases else []
            if session.exitstatus in _GREEN:
                self._problems = shortfalls(outcomes, self._plan.requirements, rerun)
                session.exitstatus = pytest.ExitCode.TESTS_FAILED if self._problems else session.exitstatus

    def _filters(self) -> str:
        option = self._config.option
        given = {"-k": option.keyword, "-m": option.markexpr, "--deselect": ", ".join(option.deselect or ())}
        return (
            " with ".join(f"{name} {text!r}" for name, text in given.items() if text) or "a plugin's filter"
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Last of all, so that a long list of failures doesn't push it off the screen."""
        yield
        if self._lines or self._problems:
            terminalreporter.section(f"opmatrix: {self._plan.mode} mode, seed {self._selection.seed}")
        for line in self._lines:
            terminalreporter.line(line)
        for problem in self._problems:
            terminalreporter.line(f"ERROR: {problem}", red=True, bold=True)

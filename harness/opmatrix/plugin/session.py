"""The start of a matrix run: plans, and collects the cases.

Under xdist the controller plans, and the workers collect and execute its plan.
"""

import itertools
import pickle
import sys
import tempfile
from collections.abc import Generator, Set
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.outcome import Outcome
from opmatrix.base.process.inventory import Inventory, loaded_files
from opmatrix.base.project import Project
from opmatrix.planning.client import make_plan
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.jobs.model import Unfit
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.plugin.closing import Aftermath, Closing, can_count_beyond
from opmatrix.plugin.items import CaseItem, FindableItem, MatrixNode
from opmatrix.plugin.last_failed import with_last_seed
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.plugin.options import RANDOM
from opmatrix.plugin.recording import open_results, plan_with_holes
from opmatrix.plugin.rootdir import read_project
from opmatrix.plugin.selection import other_arguments
from opmatrix.plugin.summary import Summary
from opmatrix.plugin.workers import PlanSender, local_workers, receive_plan, receive_seed

if TYPE_CHECKING:
    from opmatrix.plugin.execute import Executor

_KEY, _AFTERMATH = "opmatrix", "opmatrix-aftermath"


def _project_of(config: pytest.Config, request: Request) -> Project:
    if not request.bundle:
        return read_project(config)
    from opmatrix.planning.bundle.archive import Archive  # here, since few runs have one

    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    with closing(Archive(request.bundle)) as archive:
        return archive.unpack_project(Path(folder.name), tuple(sys.path))


class MatrixRun:
    def __init__(self, config: pytest.Config, request: Request, tests: HandWritten) -> None:
        self._config = config
        workerinput = getattr(config, "workerinput", None)
        request = with_last_seed(config, request)
        results = None if workerinput else open_results(config, request)
        self._project = _project_of(config, request)
        self._selected: Set[str] | None = None
        """The ids of the cases that pytest's filters have left, once that is known."""
        narrowed = request.remembered
        if not request.remembered:
            given = bool(request.ids) or config.args_source is pytest.Config.ArgsSource.ARGS
            config.args = other_arguments(config, request) if given else []
            if request.job is not None:
                # This imports pydantic, which other runs do without.
                from opmatrix.plugin.job_tests import is_filtered, job_named

                job, replaced = job_named(request.job, self._project), given or bool(request.matrices)
                config.args = config.args if replaced else list(map(str, job.tests))
                narrowed = bool(job.tests) and (replaced or is_filtered(config, job))
        if workerinput:
            self._plan, threads = receive_plan(config, self._project)
            request = replace(request, seed=receive_seed(config))
        else:
            self._plan = self._make_plan(request, recording=results is not None)
            if narrowed:
                self._plan = replace(self._plan, origin=replace(self._plan.origin, narrowed=True))
            threads = self._plan.host.cores
            config.pluginmanager.register(
                PlanSender(self._project, replace(self._plan, omitted=()), request.seed)
            )
            self._closing = Closing(
                config, self._project, request, self._plan, self._selected_cases, results, tests
            )
            config.pluginmanager.register(self._closing)
            Summary(config, "exploration").lines += self._plan.origin.unexplored
        tests.plan_of_cases = self._plan
        self._request, self._threads = request, threads
        config.add_cleanup(self._close)

    @cached_property
    def _executor(self) -> "Executor":
        """What runs the cases. It is made late, since a listing and xdist's controller never need it."""
        from opmatrix.plugin.execute import Executor

        return Executor(self._config, self._project, self._plan, self._request, self._threads)

    def _close(self) -> None:
        if executor := vars(self).pop("_executor", None):
            executor.pool.close()

    def _make_plan(self, request: Request, recording: bool) -> Plan:
        counting, option = can_count_beyond(self._config), self._config.option
        request = replace(
            request,
            workers=local_workers(self._config),
            beside_tests=bool(self._config.args),
            count_beyond=counting,
            list_beyond=counting and bool(option.keyword or option.deselect),
        )
        try:
            return (plan_with_holes if recording and request.job else make_plan)(self._project, request)
        except Unfit as error:
            pytest.exit(str(error), pytest.ExitCode.TESTS_FAILED)
        except InputError as error:
            hint = " (--lf repeats the last failed matrix run; --cache-clear forgets it)"
            raise pytest.UsageError(f"{error}{hint if request.remembered else ''}") from None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self) -> None:
        """Prints a random seed at once, even under `-q`, so that a run which is killed can be repeated."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._config.option.opmatrix_seed == RANDOM:
            terminal.write_line(f"opmatrix: seed {self._request.seed}")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            for name, cases in itertools.groupby(self._plan.cases, lambda each: each.case.matrix):
                node = MatrixNode.named(name, collector, list(cases), lambda item: self._executor(item))
                report.result.append(node)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None]:
        """Deselects duplicates after all filters have run, so that no filter can drop a stand-in."""
        items = {item.planned.case.id: item for item in session.items if isinstance(item, CaseItem)}
        self._selected = items.keys()
        if (workeroutput := getattr(self._config, "workeroutput", None)) is not None:
            workeroutput[_KEY] = list(items)
        for planned in self._selected_cases():
            items[planned.case.id].planned = planned
        idle = dict.fromkeys(
            item for item in items.values() if item.planned.status in {Outcome.DUPLICATE, Outcome.UNAVAILABLE}
        )
        session.items[:] = [item for item in session.items if item not in idle]
        absent = [FindableItem.from_parent(session, name=each, nodeid=each) for each in self._plan.elsewhere]
        if absent:  # pytest takes the number of deselected items from the number that it has collected
            report = pytest.CollectReport("opmatrix-elsewhere", "passed", None, list(absent))
            self._config.hook.pytest_collectreport(report=report)
        if idle or absent:
            self._config.hook.pytest_deselected(items=[*idle, *absent])
        return (yield)

    def _selected_cases(self) -> list[PlannedCase]:
        selected = self._selected
        return dedupe([each for each in self._plan.cases if selected is None or each.case.id in selected])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem):
            item.annotate(report)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        if (selected := output.get(_KEY)) is not None:
            self._selected = frozenset(selected)
        if pickled := output.get(_AFTERMATH):
            self._closing.aftermaths.append(pickle.loads(pickled))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        pool = self._executor.pool if "_executor" in vars(self) else None
        loaded = []
        if self._config.option.opmatrix_results:  # this process has the conftests and the hand-written tests
            loaded = [Inventory(loaded_files())]
            loaded += [pool.inventory()] if pool else []
        self._close()  # now, so that a wrapper's final output comes before the summary
        aftermath = Aftermath(pool.deaths if pool else (), Inventory.of_all(loaded))
        if (workeroutput := getattr(self._config, "workeroutput", None)) is not None:
            workeroutput[_AFTERMATH] = pickle.dumps(aftermath)
        else:
            self._closing.aftermaths.append(aftermath)

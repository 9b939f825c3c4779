"""Gives marked tests their targets as pytest collects them, and then deselects those that don't run here."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import pytest

from opmatrix.base.errors import InputError, Location, located, refuse_other_systems, suggestion
from opmatrix.base.outcome import Outcome
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends
from opmatrix.planning.jobs.load import read_jobs
from opmatrix.planning.marked.host import why_not_for_tests
from opmatrix.planning.marked.model import MarkedPlan, PlannedTest
from opmatrix.planning.marked.planner import MarkedPlanner
from opmatrix.planning.plan import Plan
from opmatrix.planning.request import Request
from opmatrix.plugin.items import CaseItem
from opmatrix.plugin.marked import TARGETS, marks, naming
from opmatrix.plugin.marked.choose import Choice, choose
from opmatrix.plugin.marked.parametrize import add_parameters, takes_target, why_no_target
from opmatrix.plugin.rootdir import read_project


class Collection:
    """The hand-written tests that pytest has collected so far. `plan` is that of the run's cases, if any."""

    def __init__(self, config: pytest.Config, request: Request, plan: Plan | None) -> None:
        self._config, self._request, self._plan = config, request, plan
        self._line_of = functools.cache(marks.find_line)
        self._choices: dict[int, Choice] = {}
        """The targets of all test functions, by the `id` of the value that the test gets."""
        self._used: dict[object, bool] = {}
        """For each class or module with `matrix_targets`, whether a test in it takes a target."""
        self._works = naming.WorkNumbers()
        self._marked: list[pytest.Item] = []
        self._error: InputError | None = None
        with self._deferring_errors():
            refuse_other_systems()
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        self._backends = self._stack.enter_context(Backends())
        self._planner = MarkedPlanner(
            self._backends, request, read_jobs(read_project(config)) if request.job else ()
        )

    @contextmanager
    def _deferring_errors(self) -> Iterator[None]:
        """Keeps an error for `finish`. In a collector, it would get a traceback and the wrong status."""
        try:
            yield
        except InputError as error:
            self._error = self._error or error

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        if not takes_target(metafunc):
            return
        self._used[node := marks.owner(metafunc.definition)] = True
        with self._deferring_errors():
            marker = marks.read_targets(node, self._line_of(node, TARGETS))
            choices = list(choose(marker, self._request.given, self._planner.here))
            self._choices |= {id(each.parameter.values[0]): each for each in choices}
            add_parameters(metafunc, [each.parameter for each in choices])

    def check(self, item: pytest.Item) -> None:
        """Checks a test's markers before any filter, so that a mistake shows whichever tests are selected."""
        self._works.number(item, targeted=bool(self._choice(item)))
        self._marked.append(item)
        with self._deferring_errors():
            for prerequisite in marks.read_prerequisites(item, self._line_of):
                with located(prerequisite.where):
                    for target in prerequisite.targets:
                        self._planner.here.resolve(target)
            if (node := marks.owner(item)) and not self._choice(item):
                if node is item:
                    raise self._no_target(node, getattr(item, "originalname", item.name))
                self._used.setdefault(node, False)

    def finish(self, session: pytest.Session) -> MarkedPlan:
        """Plans the tests that pytest's filters have left, and skips or deselects them as the plan says."""
        items = [item for item in session.items if not isinstance(item, CaseItem)]
        with self._stack:
            self._refuse_bad_input()
            plan = self._planner.plan([self._test(*each) for each in enumerate(items)], self._demanded())
        dropped: dict[pytest.Item, None] = {}
        for item, test in zip(items, plan.tests, strict=True):
            if not test.kept:
                dropped[item] = None
            elif test.status is Outcome.SKIPPED:
                item.add_marker(pytest.mark.skip(reason=test.reason))
            elif spelling := test.declared.spelling:
                item.user_properties += [("target", spelling), ("resolved_target", str(test.resolved.target))]
        if dropped:
            session.items[:] = [item for item in session.items if item not in dropped]
            self._config.hook.pytest_deselected(items=list(dropped))
        kept = set(items)
        return replace(plan, filtered=tuple(each.nodeid for each in self._marked if each not in kept))

    def _refuse_bad_input(self) -> None:
        if self._error:
            raise self._error
        options, rerun = (*self._request.given, *self._request.demanded), self._reruns()
        # After a node id or --lf, pytest may not have looked at the tests that do take a target.
        if not (rerun or any("::" in each for each in self._config.args)):
            for node in (node for node, used in self._used.items() if not used):
                raise self._no_target(node, "every test here")
        if self._plan or not options:
            return
        if not (self._choices or rerun):
            raise InputError(
                f"--matrix-target and --matrix-require need a matrix or a test marked {TARGETS}; "
                "add --matrix=NAME, or the path of such tests"
            )
        for each in options:
            self._planner.here.declared(each)

    def _demanded(self) -> dict[Declared, str]:
        """Returns the targets of `--matrix-require` that some collected test has, with their identities."""
        collected = {each.declared for each in self._choices.values()}
        codes = {self._code_of(each) for each in collected if self._request.demanded} - {None}
        of_cases = {
            each.spelling for each in (self._plan.requirements if self._plan else ()) if each.explicit
        }
        demanded = {}
        for each in self._request.demanded:
            if collected and self._code_of(each) in codes:
                demanded[each] = self._planner.here.declared(each).identity
            elif not (each.spelling in of_cases or self._reruns()):
                hint = (
                    f"; {suggestion(each.spelling, (it.spelling for it in collected))}" if collected else ""
                )
                raise InputError(f"the run has no case or marked test on {each.spelling!r}{hint}", each.where)
        return demanded

    def _code_of(self, declared: Declared) -> object:
        """Returns a value that targets of the same code share, or `None` if no test can take this one."""
        if why_not_for_tests(self._backends, declared.target):
            return None
        resolved = self._planner.here.declared(declared)
        return resolved.identity or resolved.target

    def _reruns(self) -> bool:
        """Whether `--lf` narrows this run. With no failure on record, it collects everything."""
        return bool(self._config.getoption("lf", False) and self._config.cache.get("cache/lastfailed", {}))

    def _no_target(self, node: object, name: str) -> InputError:
        return InputError(why_no_target(node, name), self._line_of(node, TARGETS))

    def _choice(self, item: pytest.Item) -> Choice | None:
        return self._choices.get(id(naming.parameters(item).get("target")))

    def _test(self, position: int, item: pytest.Item) -> PlannedTest:
        choice, prerequisites = self._choice(item), marks.read_prerequisites(item, self._line_of)
        work = self._works.number(item, targeted=bool(choice))
        test = PlannedTest(
            item.nodeid, position, str(item.path), naming.shard_name(item), work, prerequisites
        )
        if choice or prerequisites:
            test = replace(test, where=Location(item.location[0], (item.location[1] or 0) + 1))
        if not choice:
            return test
        return replace(
            test,
            declared=choice.declared,
            preference=(*naming.preference(item), choice.position),
            named=any(each.endswith(f"::{item.name}") for each in self._config.args),
            status=Outcome.EXCLUDED if choice.excluded else Outcome.RUN,
            reason=choice.excluded,
        )

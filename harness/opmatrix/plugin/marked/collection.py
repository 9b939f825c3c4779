"""Gives marked tests their targets as they are collected, and then keeps those that this run has."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import pytest

from opmatrix.base.errors import InputError, Location, refuse_other_systems
from opmatrix.base.outcome import Outcome
from opmatrix.matrix.load import declare
from opmatrix.planning.jobs.load import read_jobs
from opmatrix.planning.jobs.model import line_ups_of
from opmatrix.planning.marked.choose import Choice, choose
from opmatrix.planning.marked.model import Entry, Roster
from opmatrix.planning.marked.planner import MarkedPlanner, Order
from opmatrix.planning.plan import Plan, Shard
from opmatrix.planning.request import Request
from opmatrix.plugin.items import CaseItem
from opmatrix.plugin.marked import TARGETS, marks, naming
from opmatrix.plugin.marked.parametrize import add_parameters, parameter, takes_target, why_no_target
from opmatrix.plugin.marked.value import TargetText
from opmatrix.plugin.rootdir import read_project


@dataclass(frozen=True)
class _Slot:
    """One of a test function's targets."""

    choice: Choice
    position: int
    value: TargetText


class Collection:
    def __init__(self, config: pytest.Config, request: Request | None, plan: Plan | None) -> None:
        self._config = config
        self._plan = plan
        self._places = marks.Places()
        self._slots: dict[int, _Slot] = {}
        """By the `id` of their value."""
        self._used: dict[object, bool] = {}
        """For each class or module with `matrix_targets`, whether a test in it takes a target."""
        self._works = naming.Works()
        self._numbers: dict[pytest.Item, int] = {}
        self._marked: list[pytest.Item] = []
        self._error: InputError | None = None
        self._order = Order()
        with self._deferring():
            refuse_other_systems()
            self._order = self._read_order(request)
        self._planner = MarkedPlanner(self._order)
        config.add_cleanup(self._planner.close)

    def _read_order(self, request: Request | None) -> Order:
        option = self._config.option
        spellings = request.targets if request else option.opmatrix_target
        given = tuple(declare(each, Location("--matrix-target")) for each in spellings)
        demanded = tuple(declare(each, Location("--matrix-require")) for each in option.opmatrix_require)
        if plan := self._plan:
            jobs = read_jobs(read_project(self._config)) if plan.job else ()
            # A test goes only to a job that runs whenever this one does.
            beside = line_ups_of(plan.job, plan.mode, jobs)
            jobs = tuple(job for job in jobs if all(job.name in each for each in beside))
            return Order(given, demanded, plan.shard, plan.job, jobs)
        return Order(given, demanded, option.opmatrix_shard and Shard(*option.opmatrix_shard))

    @contextmanager
    def _deferring(self) -> Iterator[None]:
        """Raised in a collector, bad input would get a traceback and the wrong exit status."""
        try:
            yield
        except InputError as error:
            self._error = self._error or error

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        node = marks.owner(metafunc.definition)
        where = self._places.of(node, TARGETS)
        if not takes_target(metafunc):
            return
        self._used[node] = True
        with self._deferring():
            written = marks.read_targets(node, where)
            choices = choose(
                written.marker,
                self._order.given,
                lambda: marks.default_targets(where),
                self._planner.meaning,
                self._planner.only_for_matrices,
            )
            slots = [_Slot(each, index, self._value(each)) for index, each in enumerate(choices)]
            self._slots |= {id(each.value): each for each in slots}
            add_parameters(metafunc, [parameter(each.choice, each.value, written) for each in slots])

    def _value(self, choice: Choice) -> TargetText:
        declared = choice.declared
        if self._planner.only_for_matrices(declared.target):
            return TargetText.of("", declared.target.kind, declared.spelling)
        kind = self._planner.meaning(declared).target.kind
        as_written = not declared.spelling.startswith("{")
        spelling = declared.spelling if as_written else str(declared.target)
        return TargetText.of(self._planner.text(declared), kind, spelling)

    def check(self, item: pytest.Item) -> None:
        """Before any filter, so that a mistake shows whichever tests are selected."""
        self._number(item)
        self._marked.append(item)
        with self._deferring():
            for condition in self._places.conditions(item):
                for target in condition.targets:
                    self._planner.meaning(declare(str(target), condition.where))
            if (node := marks.owner(item)) and not self._slot(item):
                if node is item:
                    raise self._no_target(node, getattr(item, "originalname", item.name))
                self._used.setdefault(node, False)

    def _no_target(self, node: object, name: str) -> InputError:
        return InputError(why_no_target(node, name), self._places.of(node, TARGETS))

    def finish(self, session: pytest.Session) -> Roster:
        items = [item for item in session.items if not isinstance(item, CaseItem)]
        with closing(self._planner):
            self._refuse_bad_input()
            collected = {each.choice.declared for each in self._slots.values()}
            roster = self._planner.plan(
                list(map(self._entry, items)), self._order, collected, self._excused()
            )
        dropped: dict[pytest.Item, None] = {}
        for item, entry in zip(items, roster.entries, strict=True):
            if not entry.kept:
                dropped[item] = None
            elif entry.status is Outcome.SKIPPED:
                item.add_marker(pytest.mark.skip(reason=entry.reason))
            elif slot := self._slot(item):
                item.user_properties += [
                    ("target", slot.choice.declared.spelling),
                    ("resolved_target", str(self._planner.meaning(slot.choice.declared).target)),
                ]
        if dropped:
            session.items[:] = [item for item in session.items if item not in dropped]
            self._config.hook.pytest_deselected(items=list(dropped))
        kept = set(items)
        return replace(roster, filtered=tuple(each.nodeid for each in self._marked if each not in kept))

    def _refuse_bad_input(self) -> None:
        if self._error:
            raise self._error
        rerun = self._reruns()
        # After a node id or --lf, pytest may not have looked at the tests that do take a target.
        if not (rerun or any("::" in each for each in self._config.args)):
            for node in (node for node, used in self._used.items() if not used):
                raise self._no_target(node, "every test here")
        if self._plan or not (options := (*self._order.given, *self._order.demanded)):
            return
        if not (self._slots or rerun):
            raise InputError(
                f"--matrix-target and --matrix-require need a matrix or a test marked {TARGETS}; "
                "add --matrix=NAME, or the path of such tests"
            )
        for each in options:
            self._planner.meaning(each)

    def _excused(self) -> set[str]:
        """The demanded targets that no test need have."""
        if self._reruns():
            return {each.spelling for each in self._order.demanded}
        return {each.spelling for each in (self._plan.requirements if self._plan else ()) if each.explicit}

    def _reruns(self) -> bool:
        """With no failure on record, `--lf` collects everything."""
        return bool(self._config.getoption("lf", False) and self._config.cache.get("cache/lastfailed", {}))

    def _slot(self, item: pytest.Item) -> _Slot | None:
        return self._slots.get(id(naming.parameters(item).get("target")))

    def _number(self, item: pytest.Item) -> int:
        if item not in self._numbers:
            self._numbers[item] = self._works.number(item, bool(self._slot(item)))
        return self._numbers[item]

    def _entry(self, item: pytest.Item) -> Entry:
        name, conditions = naming.shard_name(item), self._places.conditions(item)
        entry = Entry(item.nodeid, str(item.path), name, self._number(item), conditions=conditions)
        if (slot := self._slot(item)) or conditions:
            entry = replace(entry, where=Location(item.location[0], (item.location[1] or 0) + 1))
        if not slot:
            return entry
        return replace(
            entry,
            declared=slot.choice.declared,
            preference=(*naming.doubts(item), slot.position),
            named=any(each.endswith(f"::{item.name}") for each in self._config.args),
            status=Outcome.EXCLUDED if slot.choice.excluded else Outcome.RUN,
            reason=slot.choice.excluded,
        )

"""Follows the tests of a module as pytest would run them: with marks, parameters and fixtures."""

import ast
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opmatrix.commands.audit.suites import conditions, lists, marks
from opmatrix.commands.audit.suites.calls import Follower
from opmatrix.commands.audit.suites.events import Count, Purpose
from opmatrix.commands.audit.suites.hardware import NONE, Guards, topics
from opmatrix.commands.audit.suites.marks import Axis
from opmatrix.commands.audit.suites.operations import MORE, length, spread
from opmatrix.commands.audit.suites.spelling import kind_of
from opmatrix.commands.audit.suites.turns import Turn, guards_of, rows_as_run, stand_ins
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Function,
    Items,
    Scope,
    Value,
    has_targets,
    leaves,
    text_of,
)

_CHOOSES = re.compile(r"keywords|_markers|closest_marker|nodeid|\.name\b")
_SET_UP = ("setup_module", "setUpModule", "setup_class", "setUpClass", "setup_method", "setup", "setUp")


@dataclass(frozen=True)
class Test:
    function: Function
    name: str
    owners: tuple[Scope, ...]
    """The test's classes, its module and its conftest files, with the nearest first."""

    def find(self, name: str) -> Value | None:
        for owner in self.owners:
            value = owner.names.get(name)
            if isinstance(value, Call) or marks.fixture_of(value):
                return value
        return None

    @property
    def marks(self) -> list[Value]:
        own = [owner for owner in self.owners if owner.path == self.owners[0].path]
        inherited = [(*owner.decorators, owner.names.get("pytestmark", UNKNOWN)) for owner in own]
        return [*self.function.decorators, *itertools.chain(*inherited)]

    @property
    def tvm_plugin(self) -> bool:
        plugins = (owner.names.get("pytest_plugins", UNKNOWN) for owner in self.owners)
        return Const("tvm.testing.plugin") in leaves(plugins)


def collect(owners: tuple[Scope, ...]) -> Iterator[Test]:
    scope = owners[0]
    for name, value in list(scope.names.items()):
        if isinstance(value, Function) and name.startswith("test") and not marks.fixture_of(value):
            if value.scope.path == scope.path:
                yield Test(value, f"{scope.name}.{name}".lstrip("."), owners)
        elif isinstance(value, Scope) and value.parent is scope and _holds_tests(name, value):
            yield from collect((value, *owners))


def _holds_tests(name: str, scope: Scope) -> bool:
    return "test" in name.lower() or scope.names.get("__test__") == Const(True)


def cases_of(test: Test, whole: Follower) -> Iterator[Follower]:
    """Yield a frame for each distinct choice of targets. `whole` records the lists of them."""
    axes = list(filter(None, map(marks.axis_of, leaves(test.marks))))
    for at, axis in enumerate(axes):
        if test.tvm_plugin and "target" in axis.names:
            axes[at] = replace(axis, rows=tuple(map(marks.marked_by_tvm, axis.rows)))
    wanted = [*_implied(test), *_arguments(test.function)]
    axes += _fixture_axes(test, wanted, axes, whole)
    axes = [replace(axis, rows=stand_ins(axis.rows)) for axis in axes]
    for axis in axes:
        whole.note_unknown(axis.rows, axis.name)
    varied = [axis for axis in axes if any(map(has_targets, axis.rows)) or length(axis.rows) == 1]
    offered = [axis for axis in varied if lists.is_offered(axis.rows, axis.name)]
    times = _cases([axis for axis in axes if axis not in varied])
    shared = (frozenset.intersection(*map(_marks_of, axis.rows)) for axis in axes if axis.rows)
    whole.guards |= marks.guards_of(test.marks).union(*shared, *map(_skipped_without, test.owners))
    turns: dict[Value, Turn] = {}
    choices = itertools.product(*(Counter(axis.rows).items() for axis in varied))
    for choice in choices:
        whole.state.spend(10)
        count = math.prod((count for _, count in choice), start=times)
        case = Follower(whole.state, test.owners[0], guards=whole.guards, times=count)
        rows = {axis: row for axis, (row, _) in zip(varied, choice, strict=True)}
        case.guards |= NONE.union(*(_marks_of(row) | guards_of(row) for row in rows.values()))
        yield case
        _run(test, case, wanted, dict.fromkeys(axes, UNKNOWN) | rows)
        for axis, row in rows.items():
            if axis in offered:
                case.offer(row, axis.name)
            events, guards = turns[row][1:] if row in turns else ([], case.lasting)
            turns[row] = Turn(lists.called(axis.name, row), [*events, *case.events], guards & case.lasting)
    for axis in varied:
        with whole.under(times=_cases([other for other in axes if other is not axis])):
            run = rows_as_run([turns[row] for row in axis.rows if row in turns])
            whole.note_rows(Purpose.MARKED if axis.deduplicated else Purpose.ITERATED, run, axis.name)


def _marks_of(row: Value) -> Guards:
    return (row.marks or NONE) if isinstance(row, Items) else NONE


@functools.lru_cache(maxsize=8)
def _skipped_without(owner: Scope) -> Guards:
    """Return the hardware without which a conftest's hook skips its tests, whatever their marks."""
    hook = owner.names.get("pytest_collection_modifyitems")
    source = ast.unparse(hook.node) if isinstance(hook, Function) else ""
    skips_all = "mark.skip" in source and not _CHOOSES.search(source)
    return NONE.union(*map(topics, re.findall(r"\bif .*", source))) if skips_all else NONE


def _cases(axes: Sequence[Axis]) -> Count:
    return math.prod((length(axis.rows) or 1 for axis in axes), start=1.0)


def _arguments(function: Function) -> list[str]:
    spec = function.node.args
    return [arg.arg for arg in (*spec.args, *spec.kwonlyargs) if arg.arg not in function.defaults]


@functools.lru_cache(maxsize=8)
def _autouse(owner: Scope) -> list[str]:
    fixtures = ((name, marks.fixture_of(value)) for name, value in owner.names.items())
    return [name for name, it in fixtures if it and conditions.truth(it.keywords.get("autouse", UNKNOWN))]


def _implied(test: Test) -> Iterator[str]:
    for owner in test.owners:
        yield from _autouse(owner)
    for mark in leaves(test.marks):
        if isinstance(mark, Call) and mark.last == "usefixtures":
            yield from filter(None, map(text_of, mark.args))


def _fixture_axes(test: Test, wanted: Sequence[str], marked: Sequence[Axis], whole: Follower) -> list[Axis]:
    seen = {name for axis in marked for name in axis.names}
    axes = []
    for name in (queue := list(wanted)):
        if name in seen:
            continue
        seen.add(name)
        if (value := test.find(name)) is None and (whole.scope.has_tvm or test.tvm_plugin):
            queue += ["target"] * (name == "dev")
            if name == "target":
                axes.append(Axis((name,), _default_rows(test, whole)))
        if axis := marks.axis_of(marks.fixture_of(value) or value, name):
            seen.update(axis.names)
            axes.append(axis)
        queue += _arguments(value) if isinstance(value, Function) else []
    return axes


def _default_rows(test: Test, whole: Follower) -> tuple[Value, ...]:
    """Return the values of a `target` that nothing defines. Only a hook, such as TVM's, can supply it."""
    hooks = (owner.names.get("pytest_generate_tests") for owner in test.owners)
    sources = [ast.unparse(hook.node) for hook in hooks if isinstance(hook, Function)]
    if any("'target" in source and "auto_parametrize_target" not in source for source in sources):
        return (MORE,)
    calls = (mark for mark in leaves(test.marks) if isinstance(mark, Call) and mark.last == "exclude_targets")
    excluded = {text_of(each) for call in calls for each in call.args}  # TVM excludes only whole kinds
    return tuple(row for row in whole.state.defaults() if kind_of(text_of(row) or "") not in excluded)


def _run(test: Test, case: Follower, wanted: Sequence[str], rows: dict[Axis, Value]) -> None:
    values: dict[str, Value] = {}
    params: dict[str, Value] = {}
    for axis, row in rows.items():
        single = len(axis.names) == 1 and not (isinstance(row, Items) and row.marks is not None)
        cells = (row,) if single else spread(row)
        for name, cell in itertools.zip_longest(axis.names, cells[: len(axis.names)]):
            through_fixture = axis.indirect and marks.fixture_of(test.find(name))
            (params if through_fixture else values)[name] = UNKNOWN if cell in (None, MORE) else cell
    if test.owners[0].parent:  # it is a class
        values["self"] = values["cls"] = replace(test.owners[0], names=dict(test.owners[0].names))

    def fixture(name: str) -> Value:
        if name not in values:
            values[name] = UNKNOWN  # a fixture may ask for the one that it overrides
            if isinstance(function := test.find(name), Function):
                request = Scope(function.scope.path, names={"param": params.get(name, UNKNOWN)})
                given = {
                    each: request if each == "request" else fixture(each) for each in _arguments(function)
                }
                values[name] = case.invoke(function, given)
        return values[name]

    for owner, name in itertools.product(reversed(test.owners), _SET_UP):
        if isinstance(set_up := owner.names.get(name), Function):
            case.invoke(set_up, {each: values[each] for each in _arguments(set_up) if each in values})
    for name in wanted:
        fixture(name)
    case.invoke(test.function, {name: values[name] for name in _arguments(test.function)})

"""Reads from decorators and marks the guards that they set, and the values that they give to arguments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from opmatrix.commands.audit.suites import conditions
from opmatrix.commands.audit.suites.hardware import (
    NONE,
    SKIPPED,
    SOFTWARE,
    TOLERATED,
    Guards,
    of_kind,
    topics,
)
from opmatrix.commands.audit.suites.operations import spread
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Function,
    Items,
    Opaque,
    Value,
    guarded,
    items,
    leaves,
    text_of,
    with_targets,
)

_KEPT = re.compile(
    r"pytest\.mark\.\w+|unittest\.skip\w*|(pytest|tvm\.testing(\.utils)?)\.fixture"
    r"|(tvm\.testing(\.utils)?\.)?(parametrize|exclude|known_failing)_targets|tvm\.testing(\.utils)?\.parameters?"
)


@dataclass(frozen=True, eq=False)
class Axis:
    names: tuple[str, ...]
    rows: tuple[Value, ...]
    indirect: bool = False
    """True if the values go to the fixture of that name, as `request.param`."""
    deduplicated: bool = False

    @property
    def name(self) -> str:
        return ",".join(self.names)


def declared(call: Call) -> Value | None:
    """Return the value of a call that declares something to pytest, or `None` for any other call."""
    if call.name == "pytest.param":
        marks = guards_of([call.keywords.get("marks", UNKNOWN)])
        row = guarded(items(call.args), marks)
        return replace(row, marks=marks) if isinstance(row, Items) else row
    return call if _KEPT.fullmatch(call.name) else None


def guards_of(marks: Iterable[Value]) -> Guards:
    return NONE.union(*map(_guards, leaves(marks)))


def _guards(mark: Value) -> Guards:
    if isinstance(mark, Function):
        return topics(mark.name)
    if isinstance(mark, Opaque) and _KEPT.fullmatch(mark.name):
        mark = Call(mark.name, (), {})
    if not isinstance(mark, Call):
        expected = isinstance(mark, Opaque) and mark.name == "unittest.expectedFailure"
        return frozenset({TOLERATED}) if expected else conditions.about([mark])
    if mark.last == "skip":
        return frozenset({SKIPPED})
    if mark.last in {"skipif", "skipIf", "skipUnless", "xfail"}:
        return _conditional(mark)
    named = conditions.kinds_in(mark.args)
    if mark.last == "matrix_requires":
        return (conditions.about(mark.everything) | named) - {SOFTWARE} or frozenset({TOLERATED})
    if re.match(r"pytest\.mark\.(?!(parametrize|matrix_targets|filterwarnings)$)", mark.name):
        return topics(mark.last) | conditions.about(mark.without_reason) | named
    return NONE


def _conditional(mark: Call) -> Guards:
    always = frozenset({TOLERATED if mark.last == "xfail" else SKIPPED})
    if (condition := mark.argument(0, "condition")) is None:
        return always
    if (source := text_of(condition)) is not None:
        return topics(source)
    if mark.last == "skipUnless":
        condition = conditions.negated(condition)
    if (known := conditions.truth(condition)) is not None:
        return always if known else NONE
    if_skipped, if_run = conditions.sides(condition)
    # The reason is all there is to go by when the condition is someone else's flag.
    return if_run or (NONE if if_skipped else conditions.about([mark.argument(1, "reason") or UNKNOWN]))


def axis_of(mark: Value | None, name: str = "") -> Axis | None:
    """Return the values that a mark gives to arguments, or that the parameter or fixture `name` takes."""
    match mark:
        case Call(last="parametrize_targets", args=rows) if rows:
            return Axis(("target",), tuple(map(marked_by_tvm, rows)))
        case Call(last="matrix_targets", args=rows):
            return Axis(("target",), tuple(map(vouched_for, leaves(rows))), deduplicated=True)
        case Call(last="parametrize"):
            rows = spread(mark.argument(1, "argvalues") or UNKNOWN)
            indirect = conditions.truth(mark.keywords.get("indirect", Const(False)))
            return Axis(_names(mark.argument(0, "argnames") or UNKNOWN), rows, indirect is not False)
        case Call(last="parameters", keywords={"names": names}):
            return Axis((*_names(names), ""), mark.args)  # the empty name makes a row of one value unpack too
        case Call(last="parameter" | "parameters"):
            by_dict = mark.keywords.get("by_dict")
            return Axis((name,), by_dict.values if isinstance(by_dict, Items) else mark.args)
        case Call(last="fixture", keywords={"params": params}):
            return Axis((name,), spread(params), indirect=True)
    return None


def _names(spelled: Value) -> tuple[str, ...]:
    words = text_of(spelled) or ",".join(text_of(each) or "?" for each in spread(spelled))
    return tuple(words.replace(",", " ").split())


def marked_by_tvm(row: Value) -> Value:
    """Add the guard by which TVM skips a target whose kind of device is missing. It ignores the CPU."""
    return with_targets(row, lambda each: replace(each, guards=each.guards | of_kind(each.text), sure=True))


def vouched_for(row: Value) -> Value:
    """Guard a target that runs only where it can, as those of the default list and of our marker do."""
    return with_targets(marked_by_tvm(row), lambda each: guarded(each, frozenset({each.text})))


def fixture_of(value: Value | None) -> Call | None:
    for mark in value.decorators if isinstance(value, Function) else ():
        if isinstance(mark, Call | Opaque) and mark.name.endswith(".fixture"):
            return mark if isinstance(mark, Call) else Call(mark.name, (), {})
    return None

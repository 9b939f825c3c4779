"""The state of one body of code while it is followed."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from opmatrix.commands.audit.suites import lists, spelling
from opmatrix.commands.audit.suites.events import MANY, MODULE, Count, Event, Listing, Purpose, Use, UseKind
from opmatrix.commands.audit.suites.hardware import NONE, Guards
from opmatrix.commands.audit.suites.operations import dict_target, length
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Const,
    Function,
    Items,
    Scope,
    Spelled,
    Spot,
    Value,
    items,
    options,
)

_MOST_STEPS = 200_000


class Exit(Enum):
    LEAVES = auto()
    """The block ends by `return`, `continue` or `break`."""
    SKIPS = auto()
    FAILS = auto()


class TooLongError(Exception):
    """A test has used up its budget of steps, which is needed because loops and calls multiply."""


@dataclass
class FileState:
    """The state that all the frames of one file share."""

    load: Callable[[Path, str, int], Scope | None]
    """Finds the module that a file imports, by name and level, if its source is available."""
    defaults: Callable[[], tuple[Value, ...]]
    """Returns the targets that TVM gives to a test that names none."""
    functions: dict[ast.AST, Function] = field(default_factory=dict)
    followed: set[ast.AST] = field(default_factory=set)
    summaries: dict[object, "Frame"] = field(default_factory=dict)
    """The frames of finished calls, whose events and result don't depend on the caller's guards."""
    stack: list[ast.AST] = field(default_factory=list)
    steps: int = 0
    abandoned: list[Spot] = field(default_factory=list)

    @contextmanager
    def limited(self, where: Spot) -> Iterator[None]:
        """Give a piece of code its own budget of steps, and record its place if it can't be followed."""
        self.steps = 0
        try:
            yield
        except (TooLongError, RecursionError):
            self.abandoned.append(where)

    def spend(self, steps: int = 1) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise TooLongError


@dataclass
class Frame:
    state: FileState
    scope: Scope
    in_function: bool = False
    events: list[Event] = field(default_factory=list)
    guards: Guards = NONE
    lasting: Guards = NONE
    """The guards that skip the whole test, and so outlast a loop or a call."""
    times: Count = 1
    """How often the current statement is reached."""
    ambient: Value = UNKNOWN
    """The target of the enclosing `with`, or else the last that was built."""
    results: list[Value] = field(default_factory=list)
    yielded: list[Value] = field(default_factory=list)
    collects: bool = False
    """True in a comprehension, whose entries are what it yields."""
    passing: set[str] = field(default_factory=set)
    """The names of loop variables and arguments, which only pass on an entry of some list."""
    constant: str = ""
    """The constant or function that is being defined."""

    def qualified(self, name: str) -> str:
        return ".".join(filter(None, (self.scope.name, name)))

    def spot(self, node: ast.expr | ast.stmt, nth: int = 0) -> Spot:
        owner = self.qualified(self.constant) or MODULE
        return Spot(str(self.scope.path), node.lineno, node.col_offset + nth, owner)

    def spelled(self, value: Value, node: ast.expr | ast.stmt, nth: int = 0) -> Value:
        """Turn a string or a dict into a `Spelled` if it could be a target. Return others unchanged."""
        text = value.value if isinstance(value, Const) else dict_target(value)
        if not isinstance(text, str) or not spelling.is_target(text):
            return value
        sure = text.strip() in self.scope.bare_kinds or spelling.is_unmistakable(text)
        return Spelled(text, self.spot(node, nth), self.guards, sure)

    def respelled(self, value: Value, node: ast.expr) -> Value:
        """Like `spelled`, but also for each part of `"llvm;cuda".split(";")`."""
        if not isinstance(value, Items):
            return self.spelled(value, node)
        return items(self.spelled(each, node, index) for index, each in enumerate(value.values))

    def record(self, event: Use | Listing, times: Count = 1) -> None:
        if not self.guards <= event.guards:
            event = replace(event, guards=event.guards | self.guards)
        self.events.append((event, self.times * times))

    def use(self, how: UseKind, targets: Iterable[Spelled | None]) -> None:
        for target in targets:
            self.record(Use(how, target, NONE))

    def note_rows(self, purpose: Purpose, rows: Sequence[Value], name: str) -> None:
        if entries := lists.entries_of(rows, name):
            self.state.spend(len(entries) // 10)
            self.record(Listing(purpose, entries, NONE))

    def note_unknown(self, rows: Sequence[Value], name: str) -> None:
        """Record that a variable such as `target` takes values that the source doesn't give."""
        if length(rows) == MANY and self.scope.has_tvm and re.search(r"\b(target|tgt)\b", name):
            self.use(UseKind.TAKES_UNKNOWN, [None])

    def note_list(self, purpose: Purpose, value: Value, name: str) -> None:
        for each in options(value):
            if isinstance(each, Items) and each.has_targets and each.keys is None and each.marks is None:
                self.note_rows(purpose, each.values, name)

    def note_held(self, value: Value, name: str) -> None:
        """Record a list that is returned or held in a dict. A tuple there is often a target and its host."""
        if isinstance(value, Items) and (not value.is_tuple or lists.is_plural(name)):
            self.note_list(Purpose.DECLARED, lists.called(name, value), name)

    def offer(self, row: Value, name: str) -> None:
        """Record that a test is given a target. It is taken to need it unless its uses show otherwise."""
        self.use(UseKind.LISTS, (each.target for each in lists.entries_of([lists.called(name, row)], name)))

    def skip_unless(self, guards: Guards) -> None:
        self.guards |= guards
        self.lasting |= guards

    @contextmanager
    def under(self, guards: Guards = NONE, times: Count = 1) -> Iterator[None]:
        before = self.guards, self.times
        self.guards, self.times = self.guards | guards, self.times * times
        try:
            yield
        finally:
            self.guards, self.times = before[0] | self.lasting, before[1]

"""Follows branches and loops, keeping track of the guards that hold."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence

from opmatrix.commands.audit.suites import conditions, lists
from opmatrix.commands.audit.suites.events import MANY, Count, Purpose, UseKind, iterated
from opmatrix.commands.audit.suites.expressions import Expressions
from opmatrix.commands.audit.suites.frame import Exit
from opmatrix.commands.audit.suites.hardware import NONE, SKIPPED, TOLERATED, Guards
from opmatrix.commands.audit.suites.operations import CHANGES, MORE, length, spread
from opmatrix.commands.audit.suites.turns import Turn, guards_of, rows_as_run, stand_ins
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Items,
    Opaque,
    Value,
    either,
    has_targets,
    options,
    text_of,
)

_MOST_WORDS = 32


class Flow(Expressions):
    def branch(self, node: ast.If) -> Exit | None:
        condition = self.value(node.test)
        if (known := conditions.truth(condition)) is not None:
            return self.block(node.body if known else node.orelse)
        if_true, if_false = conditions.sides(condition)
        return self._alternatives([(node.body, if_true), (node.orelse, if_false)])

    def choose(self, node: ast.Match) -> Exit | None:
        guards = conditions.about([self.value(node.subject)])
        return self._alternatives([*((case.body, guards) for case in node.cases), ((), NONE)])

    def _alternatives(self, branches: Sequence[tuple[Sequence[ast.stmt], Guards]]) -> Exit | None:
        names, guards, lasting, times = self.scope.names, self.guards, self.lasting, self.times
        about_hardware = any(own for _, own in branches)
        exits, survivors = [], []
        entered = gained = kept = reasons = NONE
        for body, own in branches:
            self.scope.names = dict(names) if body else names
            self.guards, self.lasting = guards | own, lasting
            self.times = times if about_hardware else MANY
            exits.append(left := self.block(body))
            if left is None:
                survivors.append(self.scope.names)
                entered, gained, kept = entered | own, gained | (self.guards - own), kept | self.lasting
            elif left is Exit.SKIPS and not about_hardware:
                reasons |= self.lasting - {SKIPPED}  # "needs a GPU" says what an unknown flag is for
        self.scope.names, self.times = names, times
        self.guards, self.lasting = guards | gained, lasting | kept
        _merge(names, survivors)
        if not survivors:
            return Exit.LEAVES if Exit.LEAVES in exits else exits[0]
        if Exit.SKIPS in exits:
            self.skip_unless(entered | reasons)
        elif Exit.LEAVES in exits:
            self.guards |= entered
        return None

    def loop(self, node: ast.For | ast.AsyncFor) -> None:
        for whole in options(self.value(node.iter))[: 1 if self.collects else None]:
            self.note_unknown(rows := spread(whole), ast.unparse(node.target))
            words = self.collects and len(rows) <= _MOST_WORDS and any(map(text_of, rows))
            if words or any(map(has_targets, rows)):
                listed = isinstance(whole, Items) and whole.keys is None and not self.collects
                self._unroll(node, rows if _passes_on(node) else stand_ins(rows), listed)
            else:
                self.bind(node.target, rows[0] if len(rows) == 1 and rows[0] is not MORE else UNKNOWN)
                self.repeat(node.body, length(rows) or MANY)
                self.yielded += [MORE] * self.collects
        self.block(node.orelse)

    def repeat(self, body: Sequence[ast.stmt], times: Count) -> None:
        lasting = self.lasting
        with self.under(times=times):
            if self.block(body) is Exit.SKIPS:
                self.lasting = lasting

    def _unroll(self, node: ast.For | ast.AsyncFor, rows: Sequence[Value], listed: bool) -> None:
        name, lasting = ast.unparse(node.target), self.lasting
        source = getattr(node.iter, "id", "") or getattr(node.iter, "attr", "")
        listed = listed and (lists.is_offered(rows, name) or lists.suggests_targets(source))
        turns, first = {}, len(self.yielded)
        for row, count in Counter(rows).items():
            self.bind(node.target, UNKNOWN if row is MORE else row, passing=True)
            with self.under(guards_of(row), MANY if row is MORE else count):
                start, made = len(self.events), len(self.yielded)
                if (left := self.block(node.body)) is None and listed:
                    self.offer(row, name)
                guards = self.guards | {SKIPPED} if left else self.guards
                turns[row], self.lasting = Turn(lists.called(name, row), self.events[start:], guards), lasting
            self.yielded[made:] = self.yielded[made:] * count + [MORE] * (self.collects and row is MORE)
        # A loop that passes its targets on only filters or wraps them, so it is judged where they are used.
        purpose = Purpose.DECLARED if any(map(has_targets, self.yielded[first:])) else Purpose.ITERATED
        self.note_rows(purpose, rows_as_run([turns[row] for row in rows]), name)

    def offer_untouched(self, arguments: Mapping[str, Value]) -> None:
        """Record as listed the targets in a function's arguments that none of its loops went through."""
        for name, value in arguments.items():
            rows = spread(value) if isinstance(value, Items) else (value,)
            if has_targets(value) and lists.is_offered(rows, name):
                looped = iterated(self.events)
                targets = (entry.target for entry in lists.entries_of(rows, name))
                self.use(UseKind.LISTS, [each for each in targets if each.text not in looped])

    def attempt(self, node: ast.Try | ast.TryStar) -> Exit | None:
        excuses = any(_excuses(handler) for handler in node.handlers)
        with self.under(frozenset({TOLERATED}) if excuses else NONE):
            left = self.block(node.body)
            gained = self.guards - {TOLERATED}
        self.guards |= gained
        if node.handlers:
            # `try: import pycuda`, or `try: tvm.cuda().compute_version`, is a probe if its handler leaves.
            tried = conditions.named_in(node.body) if excuses else NONE
            handlers = ((handler.body, NONE) for handler in node.handlers)
            left = self._alternatives([(node.orelse, tried), *handlers]) if left is None else None
        return self.block(node.finalbody) or left

    def within(self, node: ast.With | ast.AsyncWith) -> Exit | None:
        ambient, expected = self.ambient, False
        for item in node.items:
            value = self.value(item.context_expr)
            expected |= value == Opaque(TOLERATED)
            self.ambient = value if has_targets(value) else self.ambient
            if item.optional_vars:
                self.bind(item.optional_vars, value)
        entered = self.ambient
        if expected:
            with self.under(frozenset({TOLERATED})):
                self.block(node.body)
        left = None if expected else self.block(node.body)
        self.ambient = ambient if self.ambient is entered else self.ambient
        return left


def _passes_on(loop: ast.AST) -> bool:
    """Whether a loop may make a list of its rows, which then needs the real ones."""
    return any(
        isinstance(it, ast.Yield | ast.AugAssign) or getattr(it, "attr", "") in CHANGES
        for it in ast.walk(loop)
    )


def _merge(names: dict[str, Value], survivors: list[dict[str, Value]]) -> None:
    pairs = (pair for each in survivors if each is not names for pair in each.items())
    for name in {name for name, value in pairs if names.get(name) is not value}:
        names[name] = either(each[name] for each in survivors if name in each)


def _excuses(handler: ast.ExceptHandler) -> bool:
    """Whether an `except` clause turns a failure into a skip, or swallows it."""
    last = handler.body[-1]
    if isinstance(last, ast.Raise | ast.Expr):
        return "skip" in ast.unparse(last).lower()
    return isinstance(last, ast.Return | ast.Continue | ast.Pass)

"""Follows a comprehension, which either makes another list of targets or is a loop over one."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions, lists
from opmatrix.commands.audit.suites.events import Purpose
from opmatrix.commands.audit.suites.expressions import Expressions
from opmatrix.commands.audit.suites.hardware import SKIPPED
from opmatrix.commands.audit.suites.operations import MORE, length, spread
from opmatrix.commands.audit.suites.values import UNKNOWN, Const, Items, Value, guarded, has_targets, text_of

_MOST_UNROLLED = 32


class Comprehensions(Expressions):
    def comprehension(self, result: ast.expr, loops: list[ast.comprehension]) -> list[Value]:
        outer = self.scope
        self.scope = replace(outer, parent=outer, names={})
        try:
            return list(self._generate(result, loops))
        finally:
            self.scope = outer

    def _generate(self, result: ast.expr, loops: list[ast.comprehension]) -> Iterator[Value]:
        if not loops:
            yield guarded(self.value(result), self.guards)
            return
        whole = self.value(loops[0].iter)
        rows, times = spread(whole), None
        self.note_unknown(rows, ast.unparse(loops[0].target))
        targets = isinstance(whole, Items) and whole.has_targets
        if not targets and (len(rows) > _MOST_UNROLLED or not any(map(text_of, rows))):
            rows, times = (MORE,), length(rows) or None
        made: list[Value] = []
        entries = []
        for row in rows:
            self.state.spend()
            self.bind(loops[0].target, UNKNOWN if row is MORE else row, passing=True)
            tests = [self.value(test) for test in loops[0].ifs]
            condition = conditions.joined(tests, decisive=False) if tests else Const(True)
            guards = frozenset({SKIPPED})
            if conditions.truth(condition) is not False:
                guards = conditions.sides(condition)[0]
                with self.under(guards, times if row is MORE else 1):
                    made += [*self._generate(result, loops[1:]), *[MORE] * (row is MORE)]
            entries.append(guarded(row, guards))
        if targets:
            name = ast.unparse(loops[0].target)
            if any(map(has_targets, made)):  # it only filters or wraps, so it is judged where it is used
                self.note_list(Purpose.DECLARED, whole, name)
            else:
                self.note_rows(Purpose.ITERATED, [lists.called(name, each) for each in entries], name)
        yield from made

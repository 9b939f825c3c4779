"""Follows an expression."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions, lists, operations
from opmatrix.commands.audit.suites.events import Purpose
from opmatrix.commands.audit.suites.frame import Frame
from opmatrix.commands.audit.suites.hardware import SKIPPED, topics
from opmatrix.commands.audit.suites.operations import MORE, length, spread
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Function,
    Items,
    Opaque,
    Scope,
    Spelled,
    Value,
    either,
    guarded,
    has_targets,
    items,
    text_of,
)

_MOST_UNROLLED = 32


class Expressions(Frame, ABC):
    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    def value(self, node: ast.expr) -> Value:
        self.state.steps += 1
        match node:
            case ast.Name(name):
                return self.scope.find(name) or conditions.probe(name, topics(name))
            case ast.Constant(constant):
                return self.spelled(Const(constant), node) if type(constant) is str else Const(constant)
            case ast.Call():
                return self.call(node)
            case ast.Attribute(owner, name):
                return operations.attribute(self.value(owner), name)
            case ast.List(parts) | ast.Tuple(parts):
                return items(lists.in_company(self.entries(parts)), is_tuple=isinstance(node, ast.Tuple))
            case ast.Subscript(whole, ast.Slice() as part):
                return self._slice(self.value(whole), part)
            case ast.Subscript(whole, index):
                return operations.element(self.value(whole), self.value(index))
            case ast.BinOp(left, operator, right):
                return self.combined(self.value(left), operator, self.value(right), node)
            case ast.Compare(left, [comparison], [right]):
                first, second = self.value(left), self.value(right)
                if not isinstance(right, ast.List | ast.Tuple | ast.Set):
                    self.note_list(Purpose.LOOKED_UP, second, "targets")
                return conditions.compared(first, comparison, second)
            case ast.UnaryOp(ast.Not(), operand):
                return conditions.negated(self.value(operand))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return Const(-number)
            case ast.BoolOp(operator, parts):
                return self._boolean(parts, isinstance(operator, ast.Or))
            case ast.IfExp():
                return self._choice(node)
            case ast.Dict(keys, values):
                known = tuple(self.value(key) if key else MORE for key in keys)
                return self.table(items(map(self.value, values), known), node)
            case ast.Set(parts):
                return operations.distinct(lists.in_company(self.entries(parts)))
            case ast.JoinedStr(parts):
                return self.spelled(operations.string([self.value(part) for part in parts]), node)
            case ast.FormattedValue(inner) | ast.Await(inner) | ast.Starred(inner):
                return self.value(inner)
            case ast.ListComp(result, loops) | ast.GeneratorExp(result, loops):
                return items(self._comprehension(result, loops))
            case ast.SetComp(result, loops):
                return operations.distinct(self._comprehension(result, loops))
            case ast.DictComp(_, result, loops):
                self._comprehension(result, loops)
            case ast.Lambda():
                return self.function(node, "<lambda>")
            case ast.NamedExpr(name, inner):
                self.bind(name, named := self.value(inner))
                return named
            case ast.Yield(inner) if inner:
                self.yielded.append(guarded(self.value(inner), self.guards))
        return UNKNOWN

    def entries(self, nodes: Sequence[ast.expr], place: bool = True) -> list[Value]:
        """Evaluate a list's entries. A named target gets its name's position, which is the line to edit."""
        found: list[Value] = []
        for node in nodes:
            if type(node) is ast.Constant and type(node.value) is not str:  # by far the commonest
                found.append(Const(node.value))
                continue
            value = self.value(node)
            if isinstance(node, ast.Starred):
                found += operations.spliced(value)
            elif place and isinstance(value, Spelled) and self._is_constant(node):
                found.append(replace(value, spot=self.spot(node)))
            else:
                found.append(value)
        return found

    def table(self, table: Value, node: ast.expr) -> Value:
        value = self.spelled(table, node)
        if isinstance(value, Items) and value.has_targets:
            for key, each in zip(value.keys or (), value.values, strict=False):
                self.note_held(each, text_of(key) or "")
        return value

    def _is_constant(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and node.id not in self.passing)

    def combined(self, left: Value, operator: ast.operator, right: Value, node: ast.expr | ast.stmt) -> Value:
        if isinstance(operator, ast.Add):
            return self.spelled(operations.added(left, guarded(right, self.guards)), node)
        if isinstance(operator, ast.Mod) and (template := text_of(left)):
            values = right.values if isinstance(right, Items) else [right]
            return self.spelled(operations.filled(template, "%[sd]", values), node)
        if isinstance(operator, ast.BitOr) and isinstance(left, Items) and isinstance(right, Items):
            return operations.distinct(left.values + right.values) if left.keys is None else UNKNOWN
        if isinstance(operator, ast.Mult) and isinstance(left, Items) and left.has_targets:
            return items((*left.values, MORE))  # the repeats are deliberate
        return conditions.probe("", conditions.about(e for e in (left, right) if isinstance(e, Opaque)))

    def bind(self, pattern: ast.expr, value: Value, passing: bool = False) -> None:
        match pattern:
            case ast.Name(name):
                self.scope.names[name] = lists.called(name, value)
                if passing:
                    self.passing.add(name)
            case ast.Tuple(parts) | ast.List(parts) if isinstance(value, Call):  # `tvm.testing.parameters`
                names = [ast.unparse(part) for part in parts]
                fixtures = replace(value, keywords={"names": items(map(Const, names))})
                self.scope.names |= dict.fromkeys(names, fixtures)
            case ast.Tuple(parts) | ast.List(parts):
                cells = spread(value)
                if len(cells) != len(parts) or cells == (MORE,):  # `graph, lib, params = relay.build(...)`
                    cells = (value if isinstance(value, Opaque) and value.role else UNKNOWN,) * len(parts)
                for part, cell in zip(parts, cells, strict=True):
                    self.bind(part, cell, passing)
            case ast.Starred(inner):
                self.bind(inner, UNKNOWN)
            case ast.Attribute(owner, name):
                if isinstance(scope := self.value(owner), Scope):
                    scope.names[name] = lists.called(name, value)
                    self.state.summaries.clear()

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, name: str) -> Function:
        spec = node.args
        pairs = [
            *zip(reversed(spec.posonlyargs + spec.args), reversed(spec.defaults), strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        defaults = {arg.arg: lists.called(arg.arg, self.value(each)) for arg, each in pairs if each}
        for argument, default in defaults.items():
            self.note_list(Purpose.DECLARED, default, argument)
        decorators = () if isinstance(node, ast.Lambda) else tuple(map(self.value, node.decorator_list))
        return Function(node, self.qualified(name), self.scope, defaults, decorators, self.in_function)

    def _comprehension(self, result: ast.expr, loops: list[ast.comprehension]) -> list[Value]:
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

    def _slice(self, whole: Value, part: ast.Slice) -> Value:
        given = [self.value(each) if each else Const(None) for each in (part.lower, part.upper, part.step)]
        ends = [
            each.value for each in given if isinstance(each, Const) and isinstance(each.value, int | None)
        ]
        if isinstance(whole, Items) and len(ends) == len(given) and ends[2] != 0:
            return items(whole.values[slice(*ends)])
        return whole if isinstance(whole, Opaque) else UNKNOWN

    def _boolean(self, parts: list[ast.expr], decisive: bool) -> Value:
        values: list[Value] = []
        with self.under():
            for part in parts:
                values.append(self.value(part))
                if conditions.truth(values[-1]) is decisive:
                    break
                self.guards |= conditions.sides(values[-1])[decisive]
        return conditions.joined(values, decisive)

    def _choice(self, node: ast.IfExp) -> Value:
        condition = self.value(node.test)
        if (known := conditions.truth(condition)) is not None:
            return self.value(node.body if known else node.orelse)
        values = []
        for branch, guards in zip((node.body, node.orelse), conditions.sides(condition), strict=True):
            with self.under(guards):
                values.append(guarded(self.value(branch), guards))
        return either(values)

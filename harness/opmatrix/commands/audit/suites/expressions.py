"""Follows an expression."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions, lists, operations
from opmatrix.commands.audit.suites.events import Purpose
from opmatrix.commands.audit.suites.frame import Exit, Frame
from opmatrix.commands.audit.suites.hardware import NONE, topics
from opmatrix.commands.audit.suites.operations import MORE, spread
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
    items,
    text_of,
)


class Expressions(Frame, ABC):
    @abstractmethod
    def call(self, node: ast.Call) -> Value: ...

    @abstractmethod
    def block(self, body: Sequence[ast.stmt]) -> Exit | None: ...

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
            case ast.IfExp(test, first, second):
                return either(self._yields(ast.If(test, [_yielding(first)], [_yielding(second)])))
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
                return items(self.comprehension(result, loops))
            case ast.SetComp(result, loops):
                return operations.distinct(self.comprehension(result, loops))
            case ast.DictComp(_, result, loops):
                self.comprehension(result, loops)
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

    def combined(self, left: Value, operator: ast.operator, right: Value, node: ast.expr) -> Value:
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
        decorators = () if isinstance(node, ast.Lambda) else self.decorators(node)
        return Function(node, self.qualified(name), self.scope, defaults, decorators, self.in_function)

    def decorators(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> tuple[Value, ...]:
        """Return a definition's decorators. The `if` of `if HAS_GPU: def test_...` counts as one more."""
        return *map(self.value, node.decorator_list), Opaque("", NONE if self.in_function else self.guards)

    def comprehension(self, result: ast.expr, loops: Sequence[ast.comprehension]) -> list[Value]:
        """Follow a comprehension as the loops that it stands for, and return its entries."""
        body: ast.stmt = _yielding(result)
        for loop in reversed(loops):
            filters = (ast.If(test, [], [ast.Continue()]) for test in loop.ifs)
            body = ast.For(loop.target, loop.iter, [*filters, body], [])
        return self._yields(body)

    def _yields(self, body: ast.stmt) -> list[Value]:
        scope = replace(self.scope, parent=self.scope, names={})
        inner = replace(self, scope=scope, yielded=[], collects=True)
        inner.block([body])
        return inner.yielded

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


def _yielding(node: ast.expr) -> ast.stmt:
    return ast.Expr(ast.Yield(node))

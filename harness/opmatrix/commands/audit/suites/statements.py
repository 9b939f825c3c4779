"""Follows statements: definitions, assignments and imports."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions, lists, operations
from opmatrix.commands.audit.suites.events import MANY, Purpose
from opmatrix.commands.audit.suites.flow import Flow
from opmatrix.commands.audit.suites.frame import Exit
from opmatrix.commands.audit.suites.hardware import NONE, SKIPPED, topics
from opmatrix.commands.audit.suites.library import is_tvm
from opmatrix.commands.audit.suites.spelling import TELLING_KINDS
from opmatrix.commands.audit.suites.turns import Turn, lone_call, rows_as_run
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Opaque,
    Scope,
    Spelled,
    Value,
    guarded,
    items,
    text_of,
)

_ONLY_LOG = {"print", "debug", "info"}
_TVMSCRIPT = re.compile(r"prim_func|ir_module|function|macro|script")


class Statements(Flow):
    def block(self, body: Sequence[ast.stmt]) -> Exit | None:
        siblings: dict[str, dict[object, Turn]] = {}
        left = None
        for node in body:
            self.state.spend()
            skipped, start = SKIPPED in self.lasting, len(self.events)
            left = self._statement(node) or (Exit.SKIPS if SKIPPED in self.lasting and not skipped else None)
            if left:
                break
            call = lone_call(node)
            found = self._turns(node, call, start) if call and len(self.events) > start else {}
            for form, turn in found.items():  # the very same call is made twice on purpose, as to try a cache
                siblings.setdefault(form, {}).setdefault(text_of(turn.row), turn)
            if siblings and not found and not (call and _name(call.func) in _ONLY_LOG):
                self._note_siblings(siblings)  # this statement may change what the next call tests
        self._note_siblings(siblings)
        return left

    def _turns(self, node: ast.stmt, call: ast.Call, start: int) -> dict[str, Turn]:
        """Return a turn for each target that a call names and uses, by its source without that target."""
        events, found = self.events[start:], {}
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            if getattr(argument, "id", "") not in self.passing:
                turn = Turn(next(iter(self.entries([argument])), UNKNOWN), events, NONE)
                if isinstance(turn.row, Spelled) and turn.uses():
                    found[ast.unparse(node).replace(ast.unparse(argument), "_")] = turn
        del self.events[start + len(events) :]  # the arguments have now been followed twice
        return found

    def _note_siblings(self, siblings: dict[str, dict[object, Turn]]) -> None:
        while siblings:
            if len(turns := [*siblings.popitem()[1].values()]) > 1:
                self.note_rows(Purpose.CALLED, rows_as_run(turns), "")

    def _statement(self, node: ast.stmt) -> Exit | None:
        match node:
            case ast.Assign(patterns, source):
                self._assign(patterns, source)
            case ast.Expr(source) | ast.Assert(source):
                self.value(source)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self._define(node)
            case ast.If():
                return self.branch(node)
            case ast.For() | ast.AsyncFor():
                self.loop(node)
            case ast.With() | ast.AsyncWith():
                return self.within(node)
            case ast.Return(result):
                value = self.value(result) if result else Const(None)
                self.note_held(value, self.scope.name)
                self.results.append(guarded(value, self.guards))
                if self.guards:  # `if has_gpu(): return True` answers the same question
                    self.results.append(Opaque("", self.guards, self.guards))
                return Exit.LEAVES
            case ast.Continue() | ast.Break():
                return Exit.LEAVES
            case ast.Raise(error):
                if error and "skip" in ast.unparse(error).partition("(")[0].lower():
                    self.skip_unless(conditions.named_in([node]) | {SKIPPED})
                    return Exit.SKIPS
                return Exit.FAILS
            case ast.AnnAssign(pattern, _, source) if source:
                self._assign([pattern], source)
            case ast.AugAssign(pattern, operator, source):
                self._assign([pattern], ast.copy_location(ast.BinOp(pattern, operator, source), node))
            case ast.While(test, body):
                self.value(test)
                self.repeat(body, MANY)
            case ast.Try() | ast.TryStar():
                return self.attempt(node)
            case ast.Match():
                return self.choose(node)
            case ast.Import(aliases):
                for alias in aliases:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.scope.names[alias.asname or module] = self._module(module, 0)
            case ast.ImportFrom():
                self._import_from(node)
        return None

    def _assign(self, patterns: Sequence[ast.expr], source: ast.expr) -> None:
        self.constant = "" if self.in_function else _name(patterns[0])
        value = self.value(source)
        self.constant = ""
        for pattern in patterns:
            self.store(pattern, value)

    def store(self, pattern: ast.expr, value: Value) -> None:
        name = _name(pattern)
        if not self.in_function and topics(name):  # a flag such as `USE_GPU = False` is there to be changed
            if isinstance(value, Opaque) and not value.role and not conditions.about([value]):
                value = conditions.probe(value.name or name, topics(name))
            elif isinstance(value, Const) and isinstance(value.value, bool):
                value = conditions.probe(name, topics(name))
        self.bind(pattern, value)
        if name and (lists.suggests_targets(name) or not self.in_function):
            self.note_list(Purpose.DECLARED, lists.called(name, value), name)

    def change(self, variable: ast.expr, whole: Value, call: Call) -> None:
        given = guarded(call.args[-1], self.guards)
        if call.last == "remove":
            rows = list(operations.spread(whole))
            found = next((row for row in rows if conditions.same(row, given)), None)
            self.store(variable, items(row for row in rows if row is not found))
        else:
            one = items([given] + [operations.MORE] * (self.times == MANY))
            self.store(variable, operations.added(whole, given if call.last == "extend" else one))

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        if any(_TVMSCRIPT.fullmatch(_name(getattr(each, "func", each))) for each in node.decorator_list):
            self.scope.names[node.name] = Opaque("tvm.script")  # it only looks like Python, and is long
            return
        self.constant = node.name
        if isinstance(node, ast.ClassDef):
            self.scope.names[node.name] = self._class(node)
        else:
            self.scope.names[node.name] = self.state.functions[node] = self.function(node, node.name)
        self.constant = ""

    def _class(self, node: ast.ClassDef) -> Scope:
        inner = replace(self.scope, name=self.qualified(node.name), parent=self.scope, names={})
        inner.decorators = self.decorators(node)
        for base in map(self.value, reversed(node.bases)):
            if isinstance(base, Scope):
                inner.names |= base.names
                inner.decorators += base.decorators
            elif isinstance(base, Opaque) and base.name.endswith("TestCase"):
                inner.names["__test__"] = Const(True)  # pytest collects it whatever its name
        replace(self, scope=inner, constant="").block(node.body)
        return inner

    def _module(self, name: str, level: int) -> Value:
        if is_tvm(name) and not level:
            self.scope.bare_kinds = TELLING_KINDS
            return Opaque(name)
        return self.state.load(self.scope.path, name, level) or Opaque(name or "package")

    def _import_from(self, node: ast.ImportFrom) -> None:
        module = self._module(node.module or "", node.level)
        for alias in node.names:
            value = self._module("tvm", 0) if alias.name == "tvm" else None  # a project's own copy of it
            if isinstance(module, Scope):
                if alias.name == "*":
                    self.scope.names.update(module.names)
                value = module.names.get(alias.name, value)
            dotted = ".".join(filter(None, (node.module, alias.name)))
            if value is None and (node.level or not is_tvm(dotted)):
                value = self.state.load(self.scope.path, dotted, node.level)
            value = value or conditions.probe(dotted, topics(alias.name))
            self.scope.names[alias.asname or alias.name] = value


def _name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""

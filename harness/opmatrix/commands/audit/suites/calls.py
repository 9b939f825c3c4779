"""Follows a call: into the function if its source is at hand, and otherwise by its name."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions, library, lists, marks, operations
from opmatrix.commands.audit.suites.events import Purpose, merged
from opmatrix.commands.audit.suites.frame import Exit, Frame
from opmatrix.commands.audit.suites.hardware import MACHINES, topics
from opmatrix.commands.audit.suites.operations import CHANGES, MORE
from opmatrix.commands.audit.suites.statements import Statements
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Either,
    Function,
    Items,
    Opaque,
    Role,
    Scope,
    Value,
    either,
    has_targets,
    items,
    options,
    text_of,
    with_role,
)

_DEEPEST = 12


class Follower(Statements):
    """Follows code without running it, and records what it does with targets. This layer adds calls."""

    def call(self, node: ast.Call) -> Value:
        if len(node.args) == 2 and getattr(node.func, "attr", getattr(node.func, "id", "")) == "map":
            call_each = ast.copy_location(ast.Call(node.args[0], [each := ast.Name("_each")], []), node)
            return items(self.comprehension(call_each, [ast.comprehension(each, node.args[1], [], 0)]))
        owner = None
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value)
            callee = operations.attribute(owner, node.func.attr)
        else:
            callee = self.value(node.func)
        name = callee.name if isinstance(callee, Opaque) else f".{getattr(node.func, 'attr', '')}"
        listing = name.endswith(("_targets", ".parameter", ".param", ".append", ".insert"))
        call = Call(name, tuple(self.entries(node.args, place=listing)), self._keywords(node))
        if isinstance(node.func, ast.Attribute) and owner:
            if call.last in CHANGES and call.args and isinstance(options(owner)[0], Items):
                self.change(node.func.value, owner, call)
                return UNKNOWN
            if (result := operations.method(owner, call)) is not None:
                return self.respelled(result, node) if text_of(owner) else result
        if isinstance(callee, Either):
            return either([self._apply(each, call, owner, node) for each in callee.options])
        return self._apply(callee, call, owner, node)

    def _keywords(self, node: ast.Call) -> dict[str, Value]:
        keywords = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            if keyword.arg:
                keywords[keyword.arg] = lists.called(keyword.arg, value)
            elif isinstance(value, Items) and value.keys is not None:
                keywords |= zip((text_of(key) or "**" for key in value.keys), value.values, strict=True)
            else:
                keywords["**"] = UNKNOWN
        return keywords

    def _apply(self, callee: Value, call: Call, owner: Value | None, node: ast.Call) -> Value:
        if isinstance(callee, Function):
            return self._enter(callee, call, owner)
        if isinstance(callee, Scope):
            instance = replace(callee, names=dict(callee.names))
            if isinstance(init := callee.names.get("__init__"), Function):
                self._enter(init, call, instance)
            return instance
        if not isinstance(callee, Opaque):
            return UNKNOWN
        if call.last == "enabled_targets" and library.is_tvm(call.name):
            self.note_unknown(rows := self.state.defaults(), "target")
            return items(row if row is MORE else items((row, library.device([row]))) for row in rows)
        if call.name == "functools.partial" and call.args and isinstance(inner := call.args[0], Function):
            return UNKNOWN if call.args[1:] else replace(inner, defaults={**inner.defaults, **call.keywords})
        if (known := operations.builtin(call) or marks.declared(call)) is not None:
            if call.name in {"set", "frozenset", "dict.fromkeys"}:
                self.note_list(Purpose.LOOKED_UP, call.args[0], "targets")
            elif axis := marks.axis_of(call, self.constant):
                purpose = Purpose.MARKED if axis.deduplicated else Purpose.DECLARED
                self.note_rows(purpose, axis.rows, axis.name)
            return self.table(known, node) if call.name == "dict" else known
        if library.may_run_targets(call):
            for name, value in (*(("", each) for each in call.args), *call.keywords.items()):
                self.note_list(Purpose.ITERATED, value, name)
        return library.apply(self, call, callee, node)

    def _enter(self, function: Function, call: Call, owner: Value | None) -> Value:
        result = self.invoke(function, _bound(function, call, owner))
        # A function that is given a device's property needs the device, whatever its name asks.
        spoken = not with_role(call.everything, Role.PROPERTY) and topics(function.name.rpartition(".")[2])
        if spoken and all(map(_says_nothing, options(result))):
            return conditions.probe(f".{function.name}", spoken | conditions.about([result]))
        return result

    def invoke(self, function: Function, given: Mapping[str, Value]) -> Value:
        state, node = self.state, function.node
        if node in state.stack or len(state.stack) > _DEEPEST:
            return UNKNOWN
        key = None if function.closure else (function, tuple(given.items()), self.ambient)
        if summary := state.summaries.get(key):
            return self._absorb(summary)
        spec = node.args
        every = (*spec.posonlyargs, *spec.args, *spec.kwonlyargs, *filter(None, (spec.vararg, spec.kwarg)))
        values = {arg.arg: UNKNOWN for arg in every} | {**function.defaults, **given}
        names = {name: lists.called(name, value) for name, value in values.items()}
        # A single target that the caller gives is judged there.
        listed = {name: each for name, each in names.items() if name not in given or isinstance(each, Items)}
        scope = replace(function.scope, name=function.name, parent=function.scope, names=names)
        inner = Follower(state, scope, in_function=True, ambient=self.ambient, passing=set(names))
        state.followed.add(node)
        state.stack.append(node)
        try:
            if isinstance(node, ast.Lambda):
                inner.results.append(inner.value(node.body))
            elif inner.block(node.body) is not Exit.FAILS:
                inner.offer_untouched(listed)
        finally:
            state.stack.pop()
            # What was seen before the budget ran out still counts.
            inner.results, inner.events = [_result(inner, function)], merged(inner.events)
            result = self._absorb(inner)
        if key:
            state.summaries[key] = inner
        return result

    def _absorb(self, finished: Frame) -> Value:
        self.state.steps += len(finished.events) // 4
        for event in finished.events:
            self.record(*event)
        self.skip_unless(finished.lasting)
        return finished.results[0]


def _says_nothing(result: Value) -> bool:
    """Whether a function's result tells less about the hardware than its name does."""
    if isinstance(result, Opaque):
        return not (result.role or (result.if_true & MACHINES and result.if_true != result.if_false))
    return isinstance(result, Const)


def _result(frame: Follower, function: Function) -> Value:
    if frame.yielded:
        return either(frame.yielded) if marks.fixture_of(function) else items([*frame.yielded, MORE])
    found = options(either(frame.results))
    telling = [each for each in found if not isinstance(each, Const | Opaque) or getattr(each, "role", None)]
    return either(telling or found)


def _bound(function: Function, call: Call, owner: Value | None) -> dict[str, Value]:
    """Match a call's arguments to a function's parameters."""
    spec = function.node.args
    names = [arg.arg for arg in spec.posonlyargs + spec.args]
    args = call.args
    if isinstance(owner, Scope) and names[:1] in (["self"], ["cls"]) and owner.parent:
        args = (owner, *args)
    sure = args[: next((index for index, each in enumerate(args) if each is MORE), len(args))]
    given = dict(zip(names, sure, strict=False))
    named = {*names, *(arg.arg for arg in spec.kwonlyargs)}
    given |= {name: value for name, value in call.keywords.items() if name in named}
    if spec.vararg:
        given[spec.vararg.arg] = items(args[len(names) :])
    if spec.kwarg:
        others = {name: value for name, value in call.keywords.items() if name not in named}
        given[spec.kwarg.arg] = items(others.values(), tuple(map(Const, others)))
    return {name: _blurred(value) for name, value in given.items()}


def _blurred(value: Value) -> Value:
    """Replace the numbers in a value by `UNKNOWN`, since they decide nothing about targets."""
    if isinstance(value, Const):
        return UNKNOWN if type(value.value) in (int, float) else value
    if isinstance(value, Items) and not has_targets(value):
        return replace(value, values=tuple(map(_blurred, value.values)))
    return value

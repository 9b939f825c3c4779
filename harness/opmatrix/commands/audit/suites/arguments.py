"""Matches a call's arguments to a function's parameters."""

from dataclasses import replace

from opmatrix.commands.audit.suites.operations import MORE
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Function,
    Items,
    Scope,
    Value,
    has_targets,
    items,
)


def bound(function: Function, call: Call, owner: Value | None) -> dict[str, Value]:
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

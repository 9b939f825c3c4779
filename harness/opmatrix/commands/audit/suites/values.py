"""Represents what can be known of a Python value without running anything."""

import ast
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, TypeAlias

from opmatrix.commands.audit.suites.hardware import NONE, Guards

_LARGEST = 20_000
"""A value with more parts than this becomes unknown, so that constants that keep doubling stay cheap."""
_MOST_TARGETS = 1000
_MOST_OPTIONS = 8


class Spot(NamedTuple):
    """A position in a source file."""

    path: str
    """The path as a string, since a `Path` is slow to hash, compare and pickle."""
    line: int
    column: int
    owner: str
    """The qualified name of the function or constant."""


@dataclass(frozen=True, slots=True)
class Const:
    value: object


@dataclass(frozen=True, slots=True)
class Spelled:
    """A string, a dict or a `Target` that may be a target."""

    text: str
    spot: Spot
    guards: Guards
    """The guards under which the target was written or selected."""
    sure: bool
    """True if the text is surely a TVM target, and not another library's word."""


@dataclass(frozen=True, slots=True)
class Items:
    values: tuple["Value", ...]
    size: int
    has_targets: bool
    keys: tuple["Value", ...] | None = None
    """The keys, if this is a dict."""
    is_tuple: bool = False
    marks: Guards | None = None
    """The guards that its marks set, if this is a `pytest.param`."""


@dataclass(frozen=True, slots=True)
class Either:
    options: tuple["Value", ...]


class Role(Enum):
    DEVICE = auto()
    BUILT = auto()
    PROPERTY = auto()
    """The value comes from a device's property, which can be read only where the device exists."""
    MACHINE = auto()
    """The value is the name of the host's architecture."""


@dataclass(frozen=True, slots=True)
class Opaque:
    """A value that is known only by its name, its role, and the guards that testing it establishes."""

    name: str = ""
    """The dotted name, with import aliases undone. It starts with a dot if the object is unknown."""
    if_true: Guards = NONE
    if_false: Guards = NONE
    role: Role | None = None
    targets: tuple[Spelled, ...] = ()
    """The targets that a device or a built module is for."""


@dataclass(frozen=True, eq=False)
class Call:
    """A call's name and arguments. It is also the value of a mark, a fixture decorator or a TVM parameter."""

    name: str
    args: tuple["Value", ...]
    keywords: Mapping[str, "Value"]

    @functools.cached_property
    def last(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def everything(self) -> tuple["Value", ...]:
        return (*self.args, *self.keywords.values())

    @property
    def without_reason(self) -> tuple["Value", ...]:
        return (*self.args, *(value for name, value in self.keywords.items() if name != "reason"))

    def argument(self, position: int, keyword: str) -> "Value | None":
        return self.args[position] if position < len(self.args) else self.keywords.get(keyword)


@dataclass(eq=False)
class Scope:
    """The names of a module, a class or one call of a function."""

    path: Path
    name: str = ""
    parent: "Scope | None" = None
    names: dict[str, "Value"] = field(default_factory=dict)
    bare_kinds: tuple[str, ...] = ()
    """The kinds whose name alone is a target in this file."""
    decorators: tuple["Value", ...] = ()

    @property
    def has_tvm(self) -> bool:
        return "llvm" in self.bare_kinds

    def find(self, name: str) -> "Value | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        return scope.names[name] if scope else None


@dataclass(frozen=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    name: str
    scope: Scope
    defaults: Mapping[str, "Value"]
    decorators: tuple["Value", ...] = ()
    closure: bool = False


Value: TypeAlias = Const | Spelled | Items | Either | Opaque | Call | Scope | Function
UNKNOWN = Opaque()


def items(
    values: Iterable[Value], keys: tuple[Value, ...] | None = None, is_tuple: bool = False
) -> Items | Opaque:
    held = tuple(values)
    size = 1 + sum(map(_size, held)) + sum(map(_size, keys or ()))
    targets = any(map(has_targets, held))
    if size > _LARGEST or (targets and len(held) > _MOST_TARGETS):
        return UNKNOWN
    return Items(held, size, targets, keys, is_tuple)


def _size(value: Value) -> int:
    if isinstance(value, Either):
        return sum(map(_size, value.options))
    return value.size if isinstance(value, Items) else 1


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def either(values: Iterable[Value]) -> Value:
    """Return a value that may be any of these. A list absorbs its prefixes, left by conditional appends."""
    kept: list[Value] = []
    for value in sorted((each for given in values for each in options(given)), key=_size, reverse=True):
        if len(kept) < _MOST_OPTIONS and not any(value == each or _begins(each, value) for each in kept):
            kept.append(value)
    return Either(tuple(kept)) if len(kept) > 1 else next(iter(kept), UNKNOWN)


def _begins(whole: Value, part: Value) -> bool:
    return (
        isinstance(whole, Items)
        and isinstance(part, Items)
        and whole.has_targets
        and whole.values[: len(part.values)] == part.values
    )


def has_targets(value: Value) -> bool:
    if isinstance(value, Either):
        return any(map(has_targets, value.options))
    return isinstance(value, Spelled) or (isinstance(value, Items) and value.has_targets)


def leaves(values: Iterable[Value]) -> Iterator[Value]:
    for value in values:
        if isinstance(value, Items):
            yield from leaves(value.values)
        elif isinstance(value, Either):
            yield from leaves(value.options)
        else:
            yield value


def targets_in(values: Iterable[Value]) -> tuple[Spelled, ...]:
    return tuple(each for each in leaves(values) if isinstance(each, Spelled))


def with_role(values: Iterable[Value], role: Role) -> list[Opaque]:
    return [each for each in values if type(each) is Opaque and each.role is role]


def with_targets(value: Value, change: Callable[[Spelled], Value]) -> Value:
    if isinstance(value, Spelled):
        return change(value)
    if isinstance(value, Items) and value.has_targets:
        return replace(value, values=tuple(with_targets(each, change) for each in value.values))
    if isinstance(value, Either):
        return Either(tuple(with_targets(each, change) for each in value.options))
    return value


def guarded(value: Value, guards: Guards) -> Value:
    return with_targets(value, lambda each: replace(each, guards=each.guards | guards)) if guards else value


def text_of(value: Value | None) -> str | None:
    if isinstance(value, Spelled):
        return value.text
    return value.value if isinstance(value, Const) and isinstance(value.value, str) else None

"""Applies Python's operators, methods and built-in functions to values that are only partly known."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from opmatrix.commands.audit.suites import conditions
from opmatrix.commands.audit.suites.events import MANY, Count
from opmatrix.commands.audit.suites.hardware import SOFTWARE, topics
from opmatrix.commands.audit.suites.spelling import kind_of, read
from opmatrix.commands.audit.suites.values import (
    UNKNOWN,
    Call,
    Const,
    Either,
    Items,
    Opaque,
    Role,
    Scope,
    Spelled,
    Value,
    either,
    items,
    options,
    text_of,
)

MORE = Opaque(".*")
CHANGES = {"append", "extend", "insert", "remove"}
_LONGEST_TEXT = 2000
_SAME_ENTRIES = {"list", "tuple", "sorted", "reversed", "iter", "copy.copy", "copy.deepcopy"}


def string(parts: Sequence[Value], separator: str = "") -> Value:
    texts = [_printed(part) for part in parts]
    known = [text for text in texts if text is not None]
    if len(known) < len(texts) or sum(len(text) + len(separator) for text in known) > _LONGEST_TEXT:
        return UNKNOWN
    return Const(separator.join(known))


def _printed(value: Value) -> str | None:
    if isinstance(value, Const) and isinstance(value.value, int) and abs(value.value) < 1 << 64:
        return str(value.value)
    return text_of(value)


def filled(template: str, hole: str, values: Sequence[Value]) -> Value:
    first, *pieces = re.split(hole, template)
    if len(pieces) != len(values):
        return UNKNOWN
    pairs = zip(values, map(Const, pieces), strict=True)
    return string([Const(first), *(part for pair in pairs for part in pair)])


def added(left: Value, right: Value) -> Value:
    if isinstance(left, Either) or isinstance(right, Either):
        return either(added(first, second) for first in options(left)[:2] for second in options(right)[:2])
    if text_of(left) is not None and text_of(right) is not None:
        return string([left, right])
    if isinstance(left, Items) or isinstance(right, Items):
        return items((*spliced(left), *spliced(right)))
    return UNKNOWN


def spread(value: Value) -> tuple[Value, ...]:
    """Return what iterating over a value gives. `MORE` stands for any number of unknown entries."""
    value = options(value)[0]
    return (value.values if value.keys is None else value.keys) if isinstance(value, Items) else (MORE,)


def spliced(value: Value) -> tuple[Value, ...]:
    """Return a value's entries for a list, so that `[...] + requires_cuda.marks()` still mentions CUDA."""
    return (value, MORE) if isinstance(value, Opaque) and conditions.about([value]) else spread(value)


def length(rows: Sequence[Value]) -> Count:
    return MANY if any(row is MORE for row in rows) else float(len(rows))


def distinct(values: Sequence[Value]) -> Value:
    first: dict[object, Value] = {}
    for each in values:
        first.setdefault(text_of(each) or each, each)
    return items(first.values())


def dict_target(table: Value) -> str | None:
    """Return a dict as JSON if it has a `kind` and all its values are known, and otherwise `None`."""
    if not isinstance(table, Items) or not table.keys or Const("kind") not in table.keys:
        return None
    with suppress(LookupError):
        return json.dumps(_plain(table))
    return None


def _plain(value: Value) -> object:
    if isinstance(value, Items):
        held = [_plain(each) for each in value.values]
        return held if value.keys is None else dict(zip(map(str, map(_plain, value.keys)), held, strict=True))
    if (text := _printed(value)) is None:
        raise LookupError
    return text


def element(whole: Value, index: Value) -> Value:
    if isinstance(whole, Opaque):
        asked = conditions.about((whole, index))
        return replace(whole, name=".[]") if whole.role else conditions.probe("", asked)
    if isinstance(whole, Spelled) and index == Const("kind"):
        return Const(kind_of(whole.text))
    if isinstance(whole, Items) and whole.keys is not None:
        for key, value in zip(whole.keys, whole.values, strict=True):
            if conditions.same(key, index):
                return value
    elif isinstance(whole, Items) and isinstance(index, Const) and isinstance(index.value, int):
        with suppress(IndexError):
            return whole.values[index.value]
    return UNKNOWN


def attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, Scope):
        return owner.names.get(name) or conditions.probe(f".{name}", topics(name))
    if isinstance(owner, Either):
        return either(attribute(each, name) for each in owner.options)
    if isinstance(owner, Spelled):
        return _of_target(owner, name)
    if isinstance(owner, Const) and name == "name":  # `target.kind.name`
        return owner
    if not isinstance(owner, Opaque):
        return conditions.probe(f".{name}", topics(name))
    dotted = f"{owner.name}.{name}"[-200:]
    if owner.role is Role.DEVICE:
        if name == "exist":
            return conditions.probe(".exist", conditions.kinds_in(owner.targets))
        return Opaque(f".{name}", frozenset({SOFTWARE}), frozenset({SOFTWARE}), Role.PROPERTY)
    if owner.role:
        return replace(owner, name=dotted)
    guards = owner.if_true | owner.if_false | topics(name)
    return conditions.probe(dotted, guards) if guards else Opaque(dotted)


def _of_target(spelled: Spelled, name: str) -> Value:
    kind, target = kind_of(spelled.text), read(spelled.text)
    if name == "kind":
        return Const(kind)
    if name == "keys" and target:
        keys = (*target.words("keys"), *target.words("device"), "cpu" if kind == "llvm" else "gpu", kind)
        return UNKNOWN if target.text("mtriple") else items(map(Const, keys))
    return Opaque(f".{name}")


def method(owner: Value, call: Call) -> Value | None:
    """Return the result of calling a method of a string, a list or a dict, or `None` for other objects."""
    text, first = text_of(owner), next(iter(call.args), None)
    if text is not None:
        match call.last, text_of(first):
            case "format", _:
                for name, value in call.keywords.items():
                    text = text.replace(f"{{{name}}}", _printed(value) or "{?}", 4)
                return UNKNOWN if "{?}" in text else filled(text, r"\{\d?\}", call.args)
            case "join", _ if first:
                return string(spread(first), text)
            case "split", separator if len(text) <= _LONGEST_TEXT:
                return items(map(Const, text.split(separator or None)))
            case "startswith", str(prefix):
                return Const(text.startswith(prefix))
            case "strip" | "lower", None:
                return owner
        return UNKNOWN
    if not isinstance(owner, Items):
        return None
    if owner.keys is None:
        return owner if call.last == "copy" else UNKNOWN
    pairs = (items(pair) for pair in zip(owner.keys, owner.values, strict=True))
    views = {"keys": owner.keys, "values": owner.values, "items": pairs}
    if call.last in views:
        return items(views[call.last])
    return element(owner, first) if call.last == "get" and first else UNKNOWN


def builtin(call: Call) -> Value | None:
    """Return the result of a standard function that makes one list from another, or `None` for others."""
    match call.name, call.args:
        case name, [Items() as whole] if name in _SAME_ENTRIES:
            return items(spread(whole))
        case "set" | "frozenset" | "dict.fromkeys", [Items() as whole]:
            return distinct(spread(whole))
        case "str", [Spelled() as target]:
            return target
        case "bool", [value]:
            return value
        case "dict", []:
            return items(call.keywords.values(), tuple(map(Const, call.keywords)))
        case "range", [Const(int(count))] if count <= 1000:
            return items([UNKNOWN] * count)
        case "enumerate", [Items() as whole]:
            return items(items((Opaque("index"), each)) for each in spread(whole))
        case "zip", columns if columns and all(isinstance(each, Items) for each in columns):
            return items(map(items, zip(*map(spread, columns), strict=False)))
        case "itertools.chain", parts:
            return items(each for part in parts for each in spread(part))
        case "itertools.product", parts if parts and not call.keywords:
            return _crossed(parts)
    return None


def _crossed(parts: Sequence[Value]) -> Value:
    rows: list[tuple[Value, ...]] = [()]
    for part in map(spread, parts):
        if len(rows) * len(part) > 2000:
            return UNKNOWN
        rows = [(*row, Opaque("any") if each is MORE else each) for row in rows for each in part]
    unknown = [MORE] * any(length(spread(part)) == MANY for part in parts)
    return items([*map(items, rows), *unknown])

"""Models the built-in and standard functions that make one list of targets from another."""

from collections.abc import Sequence

from opmatrix.commands.audit.suites.operations import MORE, distinct, length, spread
from opmatrix.commands.audit.suites.values import UNKNOWN, Call, Const, Items, Opaque, Spelled, Value, items

_SAME_ENTRIES = {"list", "tuple", "sorted", "reversed", "iter", "copy.copy", "copy.deepcopy"}


def builtin(call: Call) -> Value | None:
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
    unknown = [MORE] * any(length(spread(part)) is None for part in parts)
    return items([*map(items, rows), *unknown])

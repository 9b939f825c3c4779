"""Works out which of pytest's items are one test on several targets."""

import itertools
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import Any

import pytest


def parameters(item: pytest.Item) -> Mapping[str, Any]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def shard_name(item: pytest.Item) -> str:
    """Returns a name that is the same on every machine. A node id may depend on the rootdir or a set."""
    parents = itertools.takewhile(lambda each: not isinstance(each, pytest.File), item.iter_parents())
    names = [
        getattr(each, "originalname", each.name)
        for each in parents
        if isinstance(each, pytest.Item | pytest.Class)
    ]
    values = [
        f"{name}={_portable_repr(value)}"
        for name, value in sorted(parameters(item).items())
        if name != "target"
    ]
    return " ".join([item.path.name, *names, *values])


def _portable_repr(value: object) -> str:
    """Prints a parameter, leaving out what may differ between machines: objects, sets and paths."""
    if isinstance(value, list | tuple):
        return f"({','.join(map(_portable_repr, value))})"
    if isinstance(value, dict):
        return f"({','.join(sorted(map(_portable_repr, value.items())))})"
    plain = type(value) in {int, float, bool} or (type(value) is str and "/" not in value)
    return repr(value) if plain else ""


class WorkNumbers:
    """Numbers pytest's items, so that two get the same number if only their targets differ."""

    def __init__(self) -> None:
        self._seen: Counter[Hashable] = Counter()
        self._keys: dict[pytest.Item, Hashable] = {}
        self._numbers: dict[Hashable, int] = {}

    def number(self, item: pytest.Item, targeted: bool) -> int:
        if targeted and item not in self._keys:
            # pytest gives each target the very same objects, which need not be comparable.
            values = {name: id(value) for name, value in parameters(item).items()}
            target = values.pop("target")
            key = item.parent, getattr(item, "originalname", ""), *values.items()
            self._seen[key, target] += 1  # a parameter may list one value twice
            self._keys[item] = key, self._seen[key, target]
        return self._numbers.setdefault(self._keys.get(item, item), len(self._numbers))


def preference(item: pytest.Item) -> tuple[int, int]:
    """Ranks an item among its duplicates, of which the lowest runs.

    One that may be skipped comes last. One with an xfail comes first, since the mark holds for the same code.
    """
    marks = [each for each in item.iter_markers() if each.name in {"skip", "skipif", "xfail"}]
    xfails = sum(each.name == "xfail" and bool(each.kwargs.get("run", True)) for each in marks)
    return len(marks) - xfails, -xfails

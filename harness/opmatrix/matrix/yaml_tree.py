"""The dicts, lists and strings that a YAML file is read into. They remember their line numbers.

Scalars stay text until a field gives them a type, so `tvm: 0.20` isn't 0.2, `reason: no` isn't false
and `size: 010` isn't 8. An alias is the same object as its anchor: nothing is ever expanded here.
"""

import re
from collections.abc import Mapping

from opmatrix.base.errors import Location
from opmatrix.matrix.numbers import read_real

_INTEGER = re.compile(r"[-+]?\d{1,100}")
_REAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Unquoted(str):
    """A scalar without quotes, which may stand for a number or a boolean."""

    __slots__ = ()


class YamlList(list[object]):
    __slots__ = ("lines",)
    lines: list[int]


class YamlMapping(dict[str, object]):
    __slots__ = ("anchors", "lines", "where")
    where: Location
    lines: dict[str, int]
    anchors: set[str]
    """The keys whose value, or an item of it, has an alias. Only the file's top mapping has this."""

    def at(self, key: str) -> Location:
        return Location(self.where.source, self.lines.get(key, self.where.line))

    def entries(self, key: str) -> list[tuple[object, Location]]:
        """Return the items under a key with their locations. A lone value counts as a list of one."""
        value = self.get(key)
        if isinstance(value, YamlList):
            return [
                (item, Location(self.where.source, line))
                for item, line in zip(value, value.lines, strict=True)
            ]
        return [] if value is None else [(value, self.at(key))]


def typed(value: object) -> object:
    """Convert a parameter's unquoted text to numbers and booleans, as YAML 1.2 reads them."""
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if not isinstance(value, Unquoted):
        return value
    if _INTEGER.fullmatch(value):
        return int(value)
    if _REAL.fullmatch(value):
        return read_real(value)
    return {"true": True, "false": False}.get(value.lower(), str(value))


def as_yaml(value: object, where: Location) -> object:
    """Convert Python's dicts, lists and scalars to what a file would give if it held them on one line."""
    if isinstance(value, Mapping):
        mapping = YamlMapping({str(key): as_yaml(item, where) for key, item in value.items()})
        mapping.where, mapping.lines = where, {}
        return mapping
    if isinstance(value, list | tuple):
        items = YamlList(as_yaml(each, where) for each in value)
        items.lines = [where.line or 0] * len(items)
        return items
    return value if value is None or isinstance(value, str) else Unquoted(value)

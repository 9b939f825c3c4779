"""Reads a YAML file from the parser's events, since PyYAML's own tree takes 8 kB for a row of a matrix."""

import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from opmatrix.base.errors import InputError, Location
from opmatrix.matrix.yaml_commas import mended_events
from opmatrix.matrix.yaml_tree import Plain, YamlList, YamlMapping

MOST_CASES = 1_000_000
_MOST_VALUES = 10 * MOST_CASES
_MOST_DEPTH = 50
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_IMPLIED_TAGS = {"<<": _MERGE} | dict.fromkeys(("", "~", "null", "Null", "NULL"), _NULL)


def read_yaml(path: Path, shown: str) -> object:
    try:
        content = path.read_bytes()
        try:
            return _Builder(content, shown).build_document()
        except InputError:
            yaml.compose(
                content, yaml.CSafeLoader
            )  # a fault in the YAML itself comes first, in PyYAML's words
            raise
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}", Location(shown)) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(
            f"not valid text ({error.reason}); save it as UTF-8", Location(shown, line)
        ) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content, shown) from None


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes, shown: str) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context}, from line {error.context_mark.line + 1})"
    lines = content.splitlines()
    if any(re.match(rb" *\t", text) for text in lines[line - 1 : line]):
        message += "; indent with spaces, not tabs"
    if any(text.startswith(b"```") for text in lines[line - 1 : line]):
        message += "; remove the Markdown fence"
    for number in range(max(1, line - 1), min(line, len(lines)) + 1):
        if "\N{NO-BREAK SPACE}".encode() in lines[number - 1]:
            message += f"; line {number} holds a no-break space, so retype its spaces"
    return InputError(message, Location(shown, line))


class _Node(NamedTuple):
    value: object
    size: int
    """How many values it would hold with its aliases written out."""
    line: int


class _Builder:
    def __init__(self, content: bytes, shown: str) -> None:
        self._shown = shown
        self._next: Any = mended_events(yaml.CSafeLoader(content).get_event, shown).__next__
        self._starts: dict[str, Any] = {}
        """By anchor, the event that it is on."""
        self._built: dict[str, _Node] = {}
        self._aliased: set[str] = set()
        self._plain: dict[str, Plain] = {}
        self._top: dict[str, set[str]] = {}
        """By key at the top of the file, the anchors of its value and of that value's items."""
        self._near_top: set[str] = set()

    def build_document(self) -> object:
        self._next()  # the stream's start
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        document = self._build(self._next(), 0).value
        self._next()  # the document's end
        if not isinstance(event := self._next(), yaml.StreamEndEvent):
            raise InputError("expected a single document", self._at(event))
        if isinstance(document, YamlMapping):
            document.anchors = {key for key, anchors in self._top.items() if anchors & self._aliased}
        return document

    def _at(self, event: Any) -> Location:
        return Location(self._shown, _line(event))

    def _start(self, event: Any) -> Any:
        """The event that starts this one's value: for an alias, its anchor's."""
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._starts:
                raise InputError("this alias has no anchor", self._at(event))
        elif self._starts.setdefault(event.anchor, event) is not event:
            raise InputError("this anchor is repeated", self._at(event))
        return self._starts[event.anchor]

    def _build(self, event: Any, depth: int) -> _Node:
        if (anchor := event.anchor) is None:
            return self._value(event, depth)
        start = self._start(event)
        if depth <= 2:
            self._near_top.add(anchor)
        if anchor in self._built:
            self._aliased.add(anchor)
        elif start is event or isinstance(start, yaml.ScalarEvent):  # the anchor may be on a key
            self._built[anchor] = self._value(start, depth)
        else:
            raise InputError("this anchor holds an alias of itself", self._at(start))
        return self._built[anchor]

    def _value(self, event: Any, depth: int) -> _Node:
        tag = event.tag
        if tag not in {None, "!"} and (not tag.startswith("tag:yaml.org,2002:") or "/" in tag):
            raise InputError(f"the YAML tag {tag} means nothing to opmatrix", self._at(event))
        if isinstance(event, yaml.ScalarEvent):
            return _Node(self._scalar(event), 1, _line(event))
        if depth >= _MOST_DEPTH:
            raise InputError(f"nested more than {_MOST_DEPTH} deep", self._at(event))
        node = (self._mapping if isinstance(event, yaml.MappingStartEvent) else self._list)(event, depth + 1)
        if node.size > _MOST_VALUES:
            raise InputError(
                f"with its aliases this holds over {_MOST_VALUES:,} values, too many for a matrix "
                f"(the limit is {MOST_CASES:,} cases)",
                self._at(event),
            )
        return node

    def _scalar(self, event: Any) -> str | None:
        text: str = event.value
        if _tag(event) == _NULL:
            return None
        if event.style:
            return text
        return self._plain.get(text) or self._plain.setdefault(text, Plain(text))

    def _list(self, start: Any, depth: int) -> _Node:
        items, total = YamlList(), 1
        items.lines = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            item, size, line = self._build(event, depth)
            items.append(item)
            items.lines.append(line)
            total += size
        return _Node(items, total, _line(start))

    def _mapping(self, start: Any, depth: int) -> _Node:
        mapping, total = YamlMapping(), 1
        mapping.where, mapping.lines = self._at(start), {}
        merged: list[object] = []
        while not isinstance(key := self._next(), yaml.MappingEndEvent):
            if key.anchor is not None:
                key = self._start(key)
            if not isinstance(key, yaml.ScalarEvent):
                raise InputError("a key must be a name", self._at(key))
            if (name := sys.intern(key.value)) in mapping:
                first = mapping.lines[name]
                raise InputError(f"the key {name!r} is repeated; it is first on line {first}", self._at(key))
            if depth == 1:
                self._near_top = self._top.setdefault(name, set())
            item, size, _ = self._build(self._next(), depth)
            total += size
            if _tag(key) == _MERGE:
                merged += item if isinstance(item, list) else [item]
            else:
                mapping[name], mapping.lines[name] = item, _line(key)
        for source in merged:
            if not isinstance(source, YamlMapping):
                raise InputError("'<<' merges a mapping or a list of mappings", mapping.where)
            for name in source:
                if name not in mapping:
                    mapping[name], mapping.lines[name] = source[name], source.lines[name]
        return _Node(mapping, total, _line(start))


def _line(event: Any) -> int:
    line: int = event.start_mark.line
    return line + 1


def _tag(scalar: Any) -> str | None:
    """Of the tags that plain text implies, only two matter here."""
    return _IMPLIED_TAGS.get(scalar.value) if scalar.implicit[0] else scalar.tag

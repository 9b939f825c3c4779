"""Finds the default list behind TVM's `enabled_targets()`, `parametrize_targets` and `target` fixture."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from opmatrix.commands.audit.suites import files
from opmatrix.commands.audit.suites.calls import Follower
from opmatrix.commands.audit.suites.frame import FileState, TooLongError
from opmatrix.commands.audit.suites.operations import MORE, distinct, spread
from opmatrix.commands.audit.suites.spelling import is_target
from opmatrix.commands.audit.suites.values import Scope, Spelled, Spot, Value, text_of

VARIABLE = "TVM_TEST_TARGETS"
CONSTANT = "DEFAULT_TEST_TARGETS"
_SETS = re.compile(rf"\b({CONSTANT}|{VARIABLE}'\]?)$")
_REPLACES = re.compile(rf"\S+\['{VARIABLE}'\] = (?!.*{VARIABLE})")
"""A statement that discards what the environment had in the variable."""
_PLACES = ("", "python/", "*/python/", "*/*/python/")
"""Where a project keeps its `tvm` package. The last two find a copy such as `3rdparty/tvm`."""


def default_targets(folders: list[Path]) -> tuple[Value, ...]:
    """Return the list for a test, given its folder and those above it. `MORE` stands for unknown entries."""
    chosen = os.environ.get(VARIABLE, "").strip()
    for path in _candidates(folders):
        with suppress(files.UnreadableError, TooLongError, RecursionError):
            data, tree = files.parse(path)
            nodes = (it for it in tree.body if _REPLACES.match(ast.unparse(it))) if chosen else ast.walk(tree)
            if node := next(_settings(nodes), None):
                frame = Follower(FileState(lambda *_: None, lambda: (MORE,)), Scope(path))
                frame.block(tree.body)
                frame.constant = CONSTANT
                if text := text_of(value := frame.scope.names.get(CONSTANT) or frame.value(node)):
                    lines = data.splitlines()[node.lineno - 1 : node.end_lineno]
                    return _split(text, frame.spot(node), lines)
                if not chosen:
                    return tuple(row if isinstance(row, Spelled) else MORE for row in spread(value))
    return _split(chosen, Spot(VARIABLE, 0, 0, VARIABLE), []) if chosen else (MORE,)


def _candidates(folders: list[Path]) -> Iterator[Path]:
    yield from (folder / "conftest.py" for folder in folders)
    for folder in folders:
        for place in _PLACES if files.is_root(folder) else _PLACES[:2]:
            if len(packages := list(folder.glob(f"{place}tvm/testing*"))) > 1 and place.startswith("*"):
                return  # nothing says which copy of TVM the tests import
            for found in packages:
                yield from sorted(found.glob("*.py")) if found.is_dir() else [found]


def _settings(nodes: Iterable[ast.AST]) -> Iterator[ast.expr]:
    """Yield the values that a file gives to the constant or to the variable. An edit's is unknown."""
    for node in nodes:
        match node:
            case (
                ast.Assign([name], value)
                | ast.AnnAssign(name, _, ast.expr() as value)
                | ast.Call(ast.Attribute(attr="setdefault" | "setenv"), [name, value])
                | ast.AugAssign(name as value)
                | ast.Call(ast.Attribute(name as value, "append" | "extend" | "insert" | "remove"))
            ) if _SETS.search(ast.unparse(name)):
                yield value


def _split(text: str, start: Spot, lines: list[bytes]) -> tuple[Value, ...]:
    """Split a string at semicolons as TVM does. Each entry is placed on the source line that has it."""
    found = []
    for index, entry in enumerate(filter(is_target, map(str.strip, text.split(";")))):
        whole = re.compile(rb"[\"';]\s*%b\s*[\"';]" % re.escape(os.fsencode(entry)))
        line = start.line + next((n for n, each in enumerate(lines) if whole.search(each)), 0)
        found.append(Spelled(entry, start._replace(line=line, column=index), frozenset(), sure=True))
    return spread(distinct(found))

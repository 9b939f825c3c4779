"""Describes what led to a build: the test's parameters, the enclosing loops and the helpers' arguments."""

import ast
import copy
import enum
import functools
import inspect
import itertools
import linecache
import sys
import traceback
import weakref
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, NamedTuple

import pytest

from opmatrix.api.abilities import Watcher
from opmatrix.base.cache.store import key_of

_MOST_ITEMS, _MOST_DEPTH = 100, 4
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Value(NamedTuple):
    text: str = ""
    is_label: bool = False
    """True for a string, a boolean or a member of an enum, which can choose a target without spelling it."""


class Scope(NamedTuple):
    """A test with its parameters, a loop with its variables, or a call with its arguments."""

    file: str
    line: int
    values: Mapping[str, Value]


class Describer:
    """Turns values into text that processes can compare. It keeps no value alive."""

    def __init__(self, watchers: Collection[Watcher]) -> None:
        self._watchers = watchers
        self._hidden = {"opmatrix", *sys.stdlib_module_names, *(it for w in watchers for it in w.packages)}
        self._numbers: dict[int, int] = {}
        self._counter = itertools.count()

    def test(self, item: pytest.Item) -> tuple[str, Scope]:
        """Returns a test's family and scope. The tests of a family differ only in the scope's values."""
        function = inspect.unwrap(getattr(item, "function", self.test))
        code = getattr(function, "__code__", None) if isinstance(item, pytest.Function) else None
        values = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        for owner in reversed(getattr(getattr(item, "cls", None), "__mro__", ())):
            if owner.__module__.partition(".")[0] not in self._hidden:
                own = (it for it in vars(owner).items() if not it[0].startswith(("_", "test", "pytestmark")))
                values |= {f"self.{name}": value for name, value in own}
        if not (code and (node := _definition(code))):
            scope = Scope(str(item.path), (item.location[1] or 0) + 1, self._values(values))
            return item.nodeid.partition("[")[0], scope
        shape, constants = _shape(node, function)
        scope = Scope(code.co_filename, node.lineno, self._values(values | constants))
        return key_of(str(item.path), shape), scope

    def stack(self) -> list[Scope]:
        """Returns the scopes around the current build, the outermost first."""
        frames: list[FrameType] = []
        for frame, _ in traceback.walk_stack(sys._getframe()):
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            if package in {"_pytest", "pluggy", "importlib"} and frames:
                break
            frames += [] if package in self._hidden else [frame]
        scopes: list[Scope] = []
        call = (frames[-1].f_code.co_filename, frames[-1].f_code.co_firstlineno) if frames else ("", 0)
        for frame in reversed(frames):
            code, values = frame.f_code, _locals(frame)
            named, *starred = inspect.getargs(code)
            arguments = [*named, *filter(None, starred)]
            for file, line, wanted in [(*call, arguments), *_loops(code, frame.f_lineno)]:
                known = {name: values[name] for name in wanted if name in values and name[0] not in "._"}
                scopes.append(Scope(file, line, self._values(known, lasting=False)))
            call = code.co_filename, frame.f_lineno
        return [*scopes, Scope(*call, {})]

    def _values(self, values: Mapping[str, object], lasting: bool = True) -> dict[str, Value]:
        return {
            name: Value(self._text(value, lasting), isinstance(value, str | bool | enum.Enum))
            for name, value in values.items()
        }

    def _text(self, value: Any, lasting: bool, depth: int = _MOST_DEPTH) -> str:
        if value is None:
            return ""
        if isinstance(value, str | int | float | enum.Enum):
            return repr(value)
        if text := next(filter(None, (each.describe(value) for each in self._watchers)), None):
            return text
        parts = value
        if isinstance(value, SimpleNamespace) or (is_dataclass(value) and hasattr(value, "__dict__")):
            parts = vars(value)
        parts = list(parts.items()) if isinstance(parts, dict) else parts
        if isinstance(parts, list | tuple) and len(parts) <= _MOST_ITEMS and depth:
            return f"({', '.join(self._text(each, lasting, depth - 1) for each in parts)})"
        # Any other object equals only itself. xdist's workers collect in one order, so their numbers agree.
        if id(value) not in self._numbers:
            try:
                weakref.finalize(value, self._numbers.pop, id(value), None)
            except TypeError:
                if not lasting:  # its id may be another object's by the next build
                    return f"object{next(self._counter)}"
            self._numbers[id(value)] = next(self._counter)
        return f"object{self._numbers[id(value)]}"


def _locals(frame: FrameType) -> dict[str, Any]:
    """Copies a frame's variables, and empties the snapshot by which Python before 3.13 keeps them alive."""
    snapshot = frame.f_locals
    values = dict(snapshot)
    # The frame, `snapshot` and the argument are three references. A fourth is the test's own `locals()`.
    if type(snapshot) is dict and snapshot is not frame.f_globals and sys.getrefcount(snapshot) == 3:
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars, *frame.f_code.co_freevars):
            snapshot.pop(name, None)
    return values


@functools.lru_cache(maxsize=32)
def _nodes(file: str) -> list[Any]:
    """Returns a file's functions and loops, each after those that enclose it."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.For, ast.While, *_COMPREHENSIONS)
    return [each for each in ast.walk(tree) if isinstance(each, kinds)]


def _definition(code: CodeType) -> Any:
    named = (each for each in _nodes(code.co_filename) if getattr(each, "name", None) == code.co_name)
    return next((it for it in named if (it.decorator_list or [it])[0].lineno == code.co_firstlineno), None)


def _loops(code: CodeType, line: int) -> Iterator[tuple[str, int, list[str]]]:
    """Yields the file, line and variables of each of the function's loops that encloses a line."""
    for node in _nodes(code.co_filename):
        if code.co_firstlineno <= node.lineno <= line <= node.end_lineno and not hasattr(node, "name"):
            heads = [
                it.test if isinstance(it, ast.While) else it.target
                for it in getattr(node, "generators", [node])
            ]
            names = [it.id for head in heads for it in ast.walk(head) if isinstance(it, ast.Name)]
            yield code.co_filename, node.lineno, names


@functools.lru_cache(maxsize=32)
def _shape(definition: Any, function: Any) -> tuple[str, dict[str, object]]:
    """Returns a test's source with its strings, dicts and global constants taken out, and their values."""
    constants: dict[str, object] = {}

    class Blank(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            value = function.__globals__.get(node.id, len) if isinstance(node, ast.Name) else len
            if isinstance(node, ast.Dict) or (isinstance(node, ast.Constant) and isinstance(node.value, str)):
                with suppress(ValueError, TypeError):
                    value = ast.literal_eval(node)
            if callable(value) or inspect.ismodule(value):
                return self.generic_visit(node)
            constants[f"constant {len(constants) + 1}"] = value
            return ast.Constant(...)

    decorators = [each for each in definition.decorator_list if "mark." not in ast.unparse(each)]
    body = definition.body[ast.get_docstring(definition) is not None :]
    parts = [ast.dump(Blank().visit(copy.deepcopy(each))) for each in (*decorators, definition.args, *body)]
    return " ".join(parts), constants

"""Describes what led to a build: the test's parameters, the enclosing loops and the helpers' arguments."""

import ast
import copy
import enum
import functools
import inspect
import itertools
import linecache
import re
import sys
import traceback
import weakref
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, NamedTuple

import pytest

from opmatrix.api.abilities import Watcher
from opmatrix.base.cache.store import key_of

_MOST_ITEMS, _MOST_DEPTH = 100, 4
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ONLY_SHOWS = re.compile(r"print|debug|info|warning|subTest")


class Value(NamedTuple):
    text: str = ""
    is_label: bool = False
    """True for a string, a boolean or a member of an enum, which can choose a target without spelling it."""


class Scope(NamedTuple):
    """A test with its parameters, a loop with its variables, or a call with its arguments."""

    file: str
    line: int
    values: Mapping[str, Value]
    helper: str = ""
    """The function of a call whose result is dropped, so that the call alone checks what it builds."""


class Describer:
    """Turns values into text that processes can compare. It keeps no value alive."""

    def __init__(self, watchers: Collection[Watcher]) -> None:
        self._watchers = watchers
        self._hidden = {"opmatrix", *sys.stdlib_module_names, *(it for w in watchers for it in w.packages)}
        self._numbers: dict[int, int] = {}
        self._counter = itertools.count()

    def test(self, item: pytest.Item) -> tuple[str, Scope, set[str]]:
        """Returns a test's family, its scope, and the parameters that its function has no use for.

        The tests of a family differ only in the scope's values.
        """
        function = inspect.unwrap(getattr(item, "function", self.test))
        code = getattr(function, "__code__", None) if isinstance(item, pytest.Function) else None
        values = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        for owner in reversed(getattr(getattr(item, "cls", None), "__mro__", ())):
            if owner.__module__.partition(".")[0] not in self._hidden:
                own = (it for it in vars(owner).items() if not it[0].startswith(("_", "test", "pytestmark")))
                values |= {f"self.{name}": value for name, value in own}
        if not (code and (node := _definition(code))):
            scope = Scope(str(item.path), (item.location[1] or 0) + 1, self._values(values))
            return item.nodeid.partition("[")[0], scope, set()
        shape, constants = _shape(node, function)
        scope = Scope(code.co_filename, node.lineno, self._values(values | constants))
        return key_of(code.co_filename, shape), scope, _unused(node)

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
            used = values.keys() - _unused(_definition(code))
            helper = f"{code.co_filename}:{code.co_qualname}" if _is_dropped(*call, code) else ""
            for file, line, wanted in [(*call, arguments), *_loops(code, frame.f_lineno)]:
                known = {name: values[name] for name in wanted if name in used and name[0] not in "._"}
                scopes.append(Scope(file, line, self._values(known, lasting=False), helper))
                helper = ""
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
        if type(value).__module__ == "numpy" and hasattr(value, "tobytes"):
            return f"array{zlib.crc32(repr((value.dtype, value.shape)).encode() + value.tobytes())}"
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
    """Returns a file's functions, loops and expression statements, each after those that enclose it."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return []
    kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Expr, *_LOOPS)
    return [each for each in ast.walk(tree) if isinstance(each, kinds)]


@functools.lru_cache(maxsize=256)
def _definition(code: CodeType) -> Any:
    named = (each for each in _nodes(code.co_filename) if getattr(each, "name", None) == code.co_name)
    return next((it for it in named if (it.decorator_list or [it])[0].lineno == code.co_firstlineno), None)


@functools.lru_cache(maxsize=256)
def _unused(definition: Any) -> set[str]:
    """Returns a function's variables that are at most shown in a message, or say where a result is kept."""
    names, idle = [], set[ast.AST]()
    for node in ast.walk(definition) if definition else ():
        match node:
            case ast.Name() | ast.arg():
                names.append((getattr(node, "id", None) or getattr(node, "arg", ""), node))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if _ONLY_SHOWS.fullmatch(name):
                called = (it.func for it in ast.walk(node) if isinstance(it, ast.Call) and it is not node)
                if all(getattr(it, "attr", "") == "format" for it in called):
                    idle.update(ast.walk(node))
            case (
                ast.Assert(msg=ast.expr() as part)
                | ast.keyword("msg" | "err_msg", part)
                | ast.Assign([ast.Subscript(slice=part)], ast.Call())
            ):
                idle.update(ast.walk(part))
    read = (name for name, it in names if isinstance(getattr(it, "ctx", None), ast.Load) and it not in idle)
    return {name for name, _ in names}.difference(read)


def _is_dropped(file: str, line: int, code: CodeType) -> bool:
    """Whether the statement at a line does nothing but call this function, which is no closure."""
    calls = (it.value for it in _nodes(file) if isinstance(it, ast.Expr) and it.lineno == line)
    names = (ast.unparse(it.func).rpartition(".")[2] for it in calls if isinstance(it, ast.Call))
    return not code.co_freevars and code.co_name in names


def _loops(code: CodeType, line: int) -> Iterator[tuple[str, int, list[str]]]:
    """Yields the file, line and variables of each of the function's loops that encloses a line."""
    for node in _nodes(code.co_filename):
        if code.co_firstlineno <= node.lineno <= line <= node.end_lineno and isinstance(node, _LOOPS):
            loops: list[Any] = getattr(node, "generators", [node])
            heads = [it.test if isinstance(it, ast.While) else it.target for it in loops]
            names = [it.id for head in heads for it in ast.walk(head) if isinstance(it, ast.Name)]
            yield code.co_filename, node.lineno, names


@functools.lru_cache(maxsize=32)
def _shape(definition: Any, function: Any) -> tuple[str, dict[str, object]]:
    """Returns a test's source with its strings, dicts and global constants taken out, and their values."""
    constants: dict[str, object] = {}

    class Blank(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            match node:
                case ast.Call(ast.Name("Target") | ast.Attribute(attr="Target"), [target], []):
                    return self.visit(target)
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

"""Reads a file of a suite, with the modules beside it that it imports and its conftest files."""

import ast
import functools
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from opmatrix.commands.audit.suites import cases, files
from opmatrix.commands.audit.suites.calls import Follower
from opmatrix.commands.audit.suites.defaults import default_targets
from opmatrix.commands.audit.suites.events import MANY, MODULE, Event, Listing, Trace, UseKind, merged
from opmatrix.commands.audit.suites.frame import FileState
from opmatrix.commands.audit.suites.hardware import SKIPPED
from opmatrix.commands.audit.suites.marks import vouched_for
from opmatrix.commands.audit.suites.spelling import bare_kinds
from opmatrix.commands.audit.suites.values import Const, Scope, Spot, Value

_NEVER_LOCAL = {*sys.stdlib_module_names, "pytest", "numpy", "torch", "opmatrix"}
Reading = tuple[list[Trace], list[Spot]]
"""A file's traces, and the places of the code that was too long or too deep to follow to its end."""


class SuiteReader:
    """Reads a suite's files. It keeps only imported modules, as thousands of trees would fill the memory."""

    def __init__(self, paths: Container[Path]) -> None:
        self._files = paths
        self._modules: dict[Path, Scope | None] = {}
        self._upwards = functools.cache(_upwards)
        self._defaults = functools.cache(
            lambda folder: tuple(map(vouched_for, default_targets(_upwards(folder))))
        )

    def read(self, path: Path) -> Reading:
        near = (folder / "conftest.py" for folder in self._upwards(path.parent))
        conftests = [module for each in near if each != path and (module := self._module(each))]
        top = self._follow(path)
        state, traces = top.state, []
        for test in cases.collect((top.scope, *conftests)):
            node = test.function.node
            where = Spot(str(path), node.lineno, node.col_offset, test.name)
            frames = [Follower(state, top.scope, guards=top.lasting)]
            with state.limited(where):
                frames.extend(cases.cases_of(test, frames[0]))
            traces.append(Trace(where, _lines_of(node), [(merged(it.events), it.times) for it in frames]))
        return [_outside_tests(top), *traces], state.abandoned

    def _follow(self, path: Path) -> Follower:
        data, tree = files.parse(path)
        state = FileState(self._load, lambda: self._defaults(path.parent))
        names: dict[str, Value] = {"__name__": Const(path.stem)}
        frame = Follower(state, Scope(path, names=names, bare_kinds=bare_kinds(data)))
        for node in tree.body:
            with state.limited(Spot(str(path), node.lineno, 0, MODULE)):
                frame.block([node])
            frame.scope.names, frame.times, frame.guards = names, 1, frame.guards - {SKIPPED}
        return frame

    def _load(self, importer: Path, name: str, level: int) -> Scope | None:
        """Find an imported module among the audited files. That leaves out the code under test."""
        if not level and name.partition(".")[0] in _NEVER_LOCAL:
            return None
        folders = self._upwards(importer.parent)
        for folder in folders[level - 1 : level] if level else folders:
            stem = folder.joinpath(*name.split("."))
            for file in (Path(f"{stem}.py"), stem / "__init__.py"):
                if file in self._files and file != importer:
                    return self._module(file)
        return None

    def _module(self, path: Path) -> Scope | None:
        if path not in self._modules:
            self._modules[path] = None  # this ends a cycle of imports
            with suppress(files.UnreadableError, RecursionError):
                self._modules[path] = self._follow(path).scope
        return self._modules[path]


def _upwards(folder: Path) -> list[Path]:
    """Return this folder and its ancestors, up to the project's root."""
    above = folder.parent if folder.name not in {"", ".."} else folder.absolute().parent
    top = folder.resolve() == above.resolve() or files.is_root(folder)
    return [folder, *(() if top else _upwards(above))]


def _outside_tests(top: Follower) -> Trace:
    """Return the trace of the rest of a file. Its uses count only in a test file, as others may be scripts.

    A top-level loop that only lists targets is making tests of them, so it isn't a use.
    """
    idle = {UseKind.LISTS, UseKind.TAKES_UNKNOWN} if "test" in top.scope.path.stem else set(UseKind)
    events = [*top.events, *_uncalled(top.state, top.scope)]
    kept = ((it, n) for it, n in events if isinstance(it, Listing) or it.how not in idle)
    return Trace(Spot(str(top.scope.path), 1, 0, MODULE), range(sys.maxsize), [(merged(kept), MANY)])


def _uncalled(state: FileState, module: Scope) -> Iterator[Event]:
    """Follow the functions that no test here calls. They may hold lists, but add nothing to a count."""
    while state.functions:
        function = state.functions.pop(next(iter(state.functions)))
        if function.node not in state.followed and function.scope.path == module.path:
            frame = Follower(state, module)
            with state.limited(Spot(str(module.path), function.node.lineno, 0, function.name)):
                frame.invoke(function, {"self": function.scope} if function.scope.parent else {})
            yield from ((event, 0) for event, _ in frame.events if isinstance(event, Listing))


def _lines_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or node.lineno) + 1)

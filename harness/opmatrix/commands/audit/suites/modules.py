"""Reads a file of a suite, with the modules beside it that it imports and its conftest files."""

import ast
import os
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from opmatrix.commands.audit.suites import cases, files
from opmatrix.commands.audit.suites.calls import Follower
from opmatrix.commands.audit.suites.events import (
    MODULE,
    Count,
    Listing,
    Reading,
    Trace,
    Use,
    UseKind,
    iterated,
    merged,
    total,
)
from opmatrix.commands.audit.suites.frame import FileState, TooLongError
from opmatrix.commands.audit.suites.hardware import NONE, SKIPPED
from opmatrix.commands.audit.suites.spelling import bare_kinds
from opmatrix.commands.audit.suites.values import Const, Scope, Spot

_ROOT_SIGNS = (".git", "pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini")
_NEVER_LOCAL = {*sys.stdlib_module_names, "pytest", "numpy", "torch", "opmatrix"}


class SuiteReader:
    """Reads a suite's files. It keeps only imported modules, as thousands of trees would fill the memory."""

    def __init__(self, paths: Container[Path]) -> None:
        self._files = paths
        self._modules: dict[Path, Scope | None] = {}
        self._folders: dict[Path, list[Path]] = {}

    def read(self, path: Path) -> Reading:
        source = files.parse(path)
        conftests = tuple(
            module
            for folder in self._upwards(path.parent)
            if (file := folder / "conftest.py") != path and (module := self._module(file))
        )
        abandoned: list[Spot] = []
        state = FileState(self._load)
        top = _follow(state, path, source, abandoned)
        frames, traces = [top], list(_at_import(top))
        for test in cases.collect((top.scope, *conftests)):
            node = test.function.node
            where = Spot(str(path), node.lineno, node.col_offset, test.name)
            whole, followed = Follower(state, top.scope), []
            with _limited(state, where, abandoned):
                for case in cases.cases_of(test, whole):
                    followed.append(case)
            frames += [whole, *(case for case, _ in followed)]
            uses = tuple((_uses(case, top), count) for case, count in followed)
            looped = iterated(event for case, _ in followed for event in case.events)
            traces.append(Trace(where, _lines_of(node), uses, iterated(whole.events), looped))
        frames += _uncalled(state, top.scope, abandoned)
        return Reading(tuple(traces), _listings(frames), tuple(abandoned))

    def _upwards(self, folder: Path) -> list[Path]:
        """Return this folder and its ancestors, up to the project's root."""
        if folder not in self._folders:
            above = folder.parent if folder.name not in {"", ".."} else folder.absolute().parent
            top = folder.resolve() == above.resolve() or any(os.path.lexists(folder / n) for n in _ROOT_SIGNS)
            self._folders[folder] = [folder, *(() if top else self._upwards(above))]
        return self._folders[folder]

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
                self._modules[path] = _follow(FileState(self._load), path, files.parse(path), []).scope
        return self._modules[path]


def _follow(state: FileState, path: Path, source: files.ParsedFile, abandoned: list[Spot]) -> Follower:
    scope = Scope(path, names={"__name__": Const(path.stem)}, bare_kinds=bare_kinds(source.data))
    frame = Follower(state, scope)
    for node in source.tree.body:
        names = scope.names
        with _limited(state, Spot(str(path), node.lineno, 0, MODULE), abandoned):
            frame.block([node])
        frame.scope, scope.names, frame.times = scope, names, 1
        frame.guards = frame.guards - {SKIPPED}
    return frame


def _at_import(top: Follower) -> Iterator[Trace]:
    """Yield the trace of a test file's top-level code. Any other file may be a script, and has none.

    A top-level loop that only lists targets is making tests of them, so it isn't a use.
    """
    uses = tuple(
        each for each, _ in merged(top.events) if isinstance(each, Use) and each.how is not UseKind.LISTS
    )
    if uses and "test" in top.scope.path.stem:
        yield Trace(Spot(str(top.scope.path), 1, 0, MODULE), range(sys.maxsize), ((uses, None),))


def _uncalled(state: FileState, module: Scope, abandoned: list[Spot]) -> Iterator[Follower]:
    """Follow the functions that no test here calls. They may hold lists, but have no known count."""
    while pending := [each for node, each in state.functions.items() if node not in state.followed]:
        for function in pending:
            new = function.node not in state.followed and function.scope.path == module.path
            state.followed.add(function.node)
            if new:
                frame = Follower(state, module, times=0)
                with _limited(
                    state, Spot(str(module.path), function.node.lineno, 0, function.name), abandoned
                ):
                    frame.invoke(function, {"self": function.scope} if function.scope.parent else {})
                yield frame


@contextmanager
def _limited(state: FileState, where: Spot, abandoned: list[Spot]) -> Iterator[None]:
    state.steps = 0
    try:
        yield
    except (TooLongError, RecursionError):
        abandoned.append(where)


def _lines_of(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or node.lineno) + 1)


def _uses(case: Follower, module: Follower) -> tuple[Use, ...]:
    uses = (each for each, _ in merged(case.events) if isinstance(each, Use))
    return tuple(
        replace(use, guards=use.guards | module.lasting) if module.lasting != NONE else use for use in uses
    )


def _listings(frames: list[Follower]) -> dict[Listing, Count]:
    found: dict[Listing, Count] = {}
    for frame in frames:
        for event, times in frame.events:
            if isinstance(event, Listing):
                found[event] = total(found.get(event, 0), 0 if frame.times == 0 else times)
    return found

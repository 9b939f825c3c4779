"""Finds Python files and parses them."""

import ast
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from opmatrix.base.errors import InputError, Location

_NOT_THE_SUITE = {"__pycache__", "site-packages", "node_modules"}
_ROOT_SIGNS = (".git", "pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini")
_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")


class UnreadableError(Exception):
    def __init__(self, cause: str, remedy: str, line: int | None = None) -> None:
        super().__init__(cause, remedy, line)
        self.cause, self.remedy, self.line = cause, remedy, line


class ParsedFile(NamedTuple):
    data: bytes
    tree: ast.Module


def find(paths: Sequence[Path], show: Callable[[Path], str]) -> list[Path]:
    """List each Python file once, however many paths lead to it. An unreadable folder is listed too."""
    found: dict[str, Path] = {}
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path's own raises for a very long name
            raise InputError("there is no such file or folder", Location(show(path)))
        files = list(_walk(path)) if path.is_dir() else [path]
        if not files:
            raise InputError("this folder has no Python file", Location(show(path)))
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return sorted(found.values())


def _walk(root: Path) -> Iterator[Path]:
    """Yield the Python files under a folder. Links come last, so that a file is found by its own name."""
    seen: set[str] = set()
    folders, links = [root], list[Path]()
    while folders or links:
        path = (folders or links).pop()
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        except OSError:
            yield path
            continue
        if path != root and any(entry.name in _ENVIRONMENT_SIGNS for entry in entries):
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _NOT_THE_SUITE:
                continue
            folder, python = os.path.isdir(entry), entry.name.endswith(".py")  # noqa: PTH112 - never raises
            if entry.is_symlink() and (folder or python):
                links.append(path / entry.name)
            elif folder:
                folders.append(path / entry.name)
            elif python:
                yield path / entry.name


def is_root(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in _ROOT_SIGNS)


def parse(path: Path) -> ParsedFile:
    try:
        if path.is_fifo() or path.is_char_device():
            raise UnreadableError("it isn't a regular file", "move it out of the suite")
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"it can't be read: {error.strerror}", "make it readable") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ParsedFile(data, ast.parse(data))
    except SyntaxError as error:
        raise UnreadableError(f"it doesn't parse: {error.msg}", _PORT, error.lineno or None) from None
    except ValueError as error:
        raise UnreadableError(f"it doesn't parse: {error}", _PORT) from None
    except (RecursionError, MemoryError):
        raise UnreadableError("it nests too deeply to parse", "split the long expression") from None


_PORT = "make it valid Python 3"

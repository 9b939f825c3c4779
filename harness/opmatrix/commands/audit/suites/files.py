"""Finds Python files and parses them."""

import ast
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from opmatrix.base.errors import InputError, Location

_NOT_THE_SUITE = {"__pycache__", "site-packages", "node_modules"}
_ROOT_SIGNS = (".git", "pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini")
_ENVIRONMENT_SIGNS = {"pyvenv.cfg", "conda-meta"}


class UnreadableError(Exception):
    def __init__(self, cause: str, remedy: str, line: int | None = None) -> None:
        super().__init__(cause, remedy, line)
        self.cause, self.remedy, self.line = cause, remedy, line


def find(paths: Sequence[Path], show: Callable[[Path], str]) -> list[Path]:
    """List each Python file once, however many paths lead to it. An unreadable folder is listed too."""
    found: dict[str, Path] = {}
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 - Path's own raises for a very long name
            raise InputError("there is no such file or folder", Location(show(path)))
        files = _walk(path) if path.is_dir() else [path]
        if not files:
            raise InputError("this folder has no Python file", Location(show(path)))
        for file in files:
            found.setdefault(os.path.realpath(file), file)
    return sorted(found.values())


def _walk(root: Path) -> list[Path]:
    """List the Python files under a folder. Links come last, so that a file is found by its own name."""
    found, failed, tops, seen = list[Path](), list[OSError](), [root], set[str]()
    for top in tops:
        for folder, inner, names in os.walk(top, onerror=failed.append):
            is_environment = Path(folder) != root and _ENVIRONMENT_SIGNS.intersection((*inner, *names))
            if (real := os.path.realpath(folder)) in seen or is_environment:
                inner[:] = names = []
            seen.add(real)
            inner[:] = sorted(name for name in inner if name[0] != "." and name not in _NOT_THE_SUITE)
            tops += filter(os.path.islink, (Path(folder, name) for name in inner))
            found += (Path(folder, name) for name in sorted(names) if name[0] != "." and name.endswith(".py"))
    return sorted(found, key=os.path.islink) + [Path(error.filename) for error in failed]


def is_root(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in _ROOT_SIGNS)


def parse(path: Path) -> tuple[bytes, ast.Module]:
    try:
        if path.is_fifo() or path.is_char_device():
            raise UnreadableError("it isn't a regular file", "move it out of the suite")
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"it can't be read: {error.strerror}", "make it readable") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return data, ast.parse(data)
    except (SyntaxError, ValueError) as error:
        cause, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        raise UnreadableError(f"it doesn't parse: {cause}", "make it valid Python 3", line or None) from None
    except (RecursionError, MemoryError):
        raise UnreadableError("it nests too deeply to parse", "split the long expression") from None

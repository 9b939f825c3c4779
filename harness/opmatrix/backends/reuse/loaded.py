"""The code that this process has loaded, as files."""

import functools
import importlib.util
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from opmatrix.process.symbols import libraries

SCRATCH = "opmatrix-kernel-"
"""Starts the name of a temporary folder whose libraries are kernels, and no part of a compiler."""

# A worker imports this file before any kernel or compiler. The clock that dates files lags by a tick.
_STARTED = time.time() - 0.05
_STANDARD = tuple({f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib")})
_INSTALLED = re.compile(r"/(site|dist)-packages/")
_executed: set[str] = set()


def module_files() -> set[str]:
    """All but the standard library's."""
    names = [*(vars(each).get("__file__") for each in _modules().values()), *_executed]
    return {each for each in names if isinstance(each, str) and _is_foreign_file(each)}


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path))


def startup_hooks() -> set[str]:
    """They run in every process, and are a way to patch TVM."""
    modules = (sys.modules.get(name) for name in ("sitecustomize", "usercustomize"))
    return {each.__file__ for each in modules if each and each.__file__}


def library_files() -> set[str]:
    """But for kernels."""
    kernels = SCRATCH, os.environ.get("POCL_CACHE_DIR") or "/pocl/kcache/"
    return {each for each in libraries() if not any(folder in each for folder in kernels)}


def packages() -> list[str]:
    """The top-level ones, but for the standard library's."""
    specs = {name: vars(each).get("__spec__") for name, each in _modules().items() if "." not in name}
    return [
        name
        for name, spec in specs.items()
        if spec and spec.name == name and _is_foreign_file(spec.origin or "")
    ]


def origin(package: str) -> str | None:
    """Where it is, or would be, imported from."""
    spec = importlib.util.find_spec(package)
    return spec.origin if spec else None


def first_changed(paths: Iterable[str]) -> str | None:
    """Such a file may not hold what this process has read from it."""
    for path in paths:
        try:
            if Path(path).stat().st_ctime > _STARTED:
                return path
        except OSError:
            return path
    return None


def _modules() -> dict[str, ModuleType]:
    return {name: each for name, each in sys.modules.copy().items() if isinstance(each, ModuleType)}


@functools.cache
def _is_foreign_file(path: str) -> bool:
    """Made-up modules and generated code have the name of no file."""
    return (is_installed(path) or not path.startswith(_STANDARD)) and os.path.isfile(path)  # noqa: PTH113


@functools.cache
def watch_executions() -> None:
    """A helper that is run by its path is in no module."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            _executed.add(getattr(arguments[0], "co_filename", ""))

    sys.addaudithook(note)

"""The code that this process has loaded, as files."""

import functools
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

SCRATCH = "opmatrix-kernel-"
"""Starts the name of a temporary folder whose libraries are kernels, and no part of a compiler."""
MAPS = Path("/proc/self/maps")

# A worker imports this file before any kernel or compiler. The clock that dates files lags by a tick.
_STARTED = time.time() - 0.05
_STANDARD = tuple({f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib")})
_INSTALLED = re.compile(r"/(site|dist)-packages/")


def module_files() -> set[str]:
    """All but the standard library's."""
    modules = [each for each in list(sys.modules.values()) if isinstance(each, ModuleType)]
    names = (vars(each).get("__file__") for each in modules)
    return {each for each in names if isinstance(each, str) and _is_foreign_file(each)}


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path))


def startup_hooks() -> set[str]:
    """They run in every process, and are a way to patch TVM."""
    modules = (sys.modules.get(name) for name in ("sitecustomize", "usercustomize"))
    return {each.__file__ for each in modules if each and each.__file__}


def library_files() -> set[str]:
    """One that has been replaced since it was loaded ends in " (deleted)", so no file has its name."""
    mapped = re.findall(r"(?m)^\S+ r.x. \S+ \S+ \S+ +(/.*\.so.*)", os.fsdecode(MAPS.read_bytes()))
    return {each for each in mapped if SCRATCH not in each}


def first_changed(paths: Iterable[str]) -> str | None:
    """Such a file may not hold what this process has read from it."""
    for path in paths:
        try:
            if Path(path).stat().st_ctime > _STARTED:
                return path
        except OSError:
            return path
    return None


@functools.cache
def _is_foreign_file(path: str) -> bool:
    """Some packages make up modules, and give them the name of no file."""
    return (is_installed(path) or not path.startswith(_STANDARD)) and path.startswith("/")

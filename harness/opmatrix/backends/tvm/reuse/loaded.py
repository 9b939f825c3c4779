"""Lists the files of the code that this process has loaded."""

import functools
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from opmatrix.toolkit import WORKER_STARTED, imported_modules, is_standard, loaded_libraries

SCRATCH = "opmatrix-kernel-"
"""The prefix of the temporary folders whose libraries are kernels, and so no part of a compiler."""

_STARTED = WORKER_STARTED - 0.05  # the clock that dates files lags by a tick


def module_files() -> set[str]:
    """Return the files of the imported modules, excluding the standard library's."""
    return {file for _, _, file in imported_modules() if _is_foreign_file(file)}


def library_files() -> set[str]:
    """Paths of the loaded shared libraries, excluding compiled kernels."""
    kernels = SCRATCH, os.environ.get("POCL_CACHE_DIR") or "/pocl/kcache/"
    return {each for each in loaded_libraries() if not any(folder in each for folder in kernels)}


def packages() -> list[str]:
    """Return the imported top-level packages, excluding the standard library's."""
    specs = {name: vars(each).get("__spec__") for name, each in _modules().items() if "." not in name}
    return [
        name
        for name, spec in specs.items()
        if spec and spec.name == name and _is_foreign_file(spec.origin or "")
    ]


def origin(package: str) -> str | None:
    """Return the file from which a package was, or would be, imported."""
    spec = importlib.util.find_spec(package)
    return spec.origin if spec else None


def first_changed(paths: Iterable[str]) -> str | None:
    """Return a file that has changed since this process started, and so may not hold what it has read."""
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
    """Whether a module comes from a file outside the standard library.

    The file need not exist, since it may be inside a zip file. A made-up module has no absolute path.
    """
    return path.startswith("/") and not is_standard(path)

"""Lists the libraries and packages that this process has loaded, for the identity of its compiler."""

import importlib.util
import os
import sys
from types import ModuleType

from opmatrix.toolkit import is_foreign_file, loaded_libraries

SCRATCH = "opmatrix-kernel-"
"""The prefix of the temporary folders whose libraries are kernels, and so no part of a compiler."""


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
        if spec and spec.name == name and is_foreign_file(spec.origin or "")
    ]


def origin(package: str) -> str | None:
    """Return the file from which a package was, or would be, imported."""
    spec = importlib.util.find_spec(package)
    return spec.origin if spec else None


def _modules() -> dict[str, ModuleType]:
    return {name: each for name, each in sys.modules.copy().items() if isinstance(each, ModuleType)}

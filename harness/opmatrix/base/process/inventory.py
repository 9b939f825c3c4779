"""Lists the code that a process has loaded, so that the results can say what was tested."""

import functools
import importlib.metadata
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Self

from opmatrix.base.process import symbols
from opmatrix.base.project import is_installed, is_standard

_PLUMBING = {
    *("__main__", "opmatrix", "ml_dtypes", "pydantic", "pydantic_core", "annotated_types", "platformdirs"),
    *("typing_extensions", "typing_inspection", "sitecustomize", "usercustomize"),
}
_owners = functools.cache(importlib.metadata.packages_distributions)


@dataclass(frozen=True)
class Inventory:
    files: Set[Path] = frozenset()
    """The modules and shared libraries that belong to no installed package."""
    packages: Mapping[str, tuple[Path, str]] = field(default_factory=dict)
    """The top-level packages, each with its folder or file and its version."""

    @classmethod
    def of_all(cls, parts: Iterable[Self]) -> Self:
        listed = list(parts)
        files = {file for each in listed for file in each.files}
        return cls(files, {name: found for each in listed for name, found in each.packages.items()})


def inventory_from_here() -> Callable[[], Inventory]:
    """Return a function that lists a worker's code, ignoring the packages that are imported already.

    Those are the harness's own dependencies. NumPy, ml_dtypes and opmatrix are still listed.
    """
    ignored = sys.modules.keys() - {"numpy", "ml_dtypes", "opmatrix"} | sys.stdlib_module_names
    return functools.partial(_inventory, ignored, set(map(_normal, sys.path)))


def imported_packages() -> dict[str, str]:
    """Return the version of each installed package that has been imported, except the harness's own."""
    found = {}
    for name, module, file in imported_modules():
        if "." not in name and name not in _PLUMBING and name not in sys.stdlib_module_names:
            stated = vars(module).get("__version__") if is_installed(file) else None
            found[name] = (
                str(stated) if isinstance(stated, str) else _installed_version(name, is_installed(file))
            )
    return {name: version for name, version in sorted(found.items()) if version}


@functools.cache
def _installed_version(name: str, in_site_packages: bool) -> str:
    """Return a package's version, or "" if it has none.

    A distribution may have another name than its package. Searching for it is slow, so that is done only for
    a package in site-packages.
    """
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(name)
    owners = _owners().get(name, ()) if in_site_packages and not name.startswith("_") else ()
    return next(map(importlib.metadata.version, owners), "")


def loaded_files() -> set[Path]:
    names = [*symbols.loaded_libraries(), *(file for _, _, file in imported_modules())]
    return {_normal(each) for each in names if not is_installed(each)}


def _inventory(ignored: Set[str], searched: Set[Path]) -> Inventory:
    """List the loaded code, without the `ignored` packages.

    A package that isn't directly in one of the `searched` folders is named with its folder, because generated
    packages often share a name.
    """
    packages = {}
    for name, module, file in imported_modules():
        if "." not in name and name not in ignored:
            place = path.parent if (path := _normal(file)).stem == "__init__" else path
            shown = name if place.parent in searched else f"{name} in {place.parent}"
            packages[shown] = place, str(vars(module).get("__version__", ""))
    return Inventory(loaded_files(), packages)


def imported_modules() -> list[tuple[str, ModuleType, str]]:
    """Return the name, the module and the path of each imported module that has a file."""
    modules = ((name, each) for name, each in list(sys.modules.items()) if isinstance(each, ModuleType))
    return [(name, it, file) for name, it in modules if isinstance(file := vars(it).get("__file__"), str)]


def module_files() -> set[str]:
    """Return the files of the imported modules, excluding the standard library's."""
    return {file for _, _, file in imported_modules() if is_foreign_file(file)}


@functools.cache
def is_foreign_file(path: str) -> bool:
    """Whether a module comes from a file outside the standard library.

    The file need not exist, since it may be inside a zip file. A made-up module has no absolute path.
    """
    return path.startswith("/") and not is_standard(path)


def _normal(name: str) -> Path:
    return Path(os.path.normpath(Path(name).absolute()))

"""Lists the code that a process has loaded, so that the results can say what was tested."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Self

from opmatrix.process import symbols


@dataclass(frozen=True)
class Inventory:
    files: Set[Path] = frozenset()
    """The project's own modules and shared libraries."""
    packages: Mapping[str, tuple[Path, str]] = field(default_factory=dict)
    """The packages from outside the project, each with its folder or file and its version."""

    @classmethod
    def of_all(cls, parts: Iterable[Self]) -> Self:
        listed = list(parts)
        files = {file for each in listed for file in each.files}
        return cls(files, {name: found for each in listed for name, found in each.packages.items()})


def inventory_from_here() -> Callable[[Path], Inventory]:
    """For a worker that has just started. What it has imported so far is the harness's own plumbing."""
    return functools.partial(take_inventory, ignored=sys.modules.keys() - {"numpy", "ml_dtypes", "opmatrix"})


def take_inventory(root: Path, ignored: Set[str]) -> Inventory:
    """`ignored` names the packages that take no part in a kernel or a reference."""
    files = set(map(_normal, symbols.libraries())) if sys.platform == "linux" else set()
    packages = {}
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and isinstance(file := vars(module).get("__file__"), str):
            files.add(path := _normal(file))
            if not ("." in name or name in ignored or name in sys.stdlib_module_names or _is_own(path, root)):
                place = path.parent if path.stem == "__init__" else path
                packages[name] = place, str(vars(module).get("__version__", ""))
    return Inventory({each for each in files if _is_own(each, root)}, packages)


def _normal(name: str) -> Path:
    return Path(os.path.normpath(Path(name).absolute()))


def _is_own(path: Path, root: Path) -> bool:
    """A virtual environment or a cache may lie in the project's folder, and is no part of the project."""
    if not path.is_relative_to(root) or (
        root in Path(sys.prefix).parents and path.is_relative_to(sys.prefix)
    ):
        return False
    return not any(part == "site-packages" or part.startswith(".") for part in path.relative_to(root).parts)

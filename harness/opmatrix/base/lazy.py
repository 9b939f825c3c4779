"""Lets a public module import each of its names only when it is first used."""

import ast
import functools
import importlib
import sys
from collections.abc import Callable
from pathlib import Path


def import_on_use(module: str) -> Callable[[str], object]:
    """Return a `__getattr__` that serves the names which the module imports under `if TYPE_CHECKING`."""

    @functools.cache
    def homes() -> dict[str, str]:
        tree = ast.parse(Path(str(sys.modules[module].__file__)).read_bytes())
        imports = (each for node in tree.body if isinstance(node, ast.If) for each in node.body)
        return {
            it.name: str(each.module)
            for each in imports
            if isinstance(each, ast.ImportFrom)
            for it in each.names
        }

    def get(name: str) -> object:
        if name == "__all__":
            return sorted(homes())
        if name.startswith("_") or name not in homes():
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        vars(sys.modules[module])[name] = found = getattr(importlib.import_module(homes()[name]), name)
        return found

    return get

"""Imports modules in a worker: never from outdated bytecode, and without the packages that are withheld."""

import importlib
import os
import sys
import traceback
from types import ModuleType

from opmatrix.base.process.bytecode import check_by_hash

_WITHHELD = "OPMATRIX_WITHHOLD_"


def import_module(name: str) -> ModuleType:
    """Import a module, and from now on accept only bytecode that matches an edited file's hash."""
    check_by_hash()
    return importlib.import_module(name)


def withholding(package: str, *importers: str) -> dict[str, str]:
    """Return environment variables that stop `importers` from importing `package` in a worker.

    The package stays importable by other modules, and by `importers` too once it has been loaded.
    """
    return {f"{_WITHHELD}{package}": " ".join(importers)}


class Withholder:
    """The import hook that enforces `withholding`. It also stops the submodules of the named importers."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if path is None and (importers := os.environ.get(_WITHHELD + name, "").split()):
            stack = (
                frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1))
            )
            asker = next((each for each in stack if not each.startswith(("importlib", "_frozen"))), "")
            if any(f"{asker}.".startswith(f"{each}.") for each in importers):
                raise ModuleNotFoundError(f"opmatrix keeps {asker} from importing {name}", name=name)

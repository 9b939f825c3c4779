"""Imports a module in a worker, never from outdated bytecode."""

import importlib
import sys
from types import ModuleType

from opmatrix.base.process.bytecode import check_by_hash


def import_module(name: str) -> ModuleType:
    """Import a module, and from now on accept only bytecode that matches an edited file's hash."""
    check_by_hash()
    return importlib.import_module(name)


def import_without(name: str, unwanted: str) -> ModuleType:
    """Import a module as if an optional package, which it would load, weren't installed."""
    if unwanted in sys.modules:
        return import_module(name)
    sys.modules[unwanted] = None  # type: ignore[assignment]
    try:
        return import_module(name)
    finally:
        del sys.modules[unwanted]

"""Imports a module in a worker, never from outdated bytecode."""

import importlib
from types import ModuleType

from opmatrix.base.process.bytecode import check_by_hash


def import_module(name: str) -> ModuleType:
    check_by_hash()
    return importlib.import_module(name)

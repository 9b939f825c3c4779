"""Imports a module in a worker.

It never uses outdated bytecode. The garbage collector rests meanwhile, or it would walk the growing heap
again and again.
"""

import gc
import importlib
import sys
from types import ModuleType

from opmatrix.base.process.bytecode import check_by_hash


def import_module(name: str) -> ModuleType:
    check_by_hash()
    if name in sys.modules or not gc.isenabled():
        return importlib.import_module(name)
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()  # with the next line, this moves every object to the oldest generation unvisited
        gc.unfreeze()
        gc.enable()

"""The kernels in `tests/faults/kernels`, loaded into this process."""

import importlib
from pathlib import Path

from opmatrix.api.discovery import find_modules, load
from opmatrix.base.project import Project

KERNELS = Path(__file__).resolve().parents[1] / "faults" / "kernels"

_project = Project(KERNELS.parent, KERNELS.parent, KERNELS, ())
for _module in find_modules(_project):
    load(_project, _module)
_catalog = importlib.import_module("kernels.catalog")
FAULTY, RIGHT = _catalog.FAULTY, _catalog.RIGHT

"""The functions of the planning worker. Every run waits for `plan`, so the rest import what they need."""

import gc
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opmatrix.api.discovery import find_modules, load
from opmatrix.api.registry import REGISTRY
from opmatrix.base.project import Project
from opmatrix.planning.plan import Plan
from opmatrix.planning.request import Request
from opmatrix.planning.worker import planning
from opmatrix.planning.worker.variants import describe, variants

if TYPE_CHECKING:
    from opmatrix.planning.survey import Survey

__all__ = [
    "describe",
    "find_modules",
    "load",
    "plan",
    "plan_bundle",
    "python_targets",
    "schema",
    "survey",
    "variants",
]


# A plan's many objects all survive, so collecting less often saves 6% of `plan` in `make bench`.
gc.set_threshold(200_000)


def plan(project: Project, request: Request) -> bytes:
    """Pickled, so that the owner can end this process before it holds a second copy."""
    return pickle.dumps(planning.plan(project, request))


def plan_bundle(project: Project, request: Request, bundle: Path) -> Plan:
    from opmatrix.planning.worker import unpack

    return unpack.plan_bundle(project, request, bundle)


def survey(project: Project, request: Request, profiles: Sequence[str], proving: bool) -> "Survey":
    from opmatrix.planning.worker import surveying

    return surveying.survey(project, request, profiles, proving)


def schema() -> dict[str, Any]:
    from opmatrix.matrix.schema import matrix_schema

    return matrix_schema(REGISTRY.operators)


def python_targets() -> list[str]:
    return sorted(REGISTRY.names("python"))

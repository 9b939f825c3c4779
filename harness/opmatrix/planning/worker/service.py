"""The functions of the planning worker. Every run waits for it to start, so rare imports are local."""

import gc
import os
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opmatrix.api import discovery
from opmatrix.api.discovery import load
from opmatrix.api.installed import all_backends
from opmatrix.api.registry import REGISTRY
from opmatrix.base.cache.store import size_limit
from opmatrix.base.project import Project, bundled
from opmatrix.machine.host import Host
from opmatrix.planning.backends import Backends
from opmatrix.planning.plan import Plan
from opmatrix.planning.request import Request
from opmatrix.planning.worker.make_plan import plan_matrices
from opmatrix.planning.worker.memory import tiled_memory
from opmatrix.planning.worker.variants import describe, variants

if TYPE_CHECKING:
    from opmatrix.planning.jobs.model import Job
    from opmatrix.planning.jobs.needs import JobNeeds, Libraries
    from opmatrix.planning.overview import Overview, Section
    from opmatrix.planning.survey import Survey

__all__ = ["describe", "load", "tiled_memory", "variants"]

# A plan's many objects all survive, so collecting less often saves 6% of `plan` in `make bench`.
gc.set_threshold(200_000)


def find_modules(project: Project) -> dict[str, Path]:
    """Loads the installed backends and the bundled kernels, and lists the project's modules."""
    for each in all_backends().values():
        for name, value in each.backend.environment.items():
            os.environ.setdefault(name, value)
    modules = discovery.find_modules(project)
    for name in (
        list(filter(discovery.is_bundled, modules)) if project.ops.resolve() != bundled("ops") else ()
    ):
        load(project, name)
        del modules[name]
    return modules


def plan(project: Project, request: Request) -> bytes:
    """Returns the plan pickled, so that the caller can end this process before it loads a second copy."""
    size_limit()  # refuses a wrong OPMATRIX_CACHE_SIZE here, where no case can be blamed for it
    with Backends() as backends:
        if request.bundle:
            from opmatrix.planning.worker.plan_bundle import plan_bundle

            return pickle.dumps(plan_bundle(project, request, backends))
        return pickle.dumps(plan_matrices(project, request, backends))


def survey(project: Project, request: Request, profiles: Sequence[str], proving: bool) -> "Survey":
    from opmatrix.planning.worker.make_survey import make_survey

    with Backends() as backends:
        return make_survey(project, request, backends, profiles, proving)


def overview(
    project: Project, request: Request, sections: Sequence["Section"], names: Sequence[str]
) -> "Overview":
    from opmatrix.planning.worker.make_overview import Lister

    with Backends() as backends:
        return Lister(project, request, backends).overview(sections, names)


def schema() -> dict[str, Any]:
    from opmatrix.matrix.schema import matrix_schema

    return matrix_schema(REGISTRY.operators)


def host(profile: str | None) -> Host:
    with Backends() as backends:
        return backends.host(profile)


def check_libraries(jobs: Sequence["Job"]) -> None:
    with Backends() as backends:
        backends.check_libraries(jobs)


def libraries() -> "Libraries":
    from opmatrix.planning.jobs.needs import describe_libraries

    with Backends() as backends:
        return describe_libraries(backends)


def job_needs(project: Project) -> tuple["Survey", dict[str, "JobNeeds"]]:
    from opmatrix.planning.jobs.needs import find_needs
    from opmatrix.planning.worker.make_survey import make_survey

    with Backends() as backends:
        found = make_survey(project, Request(project.root, "--"), backends, (), proving=False)
        return found, find_needs(found, backends, project.root)


def shortcomings(plan: Plan) -> tuple[Host, list[str]]:
    from opmatrix.planning.worker.shortcomings import find_shortcomings

    with Backends() as backends:
        return backends.host(), find_shortcomings(plan, backends, backends.host())


def trials() -> tuple[list[tuple[Sequence[str], set[str]]], dict[str, str]]:
    """Return each group of targets that the doctor tries, with its bundled kernels' operators.

    The second result says what is wrong with each backend that can't even be asked.
    """
    with Backends() as backends:
        backends.host()
        bundled = [key for key, kernel in REGISTRY.kernels.items() if kernel.origin.bundled]
        groups = [
            (group, {key.op for key in bundled if key.backend == each.name})
            for each in backends
            if each.name not in backends.broken
            for group in each.trial_targets()
            if group
        ]
        return groups, dict(backends.broken)


def advice(causes: Sequence[str]) -> list[str]:
    from opmatrix.api.abilities import Diagnoses

    with Backends() as backends:
        return [note for each in backends if isinstance(each, Diagnoses) for note in each.advice(causes)]

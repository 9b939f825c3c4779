"""Asks a worker for a plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opmatrix.errors import InputError, Location
from opmatrix.plan.model import Plan
from opmatrix.planner.request import Request
from opmatrix.process.worker import START_SECONDS, Crashed, TimedOut, Worker
from opmatrix.project import Project


def make_plan(project: Project, request: Request) -> Plan:
    with _planner(project) as worker:
        plan: Plan = _call(worker, None, "plan", project, request, timeout=None)
        return plan


def make_schema(project: Project) -> dict[str, Any]:
    with _planner(project) as worker:
        return dict(_call(worker, None, "schema", timeout=None))


@contextmanager
def _planner(project: Project) -> Iterator[Worker]:
    # NumPy's BLAS would start a thread for each core, for nothing.
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    with Worker(
        "opmatrix.planner.service", python_path=project.python_path, environment=environment
    ) as worker:
        # One call for each file, so that a crash or a hang is laid at the right door.
        for module, path in _call(worker, None, "find_modules", project, timeout=START_SECONDS).items():
            _call(worker, Location(project.show(path)), "load", project, module, timeout=START_SECONDS)
        yield worker


def _call(
    worker: Worker, file: Location | None, function: str, *arguments: object, timeout: float | None
) -> Any:
    try:
        return worker.call(function, *arguments, timeout=timeout)
    except (Crashed, TimedOut) as error:
        doing = "while importing this file" if file else "while planning"
        raise InputError(f"{doing}, {error}", file) from None

"""Starts the planning worker, and calls its functions from pytest's process or a command."""

import gc
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from opmatrix.base.errors import InputError, Location
from opmatrix.base.process.worker import START_SECONDS, Crashed, TimedOut, Worker
from opmatrix.base.project import Project
from opmatrix.machine.host import Host
from opmatrix.matrix.model import Variant
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.planning.request import Request

if TYPE_CHECKING:
    from opmatrix.planning.jobs.model import Job
    from opmatrix.planning.jobs.needs import JobNeeds, Libraries
    from opmatrix.planning.overview import Overview, Section
    from opmatrix.planning.survey import Survey

_SERVICE = "opmatrix.planning.worker.service"


class Planner:
    """A running planning worker. Each method calls the function of that name in `worker/service.py`."""

    def __init__(self, worker: Worker, project: Project) -> None:
        self._worker, self.project = worker, project

    def plan(self, request: Request) -> Plan:
        return unpickle_plan(self.pickled_plan(request))

    def pickled_plan(self, request: Request) -> bytes:
        return bytes(self._ask("plan", self.project, request))

    def survey(self, request: Request, profiles: Sequence[str], proving: bool) -> "Survey":
        survey: Survey = self._ask("survey", self.project, request, profiles, proving)
        return survey

    def overview(self, request: Request, sections: Sequence["Section"], names: Sequence[str]) -> "Overview":
        overview: Overview = self._ask("overview", self.project, request, sections, names)
        return overview

    def host(self, profile: str | None) -> Host:
        host: Host = self._ask("host", profile)
        return host

    def check_libraries(self, jobs: Sequence["Job"]) -> None:
        self._ask("check_libraries", jobs)

    def libraries(self) -> "Libraries":
        libraries: Libraries = self._ask("libraries")
        return libraries

    def job_needs(self, project: Project) -> tuple["Survey", dict[str, "JobNeeds"]]:
        """`project` may differ from the planner's own in its jobs file."""
        survey, needs = self._ask("job_needs", project)
        return survey, needs

    def shortcomings(self, plan: Plan) -> tuple[Host, list[str]]:
        """Return this machine, and why it can't carry out a plan that was made on another."""
        host, causes = self._ask("shortcomings", plan)
        return host, causes

    def trials(self) -> tuple[list[tuple[Sequence[str], set[str]]], dict[str, str]]:
        groups, broken = self._ask("trials")
        return groups, broken

    def advice(self, causes: Sequence[str]) -> list[str]:
        return list(self._ask("advice", causes))

    def schema(self) -> dict[str, Any]:
        return dict(self._ask("schema"))

    def describe(self, planned: PlannedCase) -> tuple[Variant, dict[str, list[object]]]:
        variant, choices = self._ask("describe", planned.kernel.key, planned.case.workload.params)
        return variant, choices

    def variants(self, planned: PlannedCase, rows: Sequence[Mapping[str, Any]]) -> list[Variant]:
        """Returns the rows of parameters that the case's operator and kernel accept, as workloads."""
        return list(self._ask("variants", planned.kernel.key, rows))

    def tiled_memory(self, planned: PlannedCase) -> int:
        return int(self._ask("tiled_memory", planned.case.workload, planned.resolved.cost.widens))

    def _ask(self, function: str, *arguments: object) -> Any:
        return _call(self._worker, None, function, *arguments, timeout=None)


def make_plan(project: Project, request: Request) -> Plan:
    with open_planner(project, with_ops=not request.bundle) as planner:
        pickled = planner.pickled_plan(request)
    return unpickle_plan(pickled)


def unpickle_plan(pickled: bytes) -> Plan:
    """Load a plan with the garbage collector paused, which saves 3% of `plan --full` in `make bench`."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        plan: Plan = pickle.loads(pickled)
        return plan
    finally:
        if collecting:
            gc.enable()


@contextmanager
def open_planner(
    project: Project, with_ops: bool = True, unloaded: dict[str, InputError] | None = None
) -> Iterator[Planner]:
    """Starts the planning worker. Without `with_ops`, it knows the installed backends and no operator.

    A file under `ops/` that can't be imported raises an error. If `unloaded` is given, the error is put
    there under the module's name, and the worker goes on without that file.
    """
    environment = {"OPENBLAS_NUM_THREADS": "1"}  # NumPy's BLAS would start a thread for each core
    while True:
        with Worker(_SERVICE, python_path=project.python_path, environment=environment) as worker:
            if not with_ops or _load_ops(worker, project, unloaded):
                yield Planner(worker, project)
                return


def _load_ops(worker: Worker, project: Project, unloaded: dict[str, InputError] | None) -> bool:
    """Imports each file in a call of its own, so that a crash or a hang is blamed on the right one.

    Returns whether the worker is still alive.
    """
    for module, path in _call(worker, None, "find_modules", project, timeout=START_SECONDS).items():
        if module in (unloaded or ()):
            continue
        try:
            _call(worker, Location(project.show(path)), "load", project, module, timeout=START_SECONDS)
        except InputError as error:
            if unloaded is None:
                raise
            unloaded[module] = error
            if not worker.alive:
                return False
    return True


def _call(
    worker: Worker, file: Location | None, function: str, *arguments: object, timeout: float | None
) -> Any:
    try:
        return worker.call(function, *arguments, timeout=timeout)
    except (Crashed, TimedOut) as error:
        doing = "while importing this file" if file else "while planning"
        raise InputError(f"{doing}, {error}", file) from None

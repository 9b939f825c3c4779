"""Chooses the cases to try, and tries them."""

import datetime
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum

from opmatrix.base.checks import Check
from opmatrix.base.errors import InputError
from opmatrix.base.outcome import Outcome
from opmatrix.base.project import Project
from opmatrix.machine.host import Host
from opmatrix.matrix import files
from opmatrix.planning.client import open_planner
from opmatrix.planning.fast import cost
from opmatrix.planning.plan import Mode, Plan, PlannedCase, Status
from opmatrix.planning.request import Request
from opmatrix.results.verdict import decide
from opmatrix.running.diagnosis.conflicts import unused_stale_onednn
from opmatrix.running.diagnosis.model import Diagnosis
from opmatrix.running.runner import Runner, Settings, Unjudged

_USUAL_TARGETS = (("llvm", "llvm -device=arm_cpu", "opencl"), ("cuda",), ("mkl", "onednn"))
"""In groups, so that a broken TVM or driver doesn't keep the others from being planned."""
_USUAL_MATRIX = "conv2d"


class Health(StrEnum):
    OK = "ok"
    EMULATED = "emulated"
    COMPILED = "compiled"
    UNAVAILABLE = "unavailable"
    UNSUPPORTED = "unsupported"
    BROKEN = "broken"


@dataclass(frozen=True)
class Visit:
    target: str
    resolved: str
    health: Health
    remarks: tuple[str, ...]
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Checkup:
    host: Host
    visits: tuple[Visit, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]


def examine(project: Project, request: Request, settings: Settings) -> Checkup:
    plans, visits = _plans(project, replace(request, mode=Mode.FAST))
    host = plans[0].host
    by_target: dict[str, list[PlannedCase]] = {}
    for planned in (each for plan in plans for each in plan.cases):
        by_target.setdefault(str(planned.resolved.target), []).append(planned)
    visits += [_visit(project, replace(settings, threads=host.cores), cases) for cases in by_target.values()]
    unwell = {Health.BROKEN, *((Health.UNAVAILABLE, Health.UNSUPPORTED) if request.targets else ())}
    told = " ".join(cause for each in visits for cause in each.diagnosis.causes)
    return Checkup(
        host,
        tuple(visits),
        () if "stale oneDNN" in told else tuple(unused_stale_onednn()),
        tuple(f"{each.target} is {each.health}" for each in visits if each.health in unwell),
    )


def _plans(project: Project, request: Request) -> tuple[list[Plan], list[Visit]]:
    """Unless the user chooses: the usual targets, the project's Python kernels and its matrices' targets.

    Those that can't even be planned, as with a TVM that doesn't import, are broken.
    """
    with open_planner(project) as planner:
        if request.matrices or request.targets:
            return [planner.plan(replace(request, matrices=request.matrices or ("all",)))], []
        usual = replace(request, matrices=(_USUAL_MATRIX,))
        requests = [replace(usual, targets=each) for each in _USUAL_TARGETS]
        if own_targets := planner.python_targets():
            requests.append(replace(request, matrices=("all",), targets=tuple(own_targets)))
        every = files.find_matrices("all", project, request.cwd)
        requests += [replace(request, matrices=(path.stem,)) for path in every if not files.is_bundled(path)]
        plans, errors = [], {}
        for each in requests:
            try:
                plans.append(planner.plan(each))
            except InputError as error:
                errors[", ".join(each.targets) or f"the matrix {each.matrices[0]}"] = error
    if not plans:
        raise next(iter(errors.values()))
    return plans, [Visit(name, "", Health.BROKEN, (str(each),), Diagnosis()) for name, each in errors.items()]


def _visit(project: Project, settings: Settings, cases: Sequence[PlannedCase]) -> Visit:
    """In a worker of its own, so that the libraries listed are this target's."""
    first = cases[0]
    name = first.case.declared.spelling, str(first.resolved.target)
    if not (chosen := _cheapest(cases)):
        reason = max(cases, key=lambda each: each.status is Status.UNAVAILABLE)
        return Visit(*name, Health(reason.status), (reason.reason,), Diagnosis())
    runner = Runner(project, settings)
    health, remarks, done = Health.UNSUPPORTED, [""], set()
    with closing(runner.pool):
        for planned in chosen:
            # A project's kernels may each load something else. A library may decline a workload.
            if (kernel := "" if planned.kernel.bundled else planned.case.workload.op) in done:
                continue
            try:
                execution = runner.run(tried := planned)
            except Unjudged as error:
                return Visit(*name, Health.BROKEN, tuple(str(error).splitlines()), Diagnosis())
            verdict = decide(execution, planned.known, datetime.date.today())
            if verdict.findings:
                found = verdict.findings[0]
                health, remarks = Health.BROKEN, [f"{planned.case.name} fails {found.check}: {found.summary}"]
                break
            if verdict.outcome is not Outcome.UNSUPPORTED:
                health = _health(planned)
                verb = "compiles" if health is Health.COMPILED else "runs"
                remarks = [f"{planned.case.name} {verb}", execution.implementation, planned.reason]
                done.add(kernel)
            elif not done:
                remarks = [f"it declines every case; the last: {execution.declined}"]
        diagnosis = runner.diagnose(tried, execution)
    return Visit(
        *name, Health.BROKEN if diagnosis.causes else health, tuple(filter(None, remarks)), diagnosis
    )


def _cheapest(cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """The project's first, then float32. The machine is on trial, so one check will do."""

    def rank(planned: PlannedCase) -> tuple[bool, bool, int]:
        workload = planned.case.workload
        return planned.kernel.bundled, not workload.id.endswith("fp32"), cost(workload)

    return [
        replace(each, checks=tuple(check for check in each.checks if check is not Check.SPECIAL)[:1])
        for each in sorted((each for each in cases if each.status.active), key=rank)
    ]


def _health(planned: PlannedCase) -> Health:
    return {Status.EMULATE: Health.EMULATED, Status.COMPILE: Health.COMPILED}.get(planned.status, Health.OK)

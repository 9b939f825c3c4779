"""Chooses a few cheap cases for each target, runs them, and judges the target's health."""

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
from opmatrix.planning.client import Planner, open_planner
from opmatrix.planning.fast import cost
from opmatrix.planning.plan import Mode, Plan, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.results.verdict import decide
from opmatrix.running.diagnosis.model import Diagnosis
from opmatrix.running.runner import Runner, Settings, Unjudged

_USUAL_OPERATOR = "conv2d"
"""A backend that has a bundled kernel for this operator is tried on its matrix. Others get them all."""


class Health(StrEnum):
    OK = "ok"
    EMULATED = "emulated"
    COMPILED = "compiled"
    UNAVAILABLE = "unavailable"
    UNSUPPORTED = "unsupported"
    BROKEN = "broken"


@dataclass(frozen=True)
class TargetHealth:
    target: str
    resolved: str
    health: Health
    remarks: tuple[str, ...]
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Checkup:
    host: Host
    visits: tuple[TargetHealth, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]


def examine(project: Project, request: Request, settings: Settings) -> Checkup:
    with open_planner(project) as planner:
        return _examine(project, planner, replace(request, mode=Mode.FAST), settings)


def _examine(project: Project, planner: Planner, request: Request, settings: Settings) -> Checkup:
    plans, visits = _plans(project, planner, request)
    host = plans[0].host
    by_target: dict[str, list[PlannedCase]] = {}
    for planned in (each for plan in plans for each in plan.cases):
        by_target.setdefault(str(planned.resolved.target), []).append(planned)
    visits += [_visit(project, replace(settings, threads=host.cores), cases) for cases in by_target.values()]
    unwell = {Health.BROKEN, *((Health.UNAVAILABLE, Health.UNSUPPORTED) if request.targets else ())}
    return Checkup(
        host,
        tuple(visits),
        tuple(planner.advice([cause for each in visits for cause in each.diagnosis.causes])),
        tuple(f"{each.target} is {each.health}" for each in visits if each.health in unwell),
    )


def _plans(project: Project, planner: Planner, request: Request) -> tuple[list[Plan], list[TargetHealth]]:
    """Plan what the user chose, or else each backend's usual targets and the project's own matrices.

    Each group has a plan of its own. A group that can't even be planned is broken.
    """
    if request.matrices or request.targets:
        return [planner.plan(replace(request, matrices=request.matrices or ("all",)))], []
    groups, broken = planner.trials()
    requests = [
        replace(
            request, matrices=(_USUAL_OPERATOR if _USUAL_OPERATOR in ops else "all",), targets=tuple(targets)
        )
        for targets, ops in groups
    ]
    every = files.find_matrices("all", project, request.cwd)
    requests += [replace(request, matrices=(path.stem,)) for path in every if not files.is_bundled(path)]
    plans, errors = [], {name: InputError(problem) for name, problem in broken.items()}
    for each in requests:
        try:
            plans.append(planner.plan(each))
        except InputError as error:
            errors[", ".join(each.targets) or f"the matrix {each.matrices[0]}"] = error
    if not plans:
        raise next(iter(errors.values()))
    return plans, [
        TargetHealth(name, "", Health.BROKEN, (str(each),), Diagnosis()) for name, each in errors.items()
    ]


def _visit(project: Project, settings: Settings, cases: Sequence[PlannedCase]) -> TargetHealth:
    """Try one target in a worker of its own, so that the libraries that are listed are its own."""
    first = cases[0]
    name = first.case.declared.spelling, str(first.resolved.target)
    if not (chosen := _cheapest(cases)):
        reason = max(cases, key=lambda each: each.status is Outcome.UNAVAILABLE)
        return TargetHealth(*name, Health(reason.status), (reason.reason,), Diagnosis())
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
                return TargetHealth(*name, Health.BROKEN, tuple(str(error).splitlines()), Diagnosis())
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
    return TargetHealth(
        *name, Health.BROKEN if diagnosis.causes else health, tuple(filter(None, remarks)), diagnosis
    )


def _cheapest(cases: Sequence[PlannedCase]) -> list[PlannedCase]:
    """Sort the cases: the project's first, then float32, then by cost. Each keeps only one check."""

    def rank(planned: PlannedCase) -> tuple[bool, bool, int]:
        workload = planned.case.workload
        return planned.kernel.bundled, not workload.id.endswith("fp32"), cost(workload)

    return [
        replace(each, checks=tuple(check for check in each.checks if check is not Check.SPECIAL)[:1])
        for each in sorted((each for each in cases if each.status.active), key=rank)
    ]


def _health(planned: PlannedCase) -> Health:
    return {Outcome.EMULATE: Health.EMULATED, Outcome.COMPILE: Health.COMPILED}.get(planned.status, Health.OK)

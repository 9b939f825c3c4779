"""Opens a run's results file, and writes its first line."""

import importlib.metadata
import platform
from collections import defaultdict
from dataclasses import replace

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.machine.cpus import arch_name
from opmatrix.planning.client import open_planner, unpickle_plan
from opmatrix.planning.plan import Plan
from opmatrix.planning.request import Request
from opmatrix.plugin.options import attempt_number, only_lists
from opmatrix.results.listing import host_json
from opmatrix.results.records import PlannedGroup, RunHeader
from opmatrix.results.results_file import ResultsFile


def open_results(config: pytest.Config, request: Request) -> ResultsFile | None:
    """Opens the file before planning, so that a shard which fails to plan still leaves a `start` line."""
    if not (path := config.option.opmatrix_results) or only_lists(config):
        return None
    if config.option.opmatrix_bundle and path.resolve() == config.option.opmatrix_bundle.resolve():
        raise pytest.UsageError("--matrix-results would overwrite the bundle")
    file = ResultsFile(path, _start_line(config, request))
    config.add_cleanup(file.close)
    return file


def begin_results(file: ResultsFile, config: pytest.Config, project: Project, plan: Plan, seed: int) -> None:
    from opmatrix.results.tested import tested_at_start  # here, since most runs write no results

    planned = defaultdict(list)
    for case in (each.case for each in plan.cases):
        planned[case.workload.op, case.declared.spelling, case.workload.dtype].append(case.id)
    header = RunHeader(
        type="run",
        opmatrix=importlib.metadata.version("opmatrix"),
        python=platform.python_version(),
        mode=plan.mode,
        seed=seed,
        job=plan.job or None,
        shard=str(plan.shard) if plan.shard else None,
        attempt=attempt_number(config.option.opmatrix_attempt),
        host=host_json(plan.host),
        fingerprint=plan.fingerprint,
        compilers=dict(plan.compilers),
        drivers=plan.drivers,
        origin=plan.origin,
        tested=tested_at_start(project, plan),
        planned=[PlannedGroup(op, target, ids, dtype) for (op, target, dtype), ids in planned.items()],
    )
    file.begin(header)
    if file.failure:
        raise pytest.UsageError(file.failure)


def plan_with_holes(project: Project, request: Request) -> Plan:
    """Plans a job, and adds the cases that no job runs. A report has no project in which to look for them."""
    from opmatrix.results.findings.unrun import unrun_cases  # here, since few runs are a job's

    with open_planner(project) as planner:
        pickled = planner.pickled_plan(request)
        try:
            holes, unsurveyed = unrun_cases(planner), ""
        except InputError as error:
            holes, unsurveyed = None, str(error)
    plan = unpickle_plan(pickled)
    return replace(plan, origin=replace(plan.origin, holes=holes, unsurveyed=unsurveyed))


def _start_line(config: pytest.Config, request: Request) -> RunHeader | None:
    """Returns the line that identifies a job, a shard or a retry before it has a plan, or else `None`."""
    if request.job is None and not (request.shard or config.option.opmatrix_attempt):
        return None
    return RunHeader(
        type="start",
        mode=request.mode,
        seed=request.seed,
        job=request.job,
        shard=str(request.shard) if request.shard else None,
        attempt=attempt_number(config.option.opmatrix_attempt),
        host={"os": platform.system().lower(), "arch": arch_name(platform.machine())},
    )

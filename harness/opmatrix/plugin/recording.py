"""Gathers what a run's results file holds beside its cases."""

import os
import platform
from collections import defaultdict
from dataclasses import replace

import pytest

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.machine.cpus import arch_name
from opmatrix.planning.marked.model import Roster
from opmatrix.planning.plan import Elsewhere, Plan, Shard
from opmatrix.plugin.marked.hooks import HandWritten
from opmatrix.plugin.options import only_lists
from opmatrix.plugin.selection import Selection
from opmatrix.results.marked import CHECKED, RAN
from opmatrix.results.results_file import ResultsFile


def open_results(config: pytest.Config, selection: Selection) -> ResultsFile | None:
    """Before planning, so that a run which fails there still says whose file it is."""
    if not (path := config.option.opmatrix_results) or only_lists(config):
        return None
    if config.option.opmatrix_bundle and path.resolve() == config.option.opmatrix_bundle.resolve():
        raise pytest.UsageError("--matrix-results would overwrite the bundle")
    try:
        file = ResultsFile(path, _whose(config, selection))
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    config.add_cleanup(file.close)
    return file


def begin_results(file: ResultsFile, config: pytest.Config, project: Project, plan: Plan, seed: int) -> None:
    from opmatrix.results.tested import tested_at_start  # here, since most runs write no results

    file.begin(_surveyed(project, plan), seed, _attempt(config), tested_at_start(project, plan))
    if file.failure:
        raise pytest.UsageError(file.failure)


def tests_record(project: Project, tests: HandWritten) -> dict[str, object]:
    """Only a job itself knows what it collected and skipped, so the report needs that from each."""
    from opmatrix.plugin.idle_tests import idle_tests  # here, since most runs write no results

    roster = tests.roster or Roster(())
    outcomes = {each.id: tests.outcomes.get(each.stand_in or each.id) for each in roster.own}
    record: dict[str, object] = {
        "tried": [name for name, outcome in outcomes.items() if outcome in RAN],
        "failed": [name for name, outcome in outcomes.items() if outcome == "failed"],
    }
    entries = roster.entries if roster.job else ()
    ceded: dict[str, dict[str, str]] = defaultdict(dict)
    for each in entries:
        for job in each.ceded_to:
            ceded[job].setdefault(each.name, each.id)
    return record | {
        "collected": sorted({each.name for each in entries if each.marked}),
        "ceded": ceded,
        "unassigned": [each.id for each in entries if each.elsewhere is Elsewhere.NOWHERE],
        "executed": {
            each.id: each.name for each in entries if each.marked and outcomes.get(each.id) in CHECKED
        },
        "idle": list(idle_tests(project, roster, tests)) if roster.job else [],
    }


def _surveyed(project: Project, plan: Plan) -> Plan:
    """A report has no project to look at, so each job's results list the cases that no job runs."""
    if not plan.job:
        return plan
    from opmatrix.results.findings.unrun import unrun_cases  # here, since few runs are a job's

    try:
        return replace(plan, origin=replace(plan.origin, holes=unrun_cases(project)))
    except InputError as error:
        return replace(plan, origin=replace(plan.origin, unsurveyed=str(error)))


def _whose(config: pytest.Config, selection: Selection) -> dict[str, object] | None:
    """A run that is no part of a larger one leaves its file empty until it has a plan."""
    if selection.job is None and not (selection.shard or config.option.opmatrix_attempt):
        return None
    return {
        "mode": selection.mode,
        "seed": selection.seed,
        "host": {"os": platform.system().lower(), "arch": arch_name(platform.machine())},
        "job": selection.job,
        "shard": selection.shard and str(Shard(*selection.shard)),
        "attempt": _attempt(config),
    }


def _attempt(config: pytest.Config) -> int:
    rerun = os.environ.get("GITHUB_RUN_ATTEMPT", "")
    return int(config.option.opmatrix_attempt or (rerun if rerun.isdecimal() else 1))

"""The `opmatrix ci` command, which writes or checks a pipeline, or starts a jobs file."""

import argparse
import sys
from collections.abc import Sequence

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.commands.ci.base import keep_results
from opmatrix.commands.ci.files import GeneratedFile
from opmatrix.commands.ci.github import workflow, workflow_path
from opmatrix.commands.ci.jenkins import jenkinsfile
from opmatrix.commands.ci.listing import pipeline_json
from opmatrix.commands.ci.pipeline import MERGE, Pipeline, read_pipeline
from opmatrix.commands.ci.refusals import (
    idle_jobs,
    is_known,
    refuse_bad_setups,
    refuse_unmet_needs,
    refuse_wrong_runners,
)
from opmatrix.commands.ci.starter.command import start_jobs
from opmatrix.commands.ci.versions import find_pin_job, installed_pins
from opmatrix.commands.output import CommandOutput, as_json
from opmatrix.matrix.files import own_matrices
from opmatrix.planning.backends import Backends
from opmatrix.planning.client import open_planner
from opmatrix.planning.jobs.model import Job
from opmatrix.plugin.rootdir import find_project
from opmatrix.results.findings.unrun import holes_in

_WRITERS = {"github": workflow, "jenkins": jenkinsfile}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        choices=("init", *_WRITERS, "json", "pins", "keep"),
        help="write a jobs file, a workflow or a Jenkinsfile, or print the jobs and their commands; "
        "a pipeline itself runs pins, which prints TVM's version for pip, and keep, which stores a base",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing, and exit 1 if the file is stale; json checks both",
    )
    parser.add_argument(
        "--from",
        dest="source",
        metavar="SOURCE",
        help="for init: the path or URL from which pip installs opmatrix",
    )


def ci(arguments: argparse.Namespace) -> CommandOutput:
    kind, project = arguments.kind, find_project()
    if arguments.check and kind not in {*_WRITERS, "json"}:
        raise InputError("--check goes with github, jenkins or json")
    if kind == "init":
        return start_jobs(project, arguments.source)
    if arguments.source is not None:
        raise InputError("--from goes with init; a jobs file has 'setup'")
    if kind == "pins":
        return CommandOutput(installed_pins())
    pipeline = read_pipeline(project)
    if kind == "keep":
        return keep_results(pipeline)
    _check_libraries(project, pipeline.file.jobs)
    if kind == "github":
        refuse_wrong_runners(pipeline)
    refuse_bad_setups(pipeline, kind)
    unrun = _examine_cases(project, pipeline, kind)
    result = _generate(project, pipeline, kind, arguments.check)
    return CommandOutput(result.lines, [*result.problems, *unrun])


def _examine_cases(project: Project, pipeline: Pipeline, kind: str) -> list[str]:
    """Refuse a job that can't run its cases, and describe the cases that no job runs.

    Planning may need TVM and whatever the project's files import, so a failure to plan is only a warning.
    """
    try:
        if not (own_matrices(project) or any(is_known(pipeline, it, kind) for it in pipeline.file.jobs)):
            return []
        with open_planner(project) as planner:
            libraries, (survey, needs) = planner.libraries(), planner.job_needs(project)
        holes = holes_in(survey, project)
    except InputError as error:
        print(f"opmatrix: warning: can't tell whether a job runs every case: {error}", file=sys.stderr)
        return []
    refuse_unmet_needs(pipeline, kind, project, needs, libraries)
    for each in idle_jobs(pipeline, needs):
        print(f"opmatrix: warning: {each}", file=sys.stderr)
    return [f"{it.where}: {it.message}, so the merge will fail; {it.remedy}" for it in holes if it.remedy]


def _generate(project: Project, pipeline: Pipeline, kind: str, check: bool) -> CommandOutput:
    outputs = {
        "github": GeneratedFile(workflow_path(pipeline)),
        "jenkins": GeneratedFile(project.jobs.with_name("Jenkinsfile")),
    }
    if kind == "json":
        checked = [each for each in outputs if check and outputs[each].is_generated()]
        problems = [it for each in checked for it in _check(pipeline, each, outputs[each]).problems]
        return CommandOutput(as_json(pipeline_json(pipeline)), problems)
    outputs[kind].refuse_if_hand_written()
    return (_check if check else _write)(pipeline, kind, outputs[kind])


def _check_libraries(project: Project, jobs: Sequence[Job]) -> None:
    """The project's files may not import on this machine, so they are read only for an unknown name."""
    try:
        with Backends() as backends:
            backends.check_libraries(jobs)
    except InputError:
        with open_planner(project) as planner:
            planner.check_libraries(jobs)


def _check(pipeline: Pipeline, kind: str, output: GeneratedFile) -> CommandOutput:
    remedy = f"run 'opmatrix ci {kind}' and commit it"
    changes = output.changes(_WRITERS[kind](pipeline))
    if output.read() is None:
        return CommandOutput(problems=[f"{output.shown} is missing; {remedy}"])
    if changes:
        return CommandOutput(changes, [f"{output.shown} is stale; {remedy}"])
    return CommandOutput([f"{output.shown} is up to date"])


def _write(pipeline: Pipeline, kind: str, output: GeneratedFile) -> CommandOutput:
    text = _WRITERS[kind](pipeline)
    machines = [*((job.name, job.machine) for job in pipeline.file.jobs), (MERGE, pipeline.file.merge)]
    if bare := [repr(name) for name, machine in machines if machine.setup is None and not machine.container]:
        print(
            f"opmatrix: warning: nothing installs opmatrix for {', '.join(bare)}; "
            "add 'setup' to the jobs file, or 'setup: []' if the runners have it",
            file=sys.stderr,
        )
    for job in pin.unserved if (pin := find_pin_job(pipeline)) else ():
        problem = (
            f"the job {job.name!r} asks for its compiler in its own way, so its shards may get different ones"
        )
        print(f"opmatrix: warning: {job.where}: {problem}; give it an exact version", file=sys.stderr)
    if output.read() == text:
        return CommandOutput([f"{output.shown} is up to date"])
    output.write(text)
    return CommandOutput([f"wrote {output.shown}"])

"""The shell commands of a pipeline. GitHub and Jenkins run the same ones, in bash with `-eo pipefail`.

A script starts at the repository's root, and reads $OPMATRIX_EVENT, $OPMATRIX_SHARD and $OPMATRIX_SEED. Text
from the jobs file is quoted here, and never goes through either system's own variables, which expand it.
"""

import shlex
from collections.abc import Mapping

from opmatrix.commands.ci.pipeline import Pipeline, identifier
from opmatrix.planning.jobs.model import Event, Job, Machine

RESULTS = "opmatrix-results"
REPORT = "opmatrix-report"
SUMMARY = f"{REPORT}/summary.md"
CACHE = ".opmatrix-cache"
CACHE_VARIABLE = "OPMATRIX_CACHE_DIR"


def result_stem(job: Job, shard: str) -> str:
    return f"{RESULTS}/{identifier(job.name)}.{shard}"


def shard_command(pipeline: Pipeline, job: Job, event: Event, shard: str, seed: str = "") -> str:
    """Return the command that runs a shard from the rootdir. `shard` and `seed` may be shell expressions."""
    stem = _from_rootdir(pipeline, result_stem(job, shard))
    nightly = [f"--matrix-explore={pipeline.file.explore}", *[f"--matrix-seed={seed}"] * bool(seed)]
    explores = event is Event.NIGHTLY and pipeline.file.explore > 0
    mode = " ".join([f"--{job.modes[event]}", *(nightly if explores else ())])
    return (
        f"pytest --matrix-job={shlex.quote(job.name)} --matrix-shard={shard}/{job.shards} "
        f"{mode} -n auto --matrix-results={stem}.jsonl --junitxml={stem}.xml"
    )


def merge_command(pipeline: Pipeline, event: Event) -> str:
    results, page, summary = (
        _from_rootdir(pipeline, each) for each in (RESULTS, f"{REPORT}/index.html", SUMMARY)
    )
    jobs = " ".join(f"--job={shlex.quote(job.name)}" for job in pipeline.file.jobs_of(event))
    return f"opmatrix report {results} --html={page} --markdown={summary} {jobs}"


def shard_script(pipeline: Pipeline, job: Job) -> str:
    shard, seed = '"$OPMATRIX_SHARD"', '"$OPMATRIX_SEED"'
    commands = {event: shard_command(pipeline, job, event, shard, seed) for event in job.modes}
    return _script(
        f"rm -rf {RESULTS}",
        f"mkdir {RESULTS}",
        f'export {CACHE_VARIABLE}="$PWD/{CACHE}"',
        *_preparation(pipeline, job.machine),
        *by_event(commands),
    )


def merge_script(pipeline: Pipeline, machine: Machine, kind: str) -> str:
    """Return the merge's script. It also fails if the pipeline is stale, since a job may be missing."""
    commands = {event: f"{merge_command(pipeline, event)} || status=$?" for event in Event}
    return _script(
        f"rm -rf {REPORT}",
        f"mkdir -p {RESULTS} {REPORT}",
        *_preparation(pipeline, machine),
        "status=0",
        *by_event(commands),
        f"opmatrix ci {kind} --check || status=$?",
        'exit "$status"',
    )


def by_event(commands: Mapping[Event, str]) -> list[str]:
    if len({*commands.values()}) == 1:
        return [*commands.values()][:1]
    return [
        f"if [[ $OPMATRIX_EVENT == {Event.NIGHTLY} ]]; then",
        f"  {commands[Event.NIGHTLY]}",
        "else",
        f"  {commands[Event.PULL_REQUEST]}",
        "fi",
    ]


def _preparation(pipeline: Pipeline, machine: Machine) -> list[str]:
    """Return the set-up lines. They run in the same shell as the tests, so they can activate a venv."""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in machine.env.items()]
    if pipeline.folder.parts:
        lines.append(f"cd {shlex.quote(f'./{pipeline.folder}')}")
    if machine.setup:
        lines += ["opmatrix_rootdir=$PWD", *machine.setup, 'cd "$opmatrix_rootdir"']
    return lines


def _from_rootdir(pipeline: Pipeline, path: str) -> str:
    return "../" * len(pipeline.folder.parts) + path


def _script(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)

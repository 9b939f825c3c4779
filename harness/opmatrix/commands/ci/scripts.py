"""The shell commands of a pipeline. GitHub and Jenkins run the same ones, in bash with `-eo pipefail`.

A script starts at the repository's root, and reads $OPMATRIX_EVENT, $OPMATRIX_SHARD, $OPMATRIX_SEED,
$OPMATRIX_PINS and $OPMATRIX_KEEP. Text from the jobs file is quoted here, and never goes through either
system's own variables, which expand it.
"""

import shlex
from collections.abc import Mapping

from opmatrix.commands.ci.pipeline import Pipeline, identifier
from opmatrix.commands.ci.versions import PINS_COMMAND, PinJob, pinned_install
from opmatrix.planning.jobs.machines import SELF_HOSTED
from opmatrix.planning.jobs.model import Event, Job, Machine

RESULTS = "opmatrix-results"
REPORT = "opmatrix-report"
SUMMARY = f"{REPORT}/summary.md"
CACHE = ".opmatrix-cache"
CACHE_VARIABLE = "OPMATRIX_CACHE_DIR"
_WORK = ".opmatrix-ci"
BASE, DOWNLOADS, PINS = f"{_WORK}/base", f"{_WORK}/pip", f"{_WORK}/pins.txt"
KEEP_COMMAND = "opmatrix ci keep"
_NO_BASE = "There are no readable results of the main branch to compare with."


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


def shard_script(pipeline: Pipeline, pin: PinJob | None, job: Job, kind: str) -> str:
    shard, seed = '"$OPMATRIX_SHARD"', '"$OPMATRIX_SEED"'
    commands = {event: shard_command(pipeline, job, event, shard, seed) for event in job.modes}
    return _script(
        f"rm -rf {RESULTS}",
        f"mkdir {RESULTS}",
        f'export {CACHE_VARIABLE}="$PWD/{CACHE}"',
        *_preparation(pipeline, pin, job.machine, kind),
        *by_event(commands),
    )


def merge_script(pipeline: Pipeline, pin: PinJob | None, machine: Machine, kind: str) -> str:
    """Return the merge's script. It also fails if the pipeline is stale, since a job may be missing.

    A nightly run has no base, because it has other cases than a pull request, and than the night before. A
    report that can't read its base writes no summary, and is then made again without it.
    """
    base, summary = (_from_rootdir(pipeline, each) for each in (BASE, SUMMARY))
    report = merge_command(pipeline, Event.PULL_REQUEST)
    comparing = [
        f"[[ ! -d {base} ]] || {report} --base={base} || status=$?",
        f"if [[ ! -f {summary} ]]; then",
        "  status=0",
        f"  {report} || status=$?",
        f"  printf '\\n%s\\n' '{_NO_BASE}' | tee -a {summary}",
        "fi",
        f"[[ ${{OPMATRIX_KEEP:-}} != true ]] || {KEEP_COMMAND} || true",
    ]
    commands = {
        Event.NIGHTLY: f"{merge_command(pipeline, Event.NIGHTLY)} || status=$?",
        Event.PULL_REQUEST: "\n  ".join(comparing),
    }
    return _script(
        f"rm -rf {REPORT}",
        f"mkdir -p {RESULTS} {REPORT}",
        *_preparation(pipeline, pin, machine, kind),
        "status=0",
        *by_event(commands),
        f"opmatrix ci {kind} --check || status=$?",
        'exit "$status"',
    )


def pin_script(pipeline: Pipeline, pin: PinJob, kind: str) -> str:
    """Return the script that writes the versions to `PINS`. A copy that was there before gives none."""
    return _script(
        f"mkdir -p {_WORK}",
        f": > {PINS}",
        *_preparation(pipeline, pin, pin.machine, kind),
        f"[[ ! ${{opmatrix_was_absent:-}} ]] || {PINS_COMMAND} | tee {_from_rootdir(pipeline, PINS)}",
    )


def keeps_downloads(machine: Machine, kind: str) -> bool:
    """Whether the pipeline keeps pip's cache. Any other machine is left with pip's usual folder.

    That folder lasts on a plain Jenkins agent and on a self-hosted runner. A fork can read GitHub's caches,
    so a job with secrets, which may open a private index, saves none there.
    """
    lasting = not machine.container and (kind != "github" or SELF_HOSTED in machine.github_labels)
    private = kind == "github" and machine.secrets
    chosen = machine.env.keys() & {"PIP_CACHE_DIR", "PIP_NO_CACHE_DIR"}
    return bool(machine.setup) and not (lasting or private or chosen)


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


def _preparation(pipeline: Pipeline, pin: PinJob | None, machine: Machine, kind: str) -> list[str]:
    """Return the set-up lines. They run in the same shell as the tests, so they can activate a venv."""
    lines = [f"export {name}={shlex.quote(value)}" for name, value in machine.env.items()]
    if keeps_downloads(machine, kind):  # pip ignores a folder that another user owns, as in a container
        lines += [f"mkdir -p {DOWNLOADS}", f'export PIP_CACHE_DIR="$PWD/{DOWNLOADS}"']
    if pipeline.folder.parts:
        lines.append(f"cd {shlex.quote(f'./{pipeline.folder}')}")
    if machine.setup:
        lines.append("opmatrix_rootdir=$PWD")
        loose = pinned_install(pipeline, pin, machine)
        for each in machine.setup:
            lines += _constrained(each, loose.package) if loose and each in loose.commands else [each]
        lines.append('cd "$opmatrix_rootdir"')
    return lines


def _constrained(command: str, package: str) -> list[str]:
    """Hold one command to $OPMATRIX_PINS, unless the package is there already: it may be a private build.

    pip splits its variable at spaces, which a workspace's path may have. The variable also hides the setting
    in pip's own configuration, so that is carried over.
    """
    return [
        "opmatrix_pins=$(mktemp /tmp/opmatrix-pins.XXXXXX)",
        f"if ! pip show {package} &> /dev/null; then",
        "  opmatrix_was_absent=true",
        """  tr ' ' '\\n' <<< "${OPMATRIX_PINS:-}" > "$opmatrix_pins\"""",
        "fi",
        "PIP_CONSTRAINT=${PIP_CONSTRAINT:-$(pip config get global.constraint 2> /dev/null || true)}",
        'export PIP_CONSTRAINT="$PIP_CONSTRAINT $opmatrix_pins"',
        'export UV_CONSTRAINT="${UV_CONSTRAINT:+$UV_CONSTRAINT }$opmatrix_pins"',
        command,
        ': > "$opmatrix_pins"',
    ]


def _from_rootdir(pipeline: Pipeline, path: str) -> str:
    return "../" * len(pipeline.folder.parts) + path


def _script(*lines: str) -> str:
    return "".join(f"{line}\n" for line in lines)

"""Writes a workflow for GitHub Actions."""

import json
import re
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

import yaml

from opmatrix.base.errors import InputError, Location
from opmatrix.commands.ci import forks, scripts
from opmatrix.commands.ci import github_caches as caches
from opmatrix.commands.ci.github_caches import ATTEMPT, SHARD
from opmatrix.commands.ci.pipeline import MERGE, Pipeline, heading, identifier
from opmatrix.commands.ci.versions import PinJob, find_pin_job, pinned_install
from opmatrix.planning.jobs.machines import SELF_HOSTED
from opmatrix.planning.jobs.model import Event, Job, Machine

_Node = dict[str, object]

_IS_NIGHTLY = "github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'"
# `head.repo.fork` won't do: `head.repo` is null once the fork is deleted, and a repository that is itself a
# fork has pull requests of its own.
_IS_FORK = (
    "github.event_name == 'pull_request' && "
    "github.event.pull_request.head.repo.full_name != github.repository"
)
_CHECKOUT: _Node = {"uses": "actions/checkout@v6", "with": {"persist-credentials": False}}
# No job of the user's has an id that starts with an underscore.
_PIN = "_pin"
# A re-run of the failed jobs keeps the outputs of those that passed.
_PINS = f"${{{{ needs.{_PIN}.outputs.pins }}}}"
# The limit is on the step, so that a shard which overruns still uploads what it has.
_SPARE_MINUTES = 15
# GitHub turns any text that holds an expression into one, of at most 21,000 characters.
_LONGEST_EXPRESSION = 21_000


def workflow_path(pipeline: Pipeline) -> Path:
    return pipeline.repository / ".github" / "workflows" / f"{pipeline.name}.yml"


def workflow(pipeline: Pipeline) -> str:
    file = pipeline.file
    triggers: _Node = {"pull_request": {}, "merge_group": {}, "push": {"branches": list(file.branches)}}
    if file.nightly is not None:
        triggers["schedule"] = [{"cron": f"{file.nightly.minute} {file.nightly.hour} * * *"}]
    pin = find_pin_job(pipeline)
    jobs = {_PIN: _pin(pipeline, pin)} if pin else {}
    jobs |= {identifier(job.name): _shards(pipeline, pin, job) for job in file.jobs}
    document = {
        "name": pipeline.name,
        "on": triggers | {"workflow_dispatch": {}},
        "permissions": {"contents": "read"},
        "concurrency": {
            "group": pipeline.name + "-${{ github.event.pull_request.number || github.run_id }}",
            "cancel-in-progress": True,
        },
        "defaults": {"run": {"shell": "bash"}},
        "env": {
            "OPMATRIX_EVENT": f"${{{{ ({_IS_NIGHTLY}) && '{Event.NIGHTLY}' || '{Event.PULL_REQUEST}' }}}}",
            # Each run has another number, which all its jobs share and a re-run keeps.
            "OPMATRIX_SEED": "${{ github.run_id }}",
        },
        "jobs": jobs | {MERGE: _merge(pipeline, pin, list(jobs))},
    }
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=sys.maxsize, allow_unicode=True)
    return f"# {heading('github')}\n{text}"


def _pin(pipeline: Pipeline, pin: PinJob) -> _Node:
    machine = pin.machine
    node: _Node = {"name": f"{pipeline.name} versions"}
    if pin.nightly_only:
        node["if"] = _IS_NIGHTLY
    elif not forks.takes_forks(machine):
        node["if"] = _unless(_IS_FORK)
    steps = [
        _CHECKOUT,
        *_python(pipeline, machine),
        *caches.downloads(pipeline, machine, "pip", "", "")[0],
        _run("Set up", scripts.pin_script(pipeline, pin, "github"), machine, pipeline.file.where),
        {
            "name": "Pass the versions on",
            "id": "pin",
            "run": f'echo "pins=$(paste -sd \' \' {scripts.PINS})" >> "$GITHUB_OUTPUT"',
        },
    ]
    return node | _placement(machine) | {"outputs": {"pins": "${{ steps.pin.outputs.pins }}"}, "steps": steps}


def _shards(pipeline: Pipeline, pin: PinJob | None, job: Job) -> _Node:
    machine, own = job.machine, identifier(job.name)
    node: _Node = {"name": f"{_text(job.name)} {SHARD}/{job.shards}"}
    if pins := _pins(pipeline, pin, machine):
        node["needs"] = [_PIN]
    if Event.PULL_REQUEST not in job.modes:
        node["if"] = _IS_NIGHTLY
    elif barred := [_IS_NIGHTLY] * (Event.NIGHTLY not in job.modes) + [_IS_FORK] * (
        not forks.takes_forks(machine)
    ):
        node["if"] = _unless(*barred)
    node["strategy"] = {"fail-fast": False, "matrix": {"shard": list(range(1, job.shards + 1))}}
    script = scripts.shard_script(pipeline, pin, job, "github")
    ready = f"matrix.shard == 1 && {caches.exists(f'{scripts.RESULTS}/*.jsonl')}"
    restore_pip, save_pip = caches.downloads(pipeline, machine, "pip", pins.get("OPMATRIX_PINS", ""), ready)
    restore_kernels, save_kernels = caches.kernels(pipeline, job)
    steps = [
        _CHECKOUT,
        *_python(pipeline, machine),
        *restore_pip,
        *restore_kernels,
        _run("Set up and test", script, machine, job.where, OPMATRIX_SHARD=SHARD, **pins),
        _upload(f"{scripts.RESULTS}.{own}.{SHARD}", scripts.RESULTS),
        *map(_only, (*save_kernels, *save_pip)),
    ]
    return node | _placement(machine) | {"steps": steps}


def _merge(pipeline: Pipeline, pin: PinJob | None, needs: list[str]) -> _Node:
    """Build the merge job. It runs even after a cancellation, since a skipped check counts as passed."""
    file = pipeline.file
    usual, for_forks = file.merge, forks.merge_machine_for_forks(pipeline)
    merging, placement = _merging(pipeline, pin, usual, "pip"), _placement(usual)
    if for_forks == usual:
        merging = list(map(_only, merging))
    else:
        # One job serves both. With two, one would always be skipped, and could pass as the required check.
        merging = [
            *(_only(step, f"!({_IS_FORK})") for step in merging),
            *(_only(step, _IS_FORK) for step in _merging(pipeline, pin, for_forks, "pip-of-a-fork")),
        ]
        placement = _placement_by_origin(usual, for_forks)
    restore_base, save_base = caches.base(pipeline)
    expected = scripts.by_event({event: f"expected={len(file.jobs_of(event))}" for event in Event})
    # The results can't show that every job passed: a retry that died in its set-up leaves the earlier ones.
    gate = [
        *expected,
        *["[[ $PIN_ENDING == skipped ]] || expected=$((expected + 1))"] * bool(pin),
        "passed=$(tr ' ' '\\n' <<< \"$ENDINGS\" | grep -cx success || true)",
        'echo "$passed of $expected jobs passed"',
        '[[ $passed == "$expected" ]]\n',
    ]
    steps = [
        *_name_closed_jobs(pipeline),
        _CHECKOUT,
        {
            "uses": "actions/download-artifact@v8",
            "with": {"pattern": f"{scripts.RESULTS}.*", "path": scripts.RESULTS},
        },
        *restore_base,
        *merging,
        *map(_only, save_base),
        {
            "name": "Show the summary",
            "if": "always()",
            "run": f'[[ ! -f {scripts.SUMMARY} ]] || cat {scripts.SUMMARY} >> "$GITHUB_STEP_SUMMARY"',
        },
        _upload(scripts.REPORT, scripts.REPORT),
        {
            "name": "Require every job",
            "if": "always()",
            "env": {"ENDINGS": "${{ join(needs.*.result, ' ') }}"}
            | ({"PIN_ENDING": f"${{{{ needs.{_PIN}.result }}}}"} if pin else {}),
            "run": "\n".join(gate),
        },
    ]
    node: _Node = {"name": f"{pipeline.name} {MERGE}", "needs": needs, "if": "always()"}
    return node | placement | {"steps": steps}


def _merging(pipeline: Pipeline, pin: PinJob | None, machine: Machine, cache_id: str) -> list[_Node]:
    script, pins = scripts.merge_script(pipeline, pin, machine, "github"), _pins(pipeline, pin, machine)
    ready, keep = caches.exists(scripts.SUMMARY), f"${{{{ {caches.IS_PUSH} }}}}"
    restore, save = caches.downloads(pipeline, machine, cache_id, pins.get("OPMATRIX_PINS", ""), ready)
    run = _run("Set up and merge", script, machine, pipeline.file.where, OPMATRIX_KEEP=keep, **pins)
    return [*_python(pipeline, machine), *restore, run, *save]


def _pins(pipeline: Pipeline, pin: PinJob | None, machine: Machine) -> dict[str, str]:
    return {"OPMATRIX_PINS": _PINS} if pinned_install(pipeline, pin, machine) else {}


def _only(step: _Node, *conditions: str) -> _Node:
    """Add conditions to a step's own, and write them all as one expression."""
    every = [*conditions, *([str(step["if"])] if "if" in step else [])]
    rest = {key: value for key, value in step.items() if key != "if"}
    return {"if": "${{ " + " && ".join(every) + " }}"} | rest if every else step


def _name_closed_jobs(pipeline: Pipeline) -> list[_Node]:
    """A step that says why a fork's run lacks some jobs. It needs only bash, in case the set-up fails."""
    if not (names := ", ".join(identifier(job.name) for job in forks.closed_jobs(pipeline))):
        return []
    note = (
        f"Jobs not run: {names}. This pull request comes from a fork, and their runners are self-hosted. "
        "To run them, review its commits and push them to a branch of this repository."
    )
    script = f"printf '%s\\n\\n' {shlex.quote(note)} | tee -a \"$GITHUB_STEP_SUMMARY\"\n"
    return [{"name": "Name the jobs that a fork can't run", "if": _IS_FORK, "run": script}]


def _unless(*conditions: str) -> str:
    return "${{ " + " && ".join(f"!({each})" for each in conditions) + " }}"


def _placement(machine: Machine) -> _Node:
    labels = list(map(_text, machine.github_labels))
    node: _Node = {"runs-on": labels if len(labels) > 1 else labels[0]}
    if container := machine.container:
        options = {"options": _text(container.options)} if container.options else {}
        node["container"] = {"image": _text(container.image), **options}
    return node | {"timeout-minutes": machine.minutes + _SPARE_MINUTES}


def _placement_by_origin(usual: Machine, for_forks: Machine) -> _Node:
    """The runner and the container of a job that moves to another machine for a pull request from a fork."""

    def either(fork: object, other: object) -> str:
        first, second = (json.dumps(each).replace("'", "''") for each in (fork, other))
        return f"${{{{ fromJSON({_IS_FORK} && '{first}' || '{second}') }}}}"

    node: _Node = {"runs-on": either(for_forks.github_labels, usual.github_labels)}
    if for_forks.container or usual.container:
        # GitHub reads an empty name as no container.
        node["container"] = either(
            *(asdict(it.container) if it.container else "" for it in (for_forks, usual))
        )
    return node | {"timeout-minutes": max(usual.minutes, for_forks.minutes) + _SPARE_MINUTES}


def _python(pipeline: Pipeline, machine: Machine) -> list[_Node]:
    """The step that installs Python, except in a container, on a `self-hosted` runner, or with no set-up."""
    if machine.container or SELF_HOSTED in machine.github_labels or not machine.setup:
        return []
    return [{"uses": "actions/setup-python@v6", "with": {"python-version": pipeline.file.python}}]


def _run(name: str, script: str, machine: Machine, where: Location, **env: str) -> _Node:
    text = _text(script)
    if text != script and len(text) + sum(map(text.count, "{}'")) > _LONGEST_EXPRESSION - 100:
        raise InputError("GitHub takes no script this long with '${{' in it; move set-up to a file", where)
    env |= {secret: f"${{{{ secrets.{secret} }}}}" for secret in machine.secrets}
    return {"name": name, "timeout-minutes": machine.minutes, **({"env": env} if env else {}), "run": text}


def _upload(name: str, path: str) -> _Node:
    """Build an upload step. Its name has the attempt in it, since a retry can't reuse an artifact's name."""
    settings = {"name": f"{name}.{ATTEMPT}", "path": path, "if-no-files-found": "error"}
    return {"if": "always()", "uses": "actions/upload-artifact@v7", "with": settings}


def _text(text: str) -> str:
    """Escape `${{` in a user's text. The only way to write it is an expression that gives it."""
    return text.replace("${{", "${{ '${{' }}")


class _Dumper(yaml.SafeDumper):
    """Writes scripts as blocks and flat lists on one line, and uses no anchors."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.Node:
        # YAML 1.1 and 1.2 disagree on which characters end a line, and on what is a number, such as 1e3.
        odd = not text.replace("\n", "").isprintable()
        style = '"' if odd else "|" if "\n" in text else "'" if re.match(r"[-+.\d]+[\w.+-]*$", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def represent_items(self, items: list[object]) -> yaml.Node:
        flat = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flat)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)

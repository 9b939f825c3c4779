"""Lists the jobs, shards and commands as JSON, for a pipeline that is written by hand."""

from dataclasses import asdict

from opmatrix.commands.ci import scripts
from opmatrix.commands.ci.pipeline import Pipeline, identifier
from opmatrix.commands.ci.versions import PINS_COMMAND, find_pin_job, pinned_install
from opmatrix.planning.jobs.model import Event, Job, Machine

FORMAT_VERSION = 1


def pipeline_json(pipeline: Pipeline) -> dict[str, object]:
    file = pipeline.file
    commands = {event: scripts.merge_command(pipeline, event) for event in Event}
    return {
        "version": FORMAT_VERSION,
        "rootdir": str(pipeline.folder),
        "branches": file.branches,
        "nightly": None if file.nightly is None else f"{file.nightly:%H:%M}",
        "python": file.python,
        "explore": file.explore,
        "jobs": [_job(pipeline, job) for job in file.jobs],
        "merge": {
            **_machine(file.merge),
            "commands": commands,
            "base": scripts.BASE,
            "keep": scripts.KEEP_COMMAND,
        },
        "pin": _pin(pipeline),
    }


def _pin(pipeline: Pipeline) -> dict[str, object] | None:
    if (pin := find_pin_job(pipeline)) is None:
        return None
    served = [job.name for job in pipeline.file.jobs if pinned_install(pipeline, pin, job.machine)]
    return {**_machine(pin.machine), "command": PINS_COMMAND, "jobs": served}


def _job(pipeline: Pipeline, job: Job) -> dict[str, object]:
    shards = [
        {
            "shard": f"{shard}/{job.shards}",
            "commands": {event: scripts.shard_command(pipeline, job, event, shard) for event in job.modes},
            "results": f"{scripts.result_stem(job, shard)}.jsonl",
            "junit": f"{scripts.result_stem(job, shard)}.xml",
        }
        for shard in map(str, range(1, job.shards + 1))
    ]
    return {
        "name": job.name,
        "id": identifier(job.name),
        "os": job.host.os,
        "arch": job.host.arch,
        "mode": job.modes,
        **_machine(job.machine),
        "shards": shards,
    }


def _machine(machine: Machine) -> dict[str, object]:
    return {
        "runner": {"github": machine.github_labels, "jenkins": machine.jenkins_labels},
        "container": asdict(machine.container) if machine.container else None,
        "env": machine.env,
        "secrets": machine.secrets,
        "setup": machine.setup or (),
        "timeout_minutes": machine.minutes,
    }

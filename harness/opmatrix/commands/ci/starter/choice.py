"""Chooses the jobs of a first jobs file, by planning the project's matrices on every usual machine."""

import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.commands.ci.starter.draft import Draft, DraftJob
from opmatrix.planning.client import Planner
from opmatrix.planning.jobs.model import Event
from opmatrix.planning.jobs.needs import JobNeeds, Libraries
from opmatrix.results.findings.finding import Kind
from opmatrix.results.findings.holes import find_holes

X86 = DraftJob("x86-avx2", "x86-avx2", hosted=True)
_OTHER_SYSTEMS = (DraftJob("aarch64", "aarch64-sve", True), DraftJob("macos-arm64", "macos-arm64", True))
ALWAYS_OFFERED = (
    DraftJob("x86-avx512", "x86-avx512", False, "a CPU with AVX-512, VNNI and bf16"),
    DraftJob(
        "cuda",
        "cuda",
        False,
        "an NVIDIA GPU with a driver for CUDA 13, which four workers share",
        env="{PYTEST_XDIST_AUTO_NUM_WORKERS: 4}",
    ),
)
# These are written only if they execute a target that no job before them does.
_AMX = DraftJob("x86-amx", "x86-amx", False, "a CPU with AMX")
_EQUIPPED = DraftJob("equipped", "x86-avx2", False, "a machine on which you have installed these libraries")
# A shard has an hour and at least two cores. This leaves room for the set-up, exploring and a slow runner.
_MILLISECONDS_PER_SHARD = 30 * 60 * 1000
_MOST_SHARDS = 16


@dataclass(frozen=True)
class Choice:
    jobs: Sequence[DraftJob]
    waiting: Sequence[DraftJob]
    needs: Mapping[str, JobNeeds]
    """What each of them needs when all are there."""
    unrun: Sequence[str]


def choose_jobs(planner: Planner, matrices: Sequence[str], libraries: Libraries, portable: bool) -> Choice:
    """Keep the jobs that execute some case. Unless the set-up is `portable`, only x86's job is active."""
    machines = (X86, *_OTHER_SYSTEMS, *ALWAYS_OFFERED, _AMX, _EQUIPPED)
    candidates = [replace(job, libraries=_could_have(job, libraries)) for job in machines]
    needs, _ = _try(planner, matrices, candidates)
    # An optional target runs only where the user asks for it, unless the matrices have no other.
    optional_too = not any(not it.optional for each in needs.values() for it in each.able)
    trimmed = [_with_libraries_in_use(job, needs[job.name], libraries, optional_too) for job in candidates]
    needs, _ = _try(planner, matrices, trimmed)
    kept: list[DraftJob] = []
    for job in trimmed:
        own, covered = needs[job.name], {it for each in kept for it in needs[each.name].able}
        offered = job.name in {each.name for each in ALWAYS_OFFERED}
        if own.executed[Event.NIGHTLY] and (job.hosted or offered or not covered.issuperset(own.able)):
            shards = min(math.ceil(own.milliseconds / _MILLISECONDS_PER_SHARD), _MOST_SHARDS)
            kept.append(replace(job, shards=shards, only_at_night=not own.executed[Event.PULL_REQUEST]))
        elif offered and own.able:
            kept.append(replace(job, targets=[own.able[0].spelling]))
    portable = portable and not any(each.files for each in needs.values())
    active = [job for job in kept if job.hosted and (portable or job.name == X86.name)]
    if all(job.only_at_night for job in active):  # GitHub's runners can't check a pull request by themselves
        active += [job for job in kept if not (job in active or job.only_at_night or job.targets)][:1]
    waiting = [job for job in kept if job not in active]
    return Choice(active, waiting, needs, _try(planner, matrices, active)[1] if active else [])


def _could_have(job: DraftJob, libraries: Libraries) -> list[str]:
    """Return the words of the libraries that a machine has, or that pip can install there."""
    anywhere = {name for each in libraries.usual.values() for name in each}

    def obtainable(name: str) -> bool:
        if name in anywhere:  # its backend has said on which machines
            return name in libraries.usual[job.host] and (name in libraries.packages or not job.hosted)
        return job.name == (X86 if name in libraries.packages else _EQUIPPED).name

    return [word for word, names in libraries.words.items() if all(map(obtainable, names))]


def _with_libraries_in_use(job: DraftJob, needs: JobNeeds, libraries: Libraries, optional: bool) -> DraftJob:
    used = needs.libraries.keys() if optional else needs.wanted
    return replace(job, libraries=[word for word in job.libraries if used & {*libraries.words[word]}])


def _try(
    planner: Planner, matrices: Sequence[str], jobs: Sequence[DraftJob]
) -> tuple[dict[str, JobNeeds], list[str]]:
    """Plan these jobs. Return what each needs, and the targets that none of them can execute."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "jobs.yaml")).write_text(Draft(matrices, jobs).text(), "utf-8")
        survey, needs = planner.job_needs(replace(planner.project, jobs_file=str(path)))
    holes = (each for each in find_holes(survey, ()) if each.jobs_file and each.kind is Kind.NOT_EXECUTED)
    return needs, list({each.topic: None for each in holes if each.topic.isprintable()})

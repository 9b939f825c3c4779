"""Reads a jobs file into `Job`s."""

import os
import re
from collections.abc import Sequence
from datetime import time
from pathlib import Path

from opmatrix.base.errors import InputError, Location, located, unknown
from opmatrix.base.project import Project
from opmatrix.machine.host import Host
from opmatrix.machine.profiles import PROFILES, load_profile
from opmatrix.matrix import files
from opmatrix.matrix.load import declare
from opmatrix.matrix.yaml_file import read_yaml
from opmatrix.matrix.yaml_tree import YamlMapping
from opmatrix.planning.jobs import document
from opmatrix.planning.jobs.machines import read_machine, read_modes
from opmatrix.planning.jobs.model import Event, Job, JobsFile

MOST_JOBS = 256
_MERGE_HOST = "x86-avx2"


def read_jobs(project: Project) -> tuple[Job, ...]:
    """Returns the project's jobs in the file's order, or none if it has no jobs file."""
    file = read_jobs_file(project)
    return file.jobs if file else ()


def read_jobs_file(project: Project) -> JobsFile | None:
    if (path := find_file(project)) is None:
        return None
    shown = project.show(path)
    source = read_yaml(path, shown)
    if not isinstance(source, YamlMapping):
        raise InputError("expected a mapping with 'jobs'", Location(shown, 1))
    if isinstance(source.get("jobs"), list):
        raise InputError("jobs is a mapping from each job's name to its keys, not a list", source.at("jobs"))
    top = document.JobsDocument.model_validate(source)
    entries: YamlMapping = top.jobs
    if not 0 < len(entries) <= MOST_JOBS:
        message = f"a file has from 1 to {MOST_JOBS} jobs, not {len(entries):,}"
        raise InputError(message, source.at("jobs"))
    jobs = tuple(_job(name, entry, entries.at(name), project, top) for name, entry in entries.items())
    if top.merge:
        merge = read_machine(top.merge, _MERGE_HOST, PROFILES[_MERGE_HOST], top.setup)
    else:  # take a job's machine, on which opmatrix works and a pull request's code may run
        merge = next((job for job in jobs if Event.PULL_REQUEST in job.modes), jobs[0]).machine
    nightly = None if top.nightly == document.NEVER else time.fromisoformat(top.nightly.zfill(5))
    branches = tuple(top.branches)
    return JobsFile(Location(shown), jobs, merge, branches, nightly, top.python, top.explore, top.pin)


def find_job(jobs: Sequence[Job], name: str, project: Project) -> Job:
    if not jobs:
        raise InputError(f"there is no {project.show(project.jobs)} to declare the job {name!r}")
    for job in jobs:
        if job.name == name:
            return job
    raise InputError(unknown("job", name, (job.name for job in jobs)), Location(jobs[0].where.source))


def find_file(project: Project) -> Path | None:
    spellings = dict.fromkeys([project.jobs, *map(project.jobs.with_suffix, files.SUFFIXES)])
    found = [path for path in spellings if os.path.lexists(path)]
    if len(found) > 1:
        message = f"{found[1].name} beside it has the same name; rename one"
        raise InputError(message, Location(project.show(found[0])))
    return found[0] if found else None


def _job(name: str, source: object, where: Location, project: Project, top: document.JobsDocument) -> Job:
    if not name.strip():
        raise InputError("a job needs a name", where)
    if not isinstance(source, YamlMapping):
        raise InputError(f"expected the keys of the job {name!r}, such as host and matrices", where)
    entry = document.JobSection.model_validate(source)
    if not (entry.matrices or entry.tests):
        raise InputError(f"the job {name!r} runs nothing; give it matrices or tests", where)
    wanted: list[str] = []
    paths: list[Path] = []
    named: set[Path] = set()
    for text, line in _texts(source, "matrices"):
        with located(line):
            paths += files.find_matrices(text, project, project.root)
        named |= set() if text == "all" else {paths[-1].resolve()}
        by_path = paths[-1] == project.root / files.given_path(text)
        wanted.append(str(paths[-1]) if by_path else text)
    host = _host(entry, project)
    return Job(
        name=name,
        where=where,
        host=host,
        built_in_host=entry.host in PROFILES,
        libraries=None if entry.libraries is None else tuple(_texts(source, "libraries")),
        wanted=tuple(wanted),
        matrices=frozenset(path.resolve() for path in paths),
        machine=read_machine(entry, entry.host, host, top.setup),
        modes=read_modes(entry),
        shards=entry.shards,
        tests=tuple(_test_path(text, line, project) for text, line in _texts(source, "tests")),
        targets=tuple(declare(*each) for each in source.entries("targets")),
        emulate=entry.emulate,
        swept_in=frozenset(path.resolve() for path in paths if files.is_bundled(path)) - named,
    )


def _texts(source: YamlMapping, key: str) -> list[tuple[str, Location]]:
    return [(str(value).strip(), where) for value, where in source.entries(key)]


def _host(entry: document.JobSection, project: Project) -> Host:
    file = str(project.root / entry.host)
    named = entry.host in PROFILES or not os.path.isfile(file)  # noqa: PTH113 - Path's raises for a long name
    with located(entry.source.at("host")):
        if named and entry.host not in PROFILES and re.search(r"[/.]", entry.host):
            raise InputError(f"no host file at {entry.host}; a path starts at the rootdir")
        return load_profile(entry.host if named else file)


def _test_path(text: str, where: Location, project: Project) -> Path:
    path = Path(os.path.normpath(project.root / text))
    if not os.path.exists(path):  # noqa: PTH110 - Path's own raises for a very long name
        raise InputError(f"no test file or folder at {text}; a path starts at the rootdir", where)
    return path

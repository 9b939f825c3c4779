"""Refuses a pipeline that is certain to fail.

Only GitHub's own runners are known to start without any library. A container, a runner of the project's own,
or a command that can't be read may provide anything, and then nothing is refused for lack of it.
"""

import importlib.metadata
import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from opmatrix.base.errors import InputError
from opmatrix.base.project import Project, is_installed
from opmatrix.commands.ci.forks import hosted_platform, is_hosted
from opmatrix.commands.ci.pipeline import Pipeline
from opmatrix.commands.ci.repository import OUTSIDE
from opmatrix.commands.ci.requirements import OPMATRIX, Installation, needed_with, packages_by_module
from opmatrix.commands.ci.shell import read_setup
from opmatrix.planning.jobs.model import Job, Machine
from opmatrix.planning.jobs.needs import JobNeeds, Libraries

FETCH_SUBMODULES = "git submodule update --init --recursive"
_BUILD_TOOLS = {"pip", "setuptools", "wheel"}


def starts_bare(machine: Machine, kind: str) -> bool:
    """Whether a machine has only its checkout and its set-up. `setup: []` says that the runner has more."""
    return kind == "github" and is_hosted(machine) and not machine.container and bool(machine.setup)


def is_known(pipeline: Pipeline, job: Job, kind: str) -> bool:
    """Whether everything that a job's runner will have can be read from the repository."""
    return starts_bare(job.machine, kind) and not read_setup(pipeline, job.machine)[0].unread


def refuse_wrong_runners(pipeline: Pipeline) -> None:
    """Refuse a job whose host can't be the runner of GitHub's that it names."""
    for job in (each for each in pipeline.file.jobs if is_hosted(each.machine)):
        has, promised = hosted_platform(job.machine), (job.host.os, job.host.arch)
        if has != promised:
            what, fact = " ".join(promised), f"is {' '.join(has)}"
        elif job.host.gpus and job.host.os == "linux":
            what, fact = "a GPU", "has none"
        else:
            continue
        message = f"the job {job.name!r} promises {what}, and {job.machine.github_labels[0]} {fact}"
        raise InputError(f"{message}; change its 'host' or its 'runner'", job.where)


def refuse_bad_setups(pipeline: Pipeline, kind: str) -> None:
    """Refuse a set-up that reads a file which its runner can't have, or that doesn't install opmatrix."""
    file, repository = pipeline.file, pipeline.checkout
    named = [(f"the job {job.name!r}", job.machine, job.where) for job in file.jobs]
    for who, machine, where in (*named, ("the merge job", file.merge, file.where)):
        found, _ = read_setup(pipeline, machine)
        for written, path in found.paths if kind != "json" else ():  # a pipeline of the user's may add files
            cause = repository.why_absent(path)
            if cause and (cause != OUTSIDE or starts_bare(machine, kind)):
                message = f"the set-up of {who} reads {written}, which {cause}, so its runner won't have it"
                raise InputError(f"{message}; commit it to the repository, or give a URL", where)
            if kind == "github" and repository.submodule_of(path):
                message = f"the set-up of {who} reads {written}, and GitHub's checkout has no submodules"
                raise InputError(f"{message}; start the set-up with '{FETCH_SUBMODULES}'", where)
        installed = _installed(found, set()) if starts_bare(machine, kind) else None
        if installed is not None and OPMATRIX not in installed:
            message = f"the set-up of {who} doesn't install opmatrix; add 'pip install' with its path or URL"
            raise InputError(message, where)


def refuse_unmet_needs(
    pipeline: Pipeline, kind: str, project: Project, needs: Mapping[str, JobNeeds], libraries: Libraries
) -> None:
    for job in pipeline.file.jobs:
        own = needs[job.name]
        if is_known(pipeline, job, kind) and (lacks := list(_lacks(pipeline, project, job, own, libraries))):
            runner = job.machine.github_labels[0]
            message = f"the job {job.name!r} would fail, because neither {runner} nor its set-up provides:"
            raise InputError("\n  ".join([message, *lacks]), job.where)


def idle_jobs(pipeline: Pipeline, needs: Mapping[str, JobNeeds]) -> Iterator[str]:
    """Describe the jobs that get no case in one of their modes. A runner's TVM may divide them otherwise."""
    for job in (each for each in pipeline.file.jobs if not each.tests):
        busy = {job.modes[event] for event, count in needs[job.name].cases.items() if count}
        if events := [event for event, mode in job.modes.items() if mode not in busy]:
            skip = f"give it 'mode: {{{events[0]}: skip}}'" if busy else "remove it"
            problem = f"the job {job.name!r} gets no case, so it will fail"
            yield f"{job.where}: {problem}; list its targets, or {skip}"


def _lacks(
    pipeline: Pipeline, project: Project, job: Job, needs: JobNeeds, libraries: Libraries
) -> Iterator[str]:
    found, _ = read_setup(pipeline, job.machine)
    for program, target in needs.emulators.items():
        yield f"{program}, for {target.spelling}; install it in 'setup', or drop 'emulate'"
    for file, target in needs.files.items():
        if cause := pipeline.checkout.why_absent(Path(file)):
            yield f"{project.show(Path(file))}, for {target.spelling}, which {cause}; build it in 'setup'"
    names = {
        library: {
            canonicalize_name(Requirement(it).name) for it in (*each.requirements[:1], *each.alternatives)
        }
        for library, each in libraries.packages.items()
    }
    if (installed := _installed(found, set().union(*names.values()))) is None:
        return
    for library, target in needs.libraries.items():
        if library in names and not (installed & names[library] or _has_module(library, installed, project)):
            command = shlex.join(["pip", "install", *libraries.packages[library].requirements])
            word = next((word for word, each in libraries.words.items() if library in each), "")
            promise = f", or give the job a list of 'libraries' without {word}" if word else ""
            own = ", or the commands that install your own build" * (library in libraries.compilers)
            title = libraries.titles.get(library, library)
            yield f"{title}, for {target.spelling}; add to 'setup': {command}{own}{promise}"


def _installed(found: Installation, plain: set[str]) -> set[str] | None:
    """Return the names of all packages that a set-up installs, or `None` if some can't be known.

    The dependencies of a package are those of its copy on this machine. A package that isn't here may depend
    on anything, unless it is one of the `plain` ones, which the backends have named.
    """
    names, pending = set(found.provided), list(found.asked)
    seen: set[tuple[str, frozenset[str]]] = set()
    while pending and not found.unread:
        name = canonicalize_name((requirement := pending.pop()).name)
        if (key := (name, frozenset(requirement.extras))) in seen or name in _BUILD_TOOLS:
            continue
        seen.add(key)
        names.add(name)
        try:
            pending += needed_with(importlib.metadata.requires(name) or (), requirement.extras)
        except ValueError:
            return None
        except importlib.metadata.PackageNotFoundError:
            # A marker kept such a dependency off this machine, as it does one for Windows or an old Python.
            if name not in plain and not (requirement.marker and not _applies(requirement)):
                return None
    return None if found.unread else names


def _applies(requirement: Requirement) -> bool:
    """Whether a requirement's marker may hold here: it does, or it depends on an extra."""
    return requirement.marker is None or "extra" in str(requirement.marker) or requirement.marker.evaluate()


def _has_module(library: str, installed: set[str], project: Project) -> bool:
    """Whether a Python package of a library's name comes with the checkout, or under another name."""
    owners = packages_by_module().get(library, ())
    folders = (each for each in (str(project.root), *project.python_path) if not is_installed(f"{each}/"))
    return bool(installed.intersection(map(canonicalize_name, (library, *owners)))) or any(
        os.path.isdir(f"{each}/{library}")  # noqa: PTH112 - Path's own raises for a very long name
        for each in folders
    )

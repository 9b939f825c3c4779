"""Makes all jobs of a run install the same release of a compiler such as TVM.

If the set-up leaves the version to pip, one job runs that set-up first and reports what it got. The other
jobs then constrain pip to that, only for the commands that ask an index for the compiler.
"""

import importlib.metadata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from opmatrix.api.installed import all_backends
from opmatrix.commands.ci.forks import is_hosted, takes_forks
from opmatrix.commands.ci.pipeline import Pipeline
from opmatrix.commands.ci.requirements import is_exact
from opmatrix.commands.ci.shell import read_setup
from opmatrix.planning.jobs.model import Event, Job, Machine

PINS_COMMAND = "opmatrix ci pins"


@dataclass(frozen=True)
class LooseInstall:
    """The commands of a set-up that let pip choose a compiler's version."""

    commands: frozenset[str]
    package: str
    request: frozenset[str]
    """The bounds, options and variables that steer pip's choice. Equal requests can share a version."""


@dataclass(frozen=True)
class PinJob:
    """The job that runs first, and chooses the versions."""

    machine: Machine
    request: frozenset[str]
    nightly_only: bool
    unserved: Sequence[Job]
    """The jobs that leave the version to pip too, but ask for it in another way."""


def find_pin_job(pipeline: Pipeline) -> PinJob | None:
    file = pipeline.file
    loose = [(job, it.request) for job in file.jobs if (it := _loose_install(pipeline, job.machine))]
    if not loose:
        return None
    request = loose[0][1]
    machines = [(job.machine, Event.PULL_REQUEST in job.modes) for job, it in loose if it == request]
    nightly_only = not any(always for _, always in machines)
    if (merge := _loose_install(pipeline, file.merge)) and merge.request == request:
        machines.insert(0, (file.merge, True))  # its set-up is usually the shortest
        nightly_only = False
    # The machine must be free to run whenever a job that waits for it is.
    machine, _ = max(
        machines, key=lambda it: (it[1], takes_forks(it[0]), is_hosted(it[0]), not it[0].container)
    )
    return PinJob(machine, request, nightly_only, [job for job, it in loose if it != request])


def pinned_install(pipeline: Pipeline, pin: PinJob | None, machine: Machine) -> LooseInstall | None:
    """Return the commands of a machine's set-up that must take the versions of the pin job."""
    loose = pin and _loose_install(pipeline, machine)
    return loose if pin and loose and loose.request == pin.request else None


def installed_pins() -> list[str]:
    """Return a constraint for each package of a compiler, unless the compiler is someone's own build."""
    groups = ([(name, public_version(name)) for name in names] for names in _compiler_packages())
    return [f"{name}=={version}" for each in groups if each[0][1] for name, version in each if version]


def released_version(name: str) -> str:
    """Return the version of a package that was installed here from an index, or else an empty string."""
    with suppress(importlib.metadata.PackageNotFoundError):
        if (found := importlib.metadata.distribution(name)).read_text("direct_url.json") is None:
            return found.version
    return ""


def public_version(name: str) -> str:
    """Return a released version without a label such as +cpu, which may differ between systems."""
    with suppress(InvalidVersion):
        return Version(released_version(name)).public
    return ""


def _loose_install(pipeline: Pipeline, machine: Machine) -> LooseInstall | None:
    """The answer rests on the repository's files alone, since the merge job generates the pipeline again."""
    if pipeline.file.pin is False:
        return None
    found, commands = read_setup(pipeline, machine)
    for names in _compiler_packages():
        said = [each for each in (*found.asked, *found.constraints) if canonicalize_name(each.name) in names]
        settled = found.provided | {canonicalize_name(each.name) for each in said if is_exact(each)}
        asking = [
            each
            for each in commands
            if "--no-index" not in each.steering
            if names[0] in {canonicalize_name(it.name) for it in each.asked}
            or (pipeline.file.pin and (each.unread or each.asked))
        ]
        if asking and names[0] not in found.provided and not settled.issuperset(names):
            bounds = (f"{canonicalize_name(each.name)}{each.specifier}" for each in said if each.specifier)
            request = frozenset({*bounds, *(it for each in asking for it in each.steering)})
            return LooseInstall(frozenset(each.text for each in asking), names[0], request)
    return None


def _compiler_packages() -> list[list[str]]:
    """Return the names of each compiler's package and of those that must go with it."""
    backends = (each.backend for each in all_backends().values())
    found = (it.packages[name] for it in backends for name in it.compilers if name in it.packages)
    return [[canonicalize_name(Requirement(it).name) for it in each.requirements] for each in found]

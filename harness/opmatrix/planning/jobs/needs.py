"""Works out what each CI job's runner must have for the cases that the job gets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.api.backend import Packages, Site
from opmatrix.api.registry import REGISTRY
from opmatrix.machine.profiles import PROFILES
from opmatrix.matrix.model import Declared
from opmatrix.planning.assign import Bid, rank
from opmatrix.planning.backends import Backends
from opmatrix.planning.cost import milliseconds
from opmatrix.planning.jobs.model import Event, Job, line_ups
from opmatrix.planning.plan import PlannedCase
from opmatrix.planning.resolve import TargetResolver
from opmatrix.planning.survey import Survey


@dataclass(frozen=True)
class Libraries:
    """What the backends' descriptions say about their libraries, for any project."""

    words: Mapping[str, Sequence[str]]
    """The words that a job's `libraries` may list, and the libraries that each stands for."""
    packages: Mapping[str, Packages]
    titles: Mapping[str, str]
    """The name in messages of each backend's main library."""
    usual: Mapping[str, Sequence[str]]
    """The libraries that each built-in profile is taken to have."""
    compilers: Mapping[str, str]
    """The compilers that pip can install, each with the path of its package in its own repository."""


@dataclass(frozen=True)
class JobNeeds:
    """What one job gets, and what that takes. Each library, program or file maps to a target needing it."""

    cases: Mapping[Event, int]
    """How many cases the job gets in each kind of run."""
    executed: Mapping[Event, int]
    """How many of those it would execute."""
    milliseconds: int
    """The estimated time of its longest run on one core."""
    libraries: Mapping[str, Declared]
    wanted: frozenset[str]
    """The libraries with which it would execute a target that isn't optional."""
    emulators: Mapping[str, Declared]
    files: Mapping[str, Declared]
    modules: frozenset[str]
    """The modules that register the backends of its matrices' targets."""
    able: Sequence[Declared]
    """The targets that it could execute in fast mode, whichever job gets them."""


def describe_libraries(backends: Backends) -> Libraries:
    working = [each for each in backends if each.name not in backends.broken]
    return Libraries(
        words={word: tuple(names) for each in working for word, names in each.promises().items()},
        packages={name: it for each in working for name, it in each.packages.items()},
        titles={each.name: each.title for each in working},
        usual={
            name: [it for each in working for it in each.usual_libraries(profile)]
            for name, profile in PROFILES.items()
        },
        compilers={it: each.checkout for each in working for it in each.compilers if it in each.packages},
    )


def find_needs(survey: Survey, backends: Backends, root: Path) -> dict[str, JobNeeds]:
    runs = dict(zip(Event, map(survey.division.granted, line_ups(survey.jobs)), strict=True))
    return {job.name: _needs(job, survey, runs, backends, root) for job in survey.jobs}


def _needs(
    job: Job, survey: Survey, runs: Mapping[Event, Sequence[Bid[PlannedCase]]], backends: Backends, root: Path
) -> JobNeeds:
    offered = [bid for bid in survey.division.offered if bid.job == job.name]
    shares = {event: [bid.item for bid in runs[event] if bid.job == job.name] for event in job.modes}
    samples = {(it.declared, it.status): it for share in shares.values() for it in share}.values()
    # A job needs the compiler of every target in its matrices, or it couldn't tell which cases are its own.
    declared = {bid.item.declared: backends[bid.resolved.backend] for bid in offered}
    libraries = {name: target for target, backend in reversed(declared.items()) for name in backend.compilers}
    wanted = {*libraries}
    for each in samples:
        names = _libraries_of(each, job, backends, root)
        libraries = dict.fromkeys(names, each.declared) | libraries
        wanted |= names if each.status.executes and not each.declared.optional else set()
    return JobNeeds(
        cases={event: len(share) for event, share in shares.items()},
        executed={event: sum(it.status.executes for it in share) for event, share in shares.items()},
        milliseconds=max(
            sum(milliseconds(it.case.workload, it.resolved.cost) for it in share if it.status.active)
            for share in shares.values()
        ),
        libraries=libraries,
        wanted=frozenset(wanted),
        emulators={it.resolved.emulator[0]: it.declared for it in samples if it.resolved.emulator},
        files={file: it.declared for it in samples if it.status.active for file in it.resolved.files},
        modules=frozenset(REGISTRY.backends[each.name].origin.module for each in declared.values()),
        able=list({bid.item.declared: None for bid in offered if bid.fast and bid.item.status.executes}),
    )


def _libraries_of(planned: PlannedCase, job: Job, backends: Backends, root: Path) -> set[str]:
    """Finds the libraries that a target needs, by resolving it on the job's host without each in turn."""
    backend, host = backends[planned.resolved.backend], backends.job_host(job)
    promised = {name for names in backend.promises().values() for name in names}

    def rank_without(library: str) -> int:
        left = {name: version for name, version in host.libraries.items() if name != library}
        site = Site(replace(host, libraries=left), assumed=True, narrowed=True)
        return rank(TargetResolver(backends, site, root).declared(planned.declared))

    with_all = rank_without("")
    needed = {name for name in promised if rank_without(name) > with_all}
    return needed | (backend.packages.keys() - promised)

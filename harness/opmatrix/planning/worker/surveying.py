"""Makes a `Survey`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from opmatrix.api.abilities import ShowsCode
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import InputError
from opmatrix.base.project import Project, bundled
from opmatrix.machine.host import Gpu
from opmatrix.machine.profiles import PROFILES
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix import files
from opmatrix.matrix.model import Declared
from opmatrix.planning.assign import Bid
from opmatrix.planning.backends import Backends, planning_problem
from opmatrix.planning.jobs.load import read_jobs
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.plan import Mode, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.planning.survey import Reviewed, Survey
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.shares import divide
from opmatrix.planning.worker.sources import find_sources
from opmatrix.planning.worker.stage import Chosen, Stage, Stages

_THIS_MACHINE = "this machine"


def survey(
    project: Project, request: Request, backends: Backends, profiles: Sequence[str], proving: bool
) -> Survey:
    """With no `profiles` the hosts are the jobs', or else this machine. The mode limits only the proof."""
    catalog, jobs = Catalog(project, REGISTRY, backends), read_jobs(project)
    if not request.matrices:
        own = map(str, files.own_matrices(project))
        request = replace(request, matrices=(*own, *(each for job in jobs for each in job.wanted)))
    sources = find_sources(project, request, catalog, [])
    sources.sort(key=lambda each: not files.is_bundled(each.file))  # a repeat is then the project's to mend
    stages = Stages(project, request, catalog, backends)
    hosts = {name: stages.of_host(backends.host(name)) for name in profiles}
    hosts = hosts or {job.name: stages.of_job(job) for job in jobs}
    hosts = hosts or {_THIS_MACHINE: stages.of_host(backends.host())}
    first = next(iter(hosts.values()))
    chosen = [first.choose(source, Mode.FULL, lenient=True) for source in sources]
    seen = dict.fromkeys(hosts, chosen) if profiles or not jobs else _seen_by(jobs, chosen)
    for each in backends if proving and chosen else ():
        if isinstance(each, ShowsCode) and (problem := planning_problem(each, backends.host())):
            raise InputError(f"--prove needs {each.title} to compile the cases, and {problem}")
    division = divide(jobs, chosen, stages)
    offered = [] if profiles else division.offered
    declared = [each for source in sources for each in source.matrix.used_targets()]
    foreign = project.matrices.resolve() != bundled("matrices")
    compilable = _compilable(hosts, seen, request.mode) if proving else []
    return Survey(
        matrices=[_reviewed(each, foreign) for each in chosen],
        hosts={name: stage.host for name, stage in hosts.items()},
        placed={name: _placed_once(name, stage, seen[name], offered) for name, stage in hosts.items()},
        jobs=jobs,
        division=division,
        meanings=_meanings(declared, stages),
        compilable=compilable,
        uncompiled={
            target.kind: cause
            for name, target in {(each.resolved.backend, each.resolved.target) for each in compilable}
            if isinstance(backend := backends[name], ShowsCode)
            if (cause := backend.why_not_compiled(target, backends.host()))
        },
    )


def _reviewed(chosen: Chosen, foreign: bool) -> Reviewed:
    matrix, file = chosen.source.matrix, chosen.source.file
    return Reviewed(matrix.name, matrix.where, file, chosen.expansion, foreign and files.is_bundled(file))


def _seen_by(jobs: Sequence[Job], chosen: Sequence[Chosen]) -> dict[str, list[Chosen]]:
    """A job's host is asked about its own matrices, and about those that no job has."""
    taken = {file for job in jobs for file in job.matrices}
    return {
        job.name: [it for it in chosen if it.source.file in job.matrices or it.source.file not in taken]
        for job in jobs
    }


def _placed(stage: Stage, chosen: Iterable[Chosen]) -> Iterator[PlannedCase]:
    return (placed for each in chosen for placed in stage.place(each) if isinstance(placed, PlannedCase))


def _placed_once(
    name: str, stage: Stage, chosen: Iterable[Chosen], offered: Iterable[Bid[PlannedCase]]
) -> list[PlannedCase]:
    """A job's host has placed its own matrices already."""
    own = [bid.item for bid in offered if bid.job == name]
    done = {each.case.matrix for each in own}
    return [*own, *_placed(stage, (each for each in chosen if each.source.matrix.name not in done))]


def _meanings(declared: Iterable[Declared], stages: Stages) -> dict[Target, dict[str, Resolved]]:
    hosts = {name: stages.backends.host(name) for name in PROFILES}
    hosts[""] = replace(hosts["cuda"], gpus=(Gpu("cuda", "NVIDIA H100", "sm_90"),))
    meanings: dict[Target, dict[str, Resolved]] = {each.target: {} for each in declared}
    for name, host in hosts.items():
        stage = stages.of_host(host)
        for each in declared:
            with suppress(InputError):  # this machine's compiler may lack the profile's architecture
                meanings[each.target][name] = stage.resolver.declared(each)
    return meanings


def _compilable(
    hosts: Mapping[str, Stage], seen: Mapping[str, Sequence[Chosen]], mode: Mode
) -> list[PlannedCase]:
    """A case is compiled as each host that can run it would or, if none can, as the first resolves it."""
    able: dict[str, dict[str, PlannedCase]] = defaultdict(dict)
    first: dict[str, PlannedCase] = {}
    for name, stage in hosts.items():
        anywhere = replace(stage, fit=lambda resolved, _: replace(resolved, unavailable=""))
        for planned in _placed(anywhere, (each.in_mode(mode) for each in seen[name])):
            case = planned.case
            backend = stage.resolver.backends[planned.resolved.backend]
            if planned.implementation and planned.resolved.processor and isinstance(backend, ShowsCode):
                first.setdefault(case.id, planned)
                if not stage.resolver.declared(case.declared).unavailable:
                    able[case.id].setdefault(planned.resolved.identity, planned)
    return [each for name, planned in first.items() for each in able[name].values() or [planned]]

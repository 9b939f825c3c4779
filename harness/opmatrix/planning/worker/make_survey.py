"""Places a project's matrices on every host that matters, for the audit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from opmatrix.api.abilities import ShowsCode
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
from opmatrix.planning.survey import Survey, SurveyedMatrix
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.division import divide
from opmatrix.planning.worker.matrices import ChosenMatrix, choose_matrices
from opmatrix.planning.worker.placer import Placer


def make_survey(
    project: Project, request: Request, backends: Backends, profiles: Sequence[str], proving: bool
) -> Survey:
    """Surveys the `profiles`, or else the jobs' hosts, or else this machine. Only a proof heeds the mode."""
    catalog, jobs = Catalog(project, backends), read_jobs(project)
    wanted = request.matrices or (
        *map(str, files.own_matrices(project)),
        *(it for job in jobs for it in job.wanted),
    )
    hosts = {name: Placer.on_host(catalog, request, backends.host(name)) for name in profiles}
    hosts = hosts or {job.name: Placer.on_job_host(catalog, request, job) for job in jobs}
    hosts = hosts or {"this machine": Placer.on_host(catalog, request, backends.host())}
    whole = replace(request, matrices=wanted, mode=Mode.FULL, targets=())
    chosen = choose_matrices(whole, catalog, next(iter(hosts.values())).resolver, lenient=True)
    chosen.sort(key=lambda each: not files.is_bundled(each.file))  # a repeat is then the project's to mend
    seen = dict.fromkeys(hosts, chosen) if profiles or not jobs else _seen_by(jobs, chosen)
    for each in backends if proving and chosen else ():
        if isinstance(each, ShowsCode) and (problem := planning_problem(each, backends.host())):
            raise InputError(f"--prove needs {each.title} to compile the cases, and {problem}")
    division = divide(jobs, chosen, catalog, request)
    offered = [] if profiles else division.offered
    declared = [each for it in chosen for each in it.matrix.used_targets()]
    foreign = project.matrices.resolve() != bundled("matrices")
    compilable = _compilable(hosts, seen, request.mode) if proving else []
    return Survey(
        matrices=[
            SurveyedMatrix(
                it.matrix.name, it.matrix.where, it.file, it.expansion, foreign and files.is_bundled(it.file)
            )
            for it in chosen
        ],
        hosts={name: placer.host for name, placer in hosts.items()},
        placed={name: _placed_once(name, placer, seen[name], offered) for name, placer in hosts.items()},
        jobs=jobs,
        division=division,
        meanings=_meanings(declared, catalog, request),
        compilable=compilable,
        uncompiled={
            target.kind: cause
            for name, target in {(each.resolved.backend, each.resolved.target) for each in compilable}
            if isinstance(backend := backends[name], ShowsCode)
            if (cause := backend.why_not_compiled(target, backends.host()))
        },
    )


def _seen_by(jobs: Sequence[Job], chosen: Sequence[ChosenMatrix]) -> dict[str, list[ChosenMatrix]]:
    """Returns the matrices to place on each job's host: its own, and those that no job has."""
    taken = {file for job in jobs for file in job.matrices}
    return {
        job.name: [it for it in chosen if it.file in job.matrices or it.file not in taken] for job in jobs
    }


def _placed(placer: Placer, chosen: Iterable[ChosenMatrix]) -> Iterator[PlannedCase]:
    return (placed for each in chosen for placed in placer.place(each) if isinstance(placed, PlannedCase))


def _placed_once(
    name: str, placer: Placer, chosen: Iterable[ChosenMatrix], offered: Iterable[Bid[PlannedCase]]
) -> list[PlannedCase]:
    """Places the matrices on a host, but reuses the cases that a job's bids have placed there."""
    own = [bid.item for bid in offered if bid.job == name]
    done = {each.case.matrix for each in own}
    return [*own, *_placed(placer, (each for each in chosen if each.matrix.name not in done))]


def _meanings(
    declared: Iterable[Declared], catalog: Catalog, request: Request
) -> dict[Target, dict[str, Resolved]]:
    hosts = {name: catalog.backends.host(name) for name in PROFILES}
    hosts[""] = replace(hosts["cuda"], gpus=(Gpu("cuda", "NVIDIA H100", "sm_90"),))
    meanings: dict[Target, dict[str, Resolved]] = {each.target: {} for each in declared}
    for name, host in hosts.items():
        placer = Placer.on_host(catalog, request, host)
        for each in declared:
            with suppress(InputError):  # this machine's compiler may lack the profile's architecture
                meanings[each.target][name] = placer.resolver.declared(each)
    return meanings


def _compilable(
    hosts: Mapping[str, Placer], seen: Mapping[str, Sequence[ChosenMatrix]], mode: Mode
) -> list[PlannedCase]:
    """Lists each case once for each code that it runs as, or as the first host has it if none can run it."""
    able: dict[str, dict[str, PlannedCase]] = defaultdict(dict)
    first: dict[str, PlannedCase] = {}
    for name, placer in hosts.items():
        anywhere = replace(placer, fit=lambda resolved, _: replace(resolved, unavailable=""))
        for planned in _placed(anywhere, (each.in_mode(mode) for each in seen[name])):
            case = planned.case
            backend = placer.resolver.backends[planned.resolved.backend]
            if planned.implementation and planned.resolved.processor and isinstance(backend, ShowsCode):
                first.setdefault(case.id, planned)
                if not placer.resolver.declared(case.declared).unavailable:
                    able[case.id].setdefault(planned.resolved.identity, planned)
    return [each for name, planned in first.items() for each in able[name].values() or [planned]]

"""Makes a plan: expand, mode, job, shard, resolve against the host, dedupe."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from opmatrix.api.discovery import imported_files
from opmatrix.api.registry import REGISTRY
from opmatrix.api.working_tree import refuse_other_copy
from opmatrix.base.errors import InputError
from opmatrix.base.project import Project
from opmatrix.matrix.model import Exclusion
from opmatrix.planning import require
from opmatrix.planning.assign import Division, rank
from opmatrix.planning.backends import Backends
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.fingerprint import Origin, digest
from opmatrix.planning.jobs.model import Job, line_ups, line_ups_of
from opmatrix.planning.jobs.promise import hold_to_promise
from opmatrix.planning.plan import Elsewhere, Mode, Plan, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.planning.select import refuse_too_big
from opmatrix.planning.shard import take_shard
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.shares import divide
from opmatrix.planning.worker.sources import Source, find_sources
from opmatrix.planning.worker.stage import Chosen, Stages


def plan(project: Project, request: Request, backends: Backends) -> Plan:
    catalog = Catalog(project, REGISTRY, backends)
    targets, demanded = request.given, request.demanded
    jobs, job = ((), None) if request.job is None else _jobs(project, request.job)
    request = _for_job(request, job) if job else request
    sources = find_sources(project, request, catalog, targets)
    _refuse_foreign(sources, job)
    stages, host = Stages(project, request, catalog, backends), backends.host(request.profile)
    if job and request.on_job_host:
        stage = stages.of_job(job)
    else:  # a bundle is compiled with this machine's tools, whatever host it is for
        stage = stages.of_host(host.with_software_of(backends.host()) if request.packing else host, job)
    chosen = [stage.choose(source, request.mode) for source in sources]
    division = divide(jobs, chosen, stages)
    share = division.share(job.name, line_ups_of(job.name, request.mode, jobs)) if job else {}
    own = [_within(each, share) for each in chosen] if job else chosen
    placed = [placed for each in own for placed in stage.place(each)]
    demands = {each: stage.resolver.declared(each) for each in demanded}
    planned = dedupe([each for each in placed if isinstance(each, PlannedCase)])
    excluded = Counter(each for it in chosen if not it.source.names for each in it.expansion.excluded)
    excluded.update(each for each in placed if isinstance(each, Exclusion))
    if job:
        excluded.update(division.excluded[job.name])
        lacks = (
            f"{it.declared.spelling}: "
            f"{here.mistake or here.unavailable or here.compile_only or 'it would only be emulated'}"
            for it in planned
            if (here := it.resolved).mistake or rank(here) > rank(share[it.id].resolved)
        )
        hold_to_promise(job, lacks, stage.host)
        if not (planned or job.tests):
            cause = (
                "each is another job's, or its host can't run it; list its targets, or give it the mode skip"
            )
            raise InputError(f"the job {job.name!r} gets none of the cases: {cause}", job.where)
    elif not planned:
        raise InputError("the plan is empty: every case is excluded", next(iter(excluded)).where)
    by_id = {source.matrix.name for source in sources if source.names}
    requirements = (
        *(require.given_target(each, planned) for each in targets if len(by_id) < len(sources)),
        *require.demanded_targets(demands, planned, request.beside_tests),
        *(require.by_id(each) for each in planned if each.case.matrix in by_id),
        *require.promised_targets(share.values()),
    )
    elsewhere = division.elsewhere(job.name, share) if job else {}
    made = Plan(
        stage.host,
        request.mode,
        tuple(_in_given_order(planned, request)),
        excluded,
        requirements,
        paths={source.matrix.name: source.path for source in sources if source.path},
        operator_modules={name: each.origin.module for name, each in catalog.operators.items()},
        job=job.name if job else "",
        elsewhere=elsewhere,
        origin=_origin(chosen, jobs, job, division, elsewhere),
        compilers=backends.working_compilers(stage.host),
        drivers=backends.drivers,
        imported=imported_files(project),
    )
    cases = [case for each in own for case in each.cases]
    durations = _durations(project, made.job) if request.shard else {}
    costs = functools.cache(lambda declared: stage.resolver.declared(declared).cost)
    made = take_shard(
        made,
        cases,
        request.shard,
        durations,
        lambda it: share[it.id].resolved.cost if job else costs(it.declared),
    )
    for name in () if request.profile else {each.resolved.backend for each in planned if each.status.active}:
        if backends[name].checkout:
            refuse_other_copy(project, backends[name].checkout, backends[name].title)
    refuse_too_big(made.cases, stage.host, request.workers)
    return made


def _jobs(project: Project, name: str) -> tuple[Sequence[Job], Job]:
    from opmatrix.planning.jobs.load import (
        find_job,
        read_jobs,  # here, since most plans need none of its models
    )

    jobs = read_jobs(project)
    return jobs, find_job(jobs, name, project)


def _durations(project: Project, job: str) -> dict[str, int]:
    from opmatrix.planning.durations import read_durations  # likewise

    return read_durations(project.root / project.durations_file, project.durations_file).get(job, {})


def _origin(
    chosen: Sequence[Chosen],
    jobs: Sequence[Job],
    job: Job | None,
    division: Division,
    elsewhere: Mapping[str, Elsewhere],
) -> Origin:
    matrices = {
        each.source.matrix.name: digest(case.name for case in each.expansion.cases) for each in chosen
    }
    if job is None:
        return Origin(matrices=matrices)
    granted: dict[str, list[object]] = {name: [] for name in matrices}
    shares: dict[str, dict[str, Counter[str]]] = {name: defaultdict(Counter) for name in matrices}
    for bid in division.granted({each.name: Mode.FULL for each in jobs}):
        case = bid.item.case
        granted[case.matrix].append([bid.job, case.name])
        shares[case.matrix][bid.job][case.declared.spelling] += 1
    nowhere = (name for name, place in elsewhere.items() if place is Elsewhere.NOWHERE)
    return Origin(
        jobs=tuple(each.name for each in jobs),
        line_ups=tuple(line_ups(jobs)),
        matrices=matrices,
        divisions={name: digest(pairs) for name, pairs in granted.items()},
        unassigned=dict(Counter(each.partition("::")[0] for each in nowhere)),
        narrowed=len(chosen) < len(job.matrices) or any(each.source.names for each in chosen),
        shares={name: {it: dict(counts) for it, counts in each.items()} for name, each in shares.items()},
        testing=tuple(each.name for each in jobs if each.tests),
    )


def _in_given_order(planned: Sequence[PlannedCase], request: Request) -> Sequence[PlannedCase]:
    """Cases that are all named run in that order, as pytest's tests do. A failure may depend on it."""
    parts = (each.partition("::") for each in request.ids)
    places = {(Path(file).stem, name): place for place, (file, _, name) in enumerate(parts)}
    if any((each.case.matrix, each.case.name) not in places for each in planned):
        return planned
    return sorted(planned, key=lambda each: places[each.case.matrix, each.case.name])


def _for_job(request: Request, job: Job) -> Request:
    """Matrices and node ids narrow a job."""
    if request.targets or request.resolve is not None:
        option = f"{request.option_prefix}{'target' if request.targets else 'resolve'}"
        raise InputError(f"{job.where.source} gives a job its targets; drop {option}")
    matrices = request.matrices if request.matrices or request.ids else job.wanted
    return replace(request, matrices=matrices, emulate=request.emulate or job.emulate)


def _refuse_foreign(sources: Sequence[Source], job: Job | None) -> None:
    for source in sources:
        if job and source.file not in job.matrices:
            raise InputError(f"the job {job.name!r} doesn't run the matrix {source.matrix.name}", job.where)


def _within(chosen: Chosen, share: dict[str, PlannedCase]) -> Chosen:
    return replace(chosen, cases=[case for case in chosen.cases if case.id in share])

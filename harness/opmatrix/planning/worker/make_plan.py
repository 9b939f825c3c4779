"""Plans the cases of matrices: takes the run's share, places it on the host, dedupes it and cuts a shard."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opmatrix.api.discovery import imported_files
from opmatrix.api.registry import REGISTRY
from opmatrix.api.working_tree import refuse_other_copy
from opmatrix.base.project import Project
from opmatrix.matrix.model import Exclusion
from opmatrix.planning import require
from opmatrix.planning.backends import Backends
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.fingerprint import Origin, digest
from opmatrix.planning.plan import Mode, Plan, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.planning.shard import take_shard
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.memory import within_memory
from opmatrix.planning.worker.omissions import find_omitted
from opmatrix.planning.worker.share import JobShare, RunShare


def plan_matrices(project: Project, request: Request, backends: Backends) -> Plan:
    catalog, given, demanded = Catalog(project, backends), request.given, request.demanded
    share = RunShare(catalog, request) if request.job is None else JobShare(catalog, request, request.job)
    placer, chosen = share.placer, share.matrices
    placed = [it for each in chosen for it in placer.place(each)]
    demands = {each: placer.resolver.declared(each) for each in demanded}
    planned = (each for each in placed if isinstance(each, PlannedCase))
    cases = dedupe(within_memory(planned, placer.host, request.workers))
    excluded = Counter(it.exclusion for each in chosen for it in each.excluded)
    excluded.update(each for each in placed if isinstance(each, Exclusion))
    digests = {each.matrix.name: digest(case.name for case in each.expansion.cases) for each in chosen}
    plan = Plan(
        placer.host,
        request.mode,
        tuple(_in_given_order(cases, request)),
        excluded,
        paths={each.matrix.name: each.path for each in chosen if each.path},
        operator_modules={name: each.origin.module for name, each in REGISTRY.operators.items()},
        origin=Origin(matrices=digests, whole_matrices=not any(each.by_id for each in chosen)),
        compilers=backends.working_compilers(placer.host),
        drivers=backends.drivers,
        imported=imported_files(project),
    )
    plan = share.complete(plan)
    if request.explain or (request.list_beyond and request.mode is Mode.FAST):
        plan = replace(plan, omitted=tuple(find_omitted(share, request)))
    elif request.count_beyond and request.mode is Mode.FAST:
        plan = replace(plan, beyond=share.count_beyond())
    by_id = {each.matrix.name for each in chosen if each.by_id}
    requirements = (
        *(require.given_target(each, cases) for each in given if len(by_id) < len(chosen)),
        *require.demanded_targets(demands, cases, request.beside_tests),
        *(require.by_id(each) for each in cases if each.case.matrix in by_id),
        *plan.requirements,
    )
    durations = _durations(project, plan.job) if request.shard else {}
    declared = [case for each in chosen for case in each.cases]
    plan = take_shard(
        replace(plan, requirements=requirements),
        declared,
        request.shard,
        durations,
        share.cost,
        request.explain,
    )
    for name in () if request.profile else {each.resolved.backend for each in cases if each.status.active}:
        if backends[name].checkout:
            refuse_other_copy(project, backends[name].checkout, backends[name].title)
    return plan


def _durations(project: Project, job: str) -> dict[str, int]:
    from opmatrix.planning.durations import read_durations  # here, since only a shard needs its model

    return read_durations(project.root / project.durations_file, project.durations_file).get(job, {})


def _in_given_order(planned: Sequence[PlannedCase], request: Request) -> Sequence[PlannedCase]:
    """If node ids name all the cases, sorts them as the ids are. A failure may depend on the order."""
    parts = (each.partition("::") for each in request.ids)
    places = {(Path(file).stem, name): place for place, (file, _, name) in enumerate(parts)}
    if any((each.case.matrix, each.case.name) not in places for each in planned):
        return planned
    return sorted(planned, key=lambda each: places[each.case.matrix, each.case.name])

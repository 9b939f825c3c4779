"""Places the cases on the host of each of a project's CI jobs, so that they can be divided among them."""

from collections.abc import Sequence
from dataclasses import replace

from opmatrix.api.abilities import ServesTests
from opmatrix.base.errors import InputError, suggestion
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.planning.assign import Bid, Division
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.jobs.promise import need_compiler
from opmatrix.planning.request import Request
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.matrices import ChosenMatrix
from opmatrix.planning.worker.placer import Placer


def divide(
    jobs: Sequence[Job], chosen: Sequence[ChosenMatrix], catalog: Catalog, request: Request
) -> Division:
    """Collects every job's bids. Each matrix is divided on its own, so a job need load only its own."""
    catalog.backends.check_libraries(jobs)
    bids, lists = [], {}
    excluded: dict[str, dict[str, Exclusion]] = {job.name: {} for job in jobs}
    for job in jobs:
        placer = Placer.on_job_host(catalog, request, job)
        own = [replace(it, swept_in=it.file in job.swept_in) for it in chosen if it.file in job.matrices]
        declared = [target for each in own for target in each.matrix.used_targets()]
        for target in (*declared, *job.targets):
            need_compiler(placer.resolver, target, target.spelling)
        complete = len(own) == len(job.matrices) and not job.tests
        listed = lists[job.name] = _listed(job, placer, declared, complete)
        for each in own:
            for case, placed in zip(each.cases, placer.place(each), strict=True):
                if isinstance(placed, Exclusion):
                    excluded[job.name][case.id] = placed
                else:
                    work, fast = (placed.case.matrix, placed.work), placed.case.name in each.fast
                    bids.append(Bid(job.name, placed, work, placed.resolved.identity in listed, fast))
    return Division(bids, excluded, lists)


def _listed(job: Job, placer: Placer, declared: Sequence[Declared], complete: bool) -> dict[str, Declared]:
    """Checks the targets that a job lists, and returns them by identity.

    If `declared` is `complete`, it has every target that the job could run, and must have those too.
    """
    identities = {}
    for each in job.targets:
        resolved = placer.fit(placer.resolver.declared(each), each.requires)
        backend = placer.resolver.backends[resolved.backend]
        for_tests = job.tests and isinstance(backend, ServesTests) and backend.only_for_tests(each.target)
        if resolved.unavailable and for_tests:
            continue
        if resolved.unavailable:
            cause = resolved.unavailable.partition(";")[0]
            hint = ", or add 'emulate: true'" if resolved.portable and not job.emulate else ""
            problem = f"the host of the job {job.name!r} can't run {each.spelling}: {cause}"
            raise InputError(f"{problem}; change either{hint}", each.where)
        if complete and resolved.identity not in {placer.resolver.declared(it).identity for it in declared}:
            hint = suggestion(each.spelling, (it.spelling for it in declared))
            message = f"no matrix of the job {job.name!r} declares {each.spelling!r}; {hint}"
            raise InputError(message, each.where)
        identities[resolved.identity] = each
    return identities

"""Divides the cases among a project's CI jobs, and holds a runner to its job's promise."""

from collections.abc import Sequence
from dataclasses import replace

from opmatrix.api.abilities import ServesTests
from opmatrix.base.errors import InputError, suggestion
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.planning.assign import Bid, Division
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.jobs.promise import need_compiler
from opmatrix.planning.worker.stage import Chosen, Stage, Stages


def divide(jobs: Sequence[Job], chosen: Sequence[Chosen], stages: Stages) -> Division:
    """Each matrix is divided on its own, so a job needs no matrix but its own."""
    stages.backends.check_libraries(jobs)
    bids, lists = [], {}
    excluded: dict[str, list[Exclusion]] = {job.name: [] for job in jobs}
    for job in jobs:
        stage = stages.of_job(job)
        own = [each for each in chosen if each.source.file in job.matrices]
        declared = [target for each in own for target in each.source.matrix.used_targets()]
        for target in (*declared, *job.targets):
            need_compiler(stage.resolver, target, target.spelling)
        complete = len(own) == len(job.matrices) and not job.tests
        listed = lists[job.name] = _listed(job, stage, declared, complete)
        for each in own:
            theirs = replace(each, source=replace(each.source, swept_in=each.source.file in job.swept_in))
            for case, placed in zip(each.cases, stage.place(theirs), strict=True):
                if isinstance(placed, Exclusion):
                    excluded[job.name].append(placed)
                else:
                    work, fast = (case.matrix, case.workload.id), case.name in each.fast
                    bids.append(Bid(job.name, placed, work, placed.resolved.identity in listed, fast))
    return Division(bids, excluded, lists)


def _listed(job: Job, stage: Stage, declared: Sequence[Declared], complete: bool) -> dict[str, Declared]:
    """The job's own targets by identity. `complete` is whether `declared` has all that it could run."""
    identities = {}
    for each in job.targets:
        resolved = stage.fit(stage.resolver.declared(each), each.requires)
        backend = stage.resolver.backends[resolved.backend]
        for_tests = job.tests and isinstance(backend, ServesTests) and backend.only_for_tests(each.target)
        if resolved.unavailable and for_tests:
            continue
        if resolved.unavailable:
            cause = resolved.unavailable.partition(";")[0]
            hint = ", or add 'emulate: true'" if resolved.portable and not job.emulate else ""
            message = (
                f"the host of the job {job.name!r} can't run {each.spelling}: {cause}; change either{hint}"
            )
            raise InputError(message, each.where)
        if complete and resolved.identity not in {stage.resolver.declared(it).identity for it in declared}:
            hint = suggestion(each.spelling, (it.spelling for it in declared))
            raise InputError(
                f"no matrix of the job {job.name!r} declares {each.spelling!r}; {hint}", each.where
            )
        identities[resolved.identity] = each
    return identities

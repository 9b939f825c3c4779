"""Divides the cases among a project's CI jobs, and holds a runner to its job's promise."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from opmatrix.api.abilities import ServesTests
from opmatrix.base.errors import InputError, located, suggestion
from opmatrix.base.outcome import Outcome
from opmatrix.machine import cpus
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking, wrong_machine
from opmatrix.machine.target import Resolved
from opmatrix.machine.triple import Triple
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.planning.assign import Bid, Division, rank
from opmatrix.planning.backends import planning_problem
from opmatrix.planning.jobs.model import Job, Unfit
from opmatrix.planning.worker.stage import Chosen, Stage, Stages

_EMULATED = "it would only be emulated"


def divide(jobs: Sequence[Job], chosen: Sequence[Chosen], stages: Stages) -> Division:
    """Each matrix is divided on its own, so a job needs no matrix but its own."""
    stages.backends.check_libraries(jobs)
    bids, lists = [], {}
    excluded: dict[str, dict[str, Exclusion]] = {job.name: {} for job in jobs}
    for job in jobs:
        stage = stages.of_job(job)
        own = [each for each in chosen if each.source.file in job.matrices]
        declared = [target for each in own for target in each.source.matrix.used_targets()]
        _need_compilers([*declared, *job.targets], stage)
        complete = len(own) == len(job.matrices) and not job.tests
        listed = lists[job.name] = _listed(job, stage, declared, complete)
        for each in own:
            theirs = replace(each, source=replace(each.source, swept_in=each.source.file in job.swept_in))
            for case, placed in zip(each.cases, stage.place(theirs), strict=True):
                if isinstance(placed, Exclusion):
                    excluded[job.name][case.id] = placed
                else:
                    work, resolved = (case.matrix, case.workload.id), placed.resolved
                    fast, declined = case.name in each.fast, placed.status is Outcome.UNSUPPORTED
                    bids.append(
                        Bid(job.name, placed, work, resolved, resolved.identity in listed, fast, declined)
                    )
    return Division(bids, excluded, lists)


def hold_to_promise(job: Job, host: Host, targets: Iterable[tuple[str, Resolved, Resolved]]) -> None:
    """`targets` has each spelling with what it means on the job's host and on this one."""
    promised = job.host
    if cause := wrong_machine(Triple(promised.arch, promised.os), host):
        causes = [f"it {cause.partition(';')[0]}".replace("is built for", "is for")]
    else:
        optional = {each.name for each in cpus.FEATURES.get(host.arch, ()) if each.on_request}
        features = lacking(set(promised.features) - optional, host)
        gpus = {each.kind for each in promised.gpus} - {each.kind for each in host.gpus}
        causes = [f"it {features}"] if features else []
        causes += [f"it needs a {kind} GPU, and the host has none" for kind in sorted(gpus)]
        causes += [
            f"{spelling}: {here.mistake or here.unavailable or here.compile_only or _EMULATED}"
            for spelling, there, here in targets
            if here.mistake or rank(here) > rank(there)
        ]
    job.hold_to_promise(causes)


def _need_compilers(declared: Iterable[Declared], stage: Stage) -> None:
    """Without its compiler, a target would be unavailable on every job's host, and so get no job."""
    for each in declared:
        with located(each.where):
            backend = stage.resolver.backends.of(each.target)
        if problem := planning_problem(backend, stage.host):
            message = f"it takes {backend.title} to tell which job runs {each.spelling}, and {problem}"
            raise Unfit(message, each.where)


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

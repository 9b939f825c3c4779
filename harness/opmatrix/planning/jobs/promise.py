"""Checks that the machine which runs a CI job has what the job promises."""

from collections.abc import Iterable

from opmatrix.base.errors import located
from opmatrix.machine import cpus
from opmatrix.machine.host import Host
from opmatrix.machine.needs import lacking, wrong_machine
from opmatrix.machine.triple import Triple
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import planning_problem
from opmatrix.planning.jobs.model import Job, Unfit
from opmatrix.planning.resolve import TargetResolver


def hold_to_promise(job: Job, lacks: Iterable[str], host: Host | None = None) -> None:
    """Raises `Unfit` if the runner `lacks` anything, or if `host` has less hardware than the job promises."""
    if host and (cause := wrong_machine(Triple(job.host.arch, job.host.os), host)):
        lacks = [f"it {cause.partition(';')[0]}".replace("is built for", "is for")]
    elif host:
        optional = {each.name for each in cpus.FEATURES.get(host.arch, ()) if each.on_request}
        features = lacking(set(job.host.features) - optional, host)
        gpus = sorted({each.kind for each in job.host.gpus} - {each.kind for each in host.gpus})
        no_gpus = (f"it needs a {kind} GPU, and the host has none" for kind in gpus)
        lacks = [*([f"it {features}"] if features else []), *no_gpus, *lacks]
    if lines := "".join(f"\n  {each}" for each in dict.fromkeys(lacks)):
        raise Unfit(f"this runner lacks what the job {job.name!r} promises:{lines}", job.where)


def need_compiler(resolver: TargetResolver, declared: Declared, subject: str) -> None:
    """Raises `Unfit` if the target's compiler is missing, since no job would then seem able to run it."""
    with located(declared.where):
        backend = resolver.backends.of(declared.target)
    if problem := planning_problem(backend, resolver.site.host):
        message = f"it takes {backend.title} to tell which job runs {subject}, and {problem}"
        raise Unfit(message, declared.where)

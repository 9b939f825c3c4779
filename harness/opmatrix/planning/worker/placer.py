"""Decides what becomes of a matrix's cases on one host: this machine, a profile, or a CI job's."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

from opmatrix.api.backend import Site
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import Location
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Declared, Exclusion
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.plan import PlannedCase
from opmatrix.planning.request import Request
from opmatrix.planning.resolve import TargetResolver
from opmatrix.planning.select import Fit, place, with_case
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.emulation import fit_for, fit_to_host
from opmatrix.planning.worker.matrices import ChosenMatrix


@dataclass(frozen=True)
class Placer:
    catalog: Catalog
    resolver: TargetResolver
    fit: Fit
    host: Host
    """The whole machine. In a job, `resolver` and `fit` see only the CPU that the job promises."""
    forced: Declared | None = None
    """The target of `--matrix-resolve`, on which the cases that node ids name must run."""

    @classmethod
    def on_host(cls, catalog: Catalog, request: Request, host: Host, job: Job | None = None) -> Self:
        """Places cases on this machine or a profile, which may be a runner of `job`."""
        seen = job.narrow(host) if job else host
        site = Site(seen, assumed=request.profile is not None, narrowed=bool(job or host.hidden))
        resolver = TargetResolver(catalog.backends, site, catalog.project.root, request.cwd)
        forced = None if request.resolve is None else declare(request.resolve, Location("--matrix-resolve"))
        return cls(catalog, resolver, fit_for(catalog.backends, seen, request), host, forced)

    @classmethod
    def on_job_host(cls, catalog: Catalog, request: Request, job: Job) -> Self:
        """Places cases on the host that a job promises."""
        backends, host = catalog.backends, catalog.backends.job_host(job)
        site = Site(host, assumed=True, narrowed=True)
        fit = fit_to_host(
            backends, host, (lambda it, arch: it.assumed_emulators(arch)) if job.emulate else None
        )
        return cls(catalog, TargetResolver(backends, site, catalog.project.root, request.cwd), fit, host)

    def place(self, chosen: ChosenMatrix) -> list[PlannedCase | Exclusion]:
        """Returns, for each case in order, its plan or the entry that excludes it on this host."""
        meaning = functools.cache(functools.partial(self._meaning, chosen))
        refusal_of = self.catalog.refusals(meaning, chosen.swept_in)
        earlier: dict[Hashable, PlannedCase | Exclusion] = {}
        placed = []
        for case in chosen.cases:
            op, refusal = case.workload.op, refusal_of(case)
            # Cases that are alike share these objects, whose ids are far quicker to hash than their values.
            key = op, refusal, id(case.declared), id(case.conditions), id(case.excuses)
            if (alike := earlier.get(key)) is None:
                target = meaning(case.declared)
                kernel = self.catalog.implementation(op, target)
                alike = earlier[key] = place(case, target, kernel, refusal, self.host, self.fit)
            placed.append(
                alike if isinstance(alike, Exclusion) else with_case(alike, case, case.name in chosen.fast)
            )
        return placed

    def _meaning(self, chosen: ChosenMatrix, declared: Declared) -> Resolved:
        forced = self.forced if chosen.by_id else None
        resolved = self.resolver.forced(declared, forced) if forced else self.resolver.declared(declared)
        if not self.resolver.backends[resolved.backend].has_own_kernels:
            return resolved
        # `--matrix-target` may give a library to a matrix that it has nothing to do with.
        cases = chosen.expansion.cases if declared.where.line is not None else ()
        listed_for = frozenset(each.workload.op for each in cases if each.declared.target == declared.target)
        return replace(resolved, operators=frozenset(REGISTRY.operators), listed_for=listed_for)

"""Decides what becomes of a matrix's cases on one host: this machine, a profile, or a CI job's."""

import functools
import importlib.metadata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from opmatrix.api.backend import Site
from opmatrix.api.registry import REGISTRY
from opmatrix.base.errors import Location
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Case, Declared, Exclusion, Excuse, HostTest
from opmatrix.matrix.rules import Rule
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.plan import Implementation, PlannedCase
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
    job: Job | None = None
    """The job on whose promised host the cases are placed."""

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
        return cls(
            catalog, TargetResolver(backends, site, catalog.project.root, request.cwd), fit, host, job=job
        )

    def place(self, chosen: ChosenMatrix) -> list[PlannedCase | Exclusion]:
        """Returns, for each case in order, its plan or the entry that excludes it on this host."""
        meaning = functools.cache(functools.partial(self._meaning, chosen))
        refusal_of = self.catalog.refusals(meaning, chosen.swept_in)
        kernels: dict[Hashable, tuple[Resolved, Implementation | None, tuple[Rule, ...]]] = {}
        earlier: dict[Hashable, PlannedCase | Exclusion] = {}
        placed = []
        for case in chosen.cases:
            op, refusal = case.workload.op, refusal_of(case)
            if (found := kernels.get((op, id(case.declared)))) is None:
                kernel = self.catalog.implementation(op, target := meaning(case.declared))
                rules = self.catalog.declared.rules(kernel, target) if kernel else ()
                found = kernels[op, id(case.declared)] = target, kernel, rules
            target, kernel, rules = found
            in_code = self.catalog.numerics_in_code(rules, case) if rules else ()
            # Cases that are alike share these objects, whose ids are far quicker to hash than their values.
            key = op, refusal, id(case.declared), id(case.conditions), id(case.excuses), in_code
            if (alike := earlier.get(key)) is None:
                host = self._with_packages(case, in_code)
                alike = earlier[key] = self._unasked(case.declared, target) or place(
                    case, target, kernel, refusal, host, self.fit, in_code
                )
            placed.append(
                alike if isinstance(alike, Exclusion) else with_case(alike, case, case.name in chosen.fast)
            )
        return placed

    def _unasked(self, declared: Declared, resolved: Resolved) -> Exclusion | None:
        """Excludes an optional target from a job that lists neither it nor its backend's library."""
        if not (self.job and declared.optional):
            return None
        asked = {word.lower() for word, _ in self.job.libraries or ()}
        if resolved.backend in asked or any(each.target == declared.target for each in self.job.targets):
            return None
        reason = f"{declared.spelling} is optional, and the job's libraries don't list it"
        return Exclusion(HostTest(), reason, declared.where)

    def _with_packages(self, case: Case, in_code: Sequence[Excuse]) -> Host:
        """Adds to this machine the versions of the Python packages that a case's rules name."""
        tests = (test for each in (*case.excuses, *in_code) for test in (*each.when, *each.lifted))
        names = {name for test in tests for name, _ in test.versions} - self.host.libraries.keys()
        if not names or self.resolver.site.assumed:
            return self.host
        return replace(self.host, libraries=self.host.libraries | {it: _version_of(it) for it in names})

    def _meaning(self, chosen: ChosenMatrix, declared: Declared) -> Resolved:
        forced = self.forced if chosen.by_id else None
        resolved = self.resolver.forced(declared, forced) if forced else self.resolver.declared(declared)
        if not self.resolver.backends[resolved.backend].has_own_kernels:
            return resolved
        # A library need have only the operators that a matrix lists it for, and none for `--matrix-target`.
        cases = chosen.expansion.cases if declared.where.line is not None else ()
        listed_for = frozenset(each.workload.op for each in cases if each.declared.target == declared.target)
        return replace(resolved, operators=frozenset(REGISTRY.operators), listed_for=listed_for)


@functools.cache
def _version_of(package: str) -> str:
    return next((each.version for each in importlib.metadata.distributions(name=package)), "")

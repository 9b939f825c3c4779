"""Places cases on one host: this machine, a profile, or a CI job's."""

import functools
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, replace

from opmatrix.api.backend import Site
from opmatrix.base.errors import Location
from opmatrix.base.project import Project
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved
from opmatrix.matrix.load import declare
from opmatrix.matrix.model import Case, Declared, Exclusion, Expansion
from opmatrix.planning.backends import Backends
from opmatrix.planning.fast import select_fast
from opmatrix.planning.fit import Fit
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.plan import Mode, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.planning.resolve import TargetResolver
from opmatrix.planning.select import place, with_case
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.fitting import fit_for, fit_for_job
from opmatrix.planning.worker.sources import Source


@dataclass(frozen=True)
class Chosen:
    """A matrix's cases in one mode. They are the same on every host."""

    source: Source
    expansion: Expansion
    cases: Sequence[Case]
    fast: Set[str]
    """The names of those that fast mode has."""

    def in_mode(self, mode: Mode) -> "Chosen":
        return (
            self
            if mode is Mode.FULL
            else replace(self, cases=[it for it in self.cases if it.name in self.fast])
        )


@dataclass(frozen=True)
class Stage:
    catalog: Catalog
    resolver: TargetResolver
    fit: Fit
    host: Host
    """The whole machine. In a job, `resolver` and `fit` see only the CPU that the job promises."""
    forced: Declared | None = None
    """What `--matrix-resolve` says that the named cases' target must mean."""

    def choose(self, source: Source, mode: Mode, lenient: bool = False) -> Chosen:
        # A misspelt target is reported before the filters that it leaves without a match.
        resolved = {each: self.resolver.declared(each) for each in source.matrix.used_targets()}
        expansion = self.catalog.expand(source.matrix, lenient)
        refusal = self._refusal(resolved.__getitem__, source)
        fast = select_fast(expansion.cases, lambda case: not refusal(case))
        chosen = Chosen(source, expansion, source.named_cases(expansion.cases), {case.name for case in fast})
        return chosen if source.names else chosen.in_mode(mode)

    def place(self, chosen: Chosen) -> list[PlannedCase | Exclusion]:
        """One for each case, in order."""
        source = chosen.source
        meaning = functools.cache(functools.partial(self._meaning, chosen))
        refusal_of = self._refusal(meaning, source)
        fates: dict[Hashable, PlannedCase | Exclusion] = {}
        placed = []
        for case in chosen.cases:
            op, refusal = case.workload.op, refusal_of(case)
            # Alike cases share these objects, whose identities are far quicker to hash than their values.
            alike = op, refusal, id(case.declared), id(case.conditions), id(case.excuses)
            if (fate := fates.get(alike)) is None:
                target = meaning(case.declared)
                kernel = self.catalog.implementation(op, target)
                fate = place(case, target, kernel, refusal, self.host, self.fit)
                if target.mistake and isinstance(fate, PlannedCase):
                    fate = replace(fate, known=())  # they describe a kernel, and there is none
                fates[alike] = fate
            placed.append(
                fate if isinstance(fate, Exclusion) else with_case(fate, case, case.name in chosen.fast)
            )
        return placed

    def _meaning(self, chosen: Chosen, declared: Declared) -> Resolved:
        forced = self.forced if chosen.source.names else None
        resolved = self.resolver.forced(declared, forced) if forced else self.resolver.declared(declared)
        if not self.resolver.backends[resolved.backend].has_own_kernels:
            return resolved
        # `--matrix-target` may give a library to a matrix that it has nothing to do with.
        cases = chosen.expansion.cases if declared.where.line is not None else ()
        listed_for = frozenset(each.workload.op for each in cases if each.declared.target == declared.target)
        return replace(resolved, operators=frozenset(self.catalog.operators), listed_for=listed_for)

    def _refusal(self, meaning: Callable[[Declared], Resolved], source: Source) -> Callable[[Case], str]:
        """Says why a case's kernel doesn't take it. Each kernel is looked up once."""
        refusers: dict[Hashable, Callable[[Case], str]] = {}

        def refusal(case: Case) -> str:
            op, declared = case.workload.op, case.declared
            if (key := (op, id(declared))) not in refusers:
                refusers[key] = self.catalog.refuser(op, declared, meaning(declared), source.swept_in)
            return refusers[key](case)

        return refusal


@dataclass(frozen=True)
class Stages:
    project: Project
    request: Request
    catalog: Catalog
    backends: Backends

    def of_host(self, host: Host, job: Job | None = None) -> Stage:
        """A runner of `job` is held to the job's CPU. A profile is taken to have the files that it needs."""
        seen, request = job.narrow(host) if job else host, self.request
        site = Site(seen, assumed=request.profile is not None, narrowed=bool(job or host.hidden))
        forced = None if request.resolve is None else declare(request.resolve, Location("--matrix-resolve"))
        return Stage(self.catalog, self._resolver(site), fit_for(self.backends, seen, request), host, forced)

    def of_job(self, job: Job) -> Stage:
        host = self.backends.job_host(job)
        resolver = self._resolver(Site(host, assumed=True, narrowed=True))
        return Stage(self.catalog, resolver, fit_for_job(self.backends, host, job.emulate), host)

    def _resolver(self, site: Site) -> TargetResolver:
        return TargetResolver(self.backends, site, self.project.root, self.request.cwd)

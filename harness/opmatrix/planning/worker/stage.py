"""Places cases on one host: this machine, a profile, or a CI job's."""

import functools
from collections.abc import Callable, Hashable, Sequence, Set
from dataclasses import dataclass, replace

from opmatrix.api.registry import REGISTRY
from opmatrix.backends.tvm.emulators import assumed_emulators, check_model, find_emulators
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import Location, located
from opmatrix.base.project import Project
from opmatrix.machine.detect import tvm_versions
from opmatrix.machine.host import Host
from opmatrix.machine.target import Resolved
from opmatrix.matrix.model import Case, Declared, Exclusion, Expansion
from opmatrix.planning.fast import select_fast
from opmatrix.planning.fit import Fit, Fitter, anywhere
from opmatrix.planning.jobs.model import Job
from opmatrix.planning.plan import Mode, PlannedCase
from opmatrix.planning.request import Request
from opmatrix.planning.resolve import Resolver
from opmatrix.planning.select import place, with_case
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.meanings import Meanings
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
    meanings: Meanings
    fit: Fit
    host: Host
    """The whole machine. In a job, `meanings` and `fit` see only the CPU that the job promises."""

    def choose(self, source: Source, mode: Mode, lenient: bool = False) -> Chosen:
        # A misspelt target is reported before the filters that it leaves without a match.
        resolved = {each: self.meanings.on_this_host(each) for each in source.matrix.used_targets()}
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
        resolve = self.meanings.for_a_named_case if chosen.source.names else self.meanings.on_this_host
        if (resolved := resolve(declared)).backend != "library":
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
    toolchain: Toolchain

    def of_host(self, host: Host, job: Job | None = None) -> Stage:
        """A runner of `job` is held to the job's CPU. A profile is taken to have the files that it needs."""
        seen, request = job.narrow(host) if job else host, self.request
        meanings = self._meanings(seen, request.resolve, request.profile is not None, in_job=bool(job))
        return Stage(self.catalog, meanings, fit_for(seen, request), host)

    def of_job(self, job: Job) -> Stage:
        host = job.host_with(tvm_versions(self.toolchain))
        fit = Fitter(host, assumed_emulators if job.emulate else None, "").fit
        meanings = self._meanings(host, None, assumed=True, in_job=True)
        return Stage(self.catalog, meanings, functools.cache(fit), host)

    def _meanings(self, host: Host, forced: str | None, assumed: bool, in_job: bool) -> Meanings:
        resolver = Resolver(host, self.toolchain, REGISTRY.names("python"), REGISTRY.names("tvm"), assumed)
        return Meanings(resolver, forced, self.project.root, self.request.cwd, in_job)


def fit_for(host: Host, request: Request) -> Fit:
    """With this machine's QEMU, if the request asks for it."""
    option, model = f"{request.option_prefix}emulate", request.emulated_cpu
    if model:
        with located(Location(f"{option}-cpu")):
            check_model(model)
    emulators = (
        functools.cache(lambda arch: find_emulators(arch, model)) if request.emulate or model else None
    )
    fit = Fitter(host, emulators, "" if request.packing else option).fit
    return functools.cache(anywhere(fit) if request.packing and request.targets else fit)

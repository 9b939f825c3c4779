"""The part of its matrices that a run takes: all that it asks for, or one CI job's share."""

import copy
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

from opmatrix.base.errors import InputError
from opmatrix.machine.target import Cost
from opmatrix.matrix.model import Case, Exclusion
from opmatrix.planning import require
from opmatrix.planning.assign import rank
from opmatrix.planning.fingerprint import Origin, digest
from opmatrix.planning.jobs.model import Job, line_ups, line_ups_of
from opmatrix.planning.jobs.promise import hold_to_promise
from opmatrix.planning.plan import Elsewhere, Mode, Omitted, Plan
from opmatrix.planning.request import Request
from opmatrix.planning.worker.catalog import Catalog
from opmatrix.planning.worker.division import divide
from opmatrix.planning.worker.matrices import ChosenMatrix, choose_matrices
from opmatrix.planning.worker.placer import Placer


class RunShare:
    """All the cases that a request selects, and the placer for the host that it names."""

    def __init__(
        self, catalog: Catalog, request: Request, job: Job | None = None, jobs: Sequence[Job] = ()
    ) -> None:
        self._explore, host_of = request.explore, catalog.backends.host
        if job and request.on_job_host:
            self.placer = Placer.on_job_host(catalog, request, job)
        else:  # a bundle is compiled with this machine's tools, whatever host it is for
            host = host_of(request.profile)
            self.placer = Placer.on_host(
                catalog, request, host.with_software_of(host_of()) if request.packing else host, job
            )
        of_jobs = sorted({path for each in jobs for path in each.matrices})
        whole = replace(request, mode=Mode.FULL)
        self._whole = choose_matrices(whole, catalog, self.placer.resolver, of_jobs=of_jobs)
        self._resolved = functools.cache(self.placer.resolver.declared)
        self._may_be_empty = request.explain and any(each.by_id for each in self._whole)
        self._take(request.mode)

    def _take(self, mode: Mode) -> None:
        self.matrices = [each.in_mode(mode) for each in self._whole]

    def in_full_mode(self) -> Self:
        """Returns the share that the same request would have in full mode."""
        (other := copy.copy(self))._take(Mode.FULL)
        return other

    def count_beyond(self) -> int:
        """Counts the cases that only full mode has. It places only those that this host may exclude."""
        beyond = self._beyond_fast()
        doubtful = (it.only(lambda case: all(each.unless for each in case.conditions)) for it in beyond)
        excluded = sum(isinstance(each, Exclusion) for it in doubtful for each in self.placer.place(it))
        return sum(len(each.cases) for each in beyond) - excluded

    def _beyond_fast(self) -> list[ChosenMatrix]:
        return [each.beyond_fast() for each in self._whole if not each.by_id]

    def given_away(self, actual: Self) -> Iterable[Omitted]:
        """Yields the cases that only a CI job's share leaves out. `actual` is the share in the run's mode."""
        return ()

    def cost(self, case: Case) -> Cost:
        """Returns the speed of a case's target, by which shards are cut."""
        return self._resolved(case.declared).cost

    def complete(self, plan: Plan) -> Plan:
        """Refuses a plan that can't be right, and adds the facts about the job and the exploration."""
        if not (plan.cases or self._may_be_empty):
            raise InputError("the plan is empty: every case is excluded", next(iter(plan.excluded)).where)
        return replace(plan, origin=self._explored(plan.origin))

    def _explored(self, origin: Origin) -> Origin:
        unexplored = (it for each in self.matrices if not each.by_id for it in each.expansion.unexplored)
        return replace(origin, explore=self._explore, unexplored=tuple(unexplored))


class JobShare(RunShare):
    """The cases that one job wins. `--matrix` and node ids narrow it."""

    def __init__(self, catalog: Catalog, request: Request, name: str) -> None:
        from opmatrix.planning.jobs.load import find_job, read_jobs  # here, since most plans have no job

        self._jobs = jobs = read_jobs(catalog.project)
        self._job = job = find_job(jobs, name, catalog.project)
        if request.targets or request.resolve is not None:
            option = f"{request.option_prefix}{'target' if request.targets else 'resolve'}"
            raise InputError(f"{job.where.source} gives a job its targets; drop {option}")
        self._divide = functools.partial(divide, jobs, catalog=catalog, request=request)
        wanted = request.matrices if request.matrices or request.ids else job.wanted
        super().__init__(
            catalog, replace(request, matrices=wanted, emulate=request.emulate or job.emulate), job, jobs
        )

    def _take(self, mode: Mode) -> None:
        job = self._job
        for each in (each for each in self._whole if each.file not in job.matrices):
            raise InputError(f"the job {job.name!r} doesn't run the matrix {each.matrix.name}", job.where)
        super()._take(mode)
        self._division, self._line_ups = self._divide(self.matrices), line_ups_of(job.name, mode, self._jobs)
        self._promised = self._division.share(job.name, self._line_ups)
        """The job's cases by id, as the host that it promises would run them."""
        self.matrices = [each.only(lambda case: case.id in self._promised) for each in self.matrices]

    def count_beyond(self) -> int:
        """Counts them for all jobs, since dividing them would mean placing them on every job's host."""
        return sum(len(each.cases) for each in self._beyond_fast())

    def given_away(self, actual: Self) -> Iterator[Omitted]:
        name = self._job.name
        # A case may go to another job in a fast run than in a full one, and the run's own answer counts.
        shares = dict.fromkeys([self, actual])
        away = {it.id: it for each in shares for it in each._division.given_away(name, each._line_ups)}
        yield from away.values()
        excluded = self._division.excluded[name]
        cases = (case for each in self._whole for case in each.cases)
        yield from (Omitted.excluded(case, excluded[case.id]) for case in cases if case.id in excluded)

    def cost(self, case: Case) -> Cost:
        return self._promised[case.id].resolved.cost

    def complete(self, plan: Plan) -> Plan:
        job, emulated = self._job, "it would only be emulated"
        lacks = (
            f"{each.declared.spelling}: {here.mistake or here.unavailable or here.compile_only or emulated}"
            for each in plan.cases
            if (here := each.resolved).mistake or rank(here) > rank(self._promised[each.id].resolved)
        )
        hold_to_promise(job, lacks, plan.host)
        if not (plan.cases or job.tests or self._may_be_empty):
            cause = (
                "each is another job's, or its host can't run it; list its targets, or give it the mode skip"
            )
            raise InputError(f"the job {job.name!r} gets none of the cases: {cause}", job.where)
        elsewhere = self._division.elsewhere(job.name, self._promised)
        nowhere = (name for name, place in elsewhere.items() if place is Elsewhere.NOWHERE)
        return replace(
            plan,
            job=job.name,
            excluded=Counter(plan.excluded) + Counter(self._division.excluded[job.name].values()),
            requirements=require.promised_targets(self._promised.values()),
            elsewhere=elsewhere,
            origin=self._origin(plan.origin, dict(Counter(each.partition("::")[0] for each in nowhere))),
        )

    def _origin(self, origin: Origin, unassigned: dict[str, int]) -> Origin:
        granted: dict[str, list[object]] = {name: [] for name in origin.matrices}
        targets: dict[str, dict[str, None]] = {}
        for bid in self._division.granted({each.name: Mode.FULL for each in self._jobs}):
            granted[bid.item.case.matrix].append([bid.job, bid.item.case.name])
            targets.setdefault(bid.job, {})[bid.item.declared.spelling] = None
        return replace(
            self._explored(origin),
            jobs=tuple(each.name for each in self._jobs),
            line_ups=tuple(line_ups(self._jobs)),
            divisions={name: digest(pairs) for name, pairs in granted.items()},
            unassigned=unassigned,
            narrowed=len(self.matrices) < len(self._job.matrices) or any(it.by_id for it in self.matrices),
            targets={job: tuple(spellings) for job, spellings in targets.items()},
            testing=tuple(each.name for each in self._jobs if each.tests),
        )

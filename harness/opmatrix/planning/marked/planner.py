"""Plans hand-written tests in pytest's own process. They need no operator, and so no planning worker."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from opmatrix.api.backend import Site
from opmatrix.base.outcome import Outcome
from opmatrix.matrix.model import Declared
from opmatrix.planning import require
from opmatrix.planning.assign import Bid, assign
from opmatrix.planning.backends import Backends
from opmatrix.planning.dedupe import dedupe
from opmatrix.planning.jobs.model import Job, line_ups_of
from opmatrix.planning.jobs.promise import hold_to_promise, need_compiler
from opmatrix.planning.marked.host import HostForTests, why_not_for_tests
from opmatrix.planning.marked.model import MarkedPlan, PlannedTest
from opmatrix.planning.plan import Elsewhere, Requirement
from opmatrix.planning.request import Request
from opmatrix.planning.shard import shard_by_name, shared_with

_LACKING = {Outcome.UNAVAILABLE, Outcome.SKIPPED}


class MarkedPlanner:
    """Takes a job's share of the tests, places them on this machine, dedupes them and takes a shard."""

    def __init__(self, backends: Backends, request: Request, jobs: Sequence[Job]) -> None:
        self._backends, self._request, self._jobs = backends, request, jobs
        self._job = next((each for each in jobs if each.name == request.job), None)

    @functools.cached_property
    def here(self) -> HostForTests:
        """This machine, which is examined only once a marked test needs it."""
        host = self._backends.host()
        return HostForTests(self._backends, Site(self._job.narrow(host) if self._job else host))

    def plan(self, tests: Sequence[PlannedTest], demanded: Mapping[Declared, str]) -> MarkedPlan:
        """`demanded` has the targets of `--matrix-require` that these tests must meet, with identities."""
        job, shard = self._job, self._request.shard
        tests = list(self._divided(tests, job)) if job and tests else tests
        share = [self.here.place(it) if _competes(it) else it for it in tests if not it.elsewhere]
        if job:  # the plan of the job's cases has checked the hardware
            hold_to_promise(job, (_lack(it) for it in share if it.status in _LACKING))
        requirements = self._requirements(share, demanded)
        own: list[PlannedTest] = []
        others: list[PlannedTest] = []
        for test in dedupe(sorted(share, key=lambda each: each.preference)):
            if shard and shard_by_name(test.name, shard.total) != shard.number:
                others.append(replace(test, elsewhere=Elsewhere.SHARD))
            else:
                own.append(test)
        # Any test may skip itself, so no shard may rely on the others to meet --matrix-require.
        runnable = {each.id for each in own if each.status.active or each.stand_in}
        requirements = [
            replace(each, shared=False) if each.explicit and each.ids & runnable else each
            for each in shared_with(others, requirements)
        ]
        planned = {each.position: each for each in (*tests, *own, *others)}
        return MarkedPlan(tuple(planned.values()), tuple(requirements), job.name if job else "", shard)

    def _requirements(
        self, share: Sequence[PlannedTest], demanded: Mapping[Declared, str]
    ) -> list[Requirement]:
        taken = (each.declared for each in share if each.declared.spelling and _competes(each))
        promised = {each.target: each for each in taken if self._job}.values()
        return [
            *(require.by_target(each, share) for each in (*self._request.given, *promised)),
            *(require.by_target(each, share, identity) for each, identity in demanded.items()),
            *(require.by_id(each) for each in share if each.named and each.status is Outcome.UNAVAILABLE),
        ]

    def _divided(self, tests: Sequence[PlannedTest], job: Job) -> Iterator[PlannedTest]:
        """Marks the tests that the job doesn't get, and says which jobs it relies on to collect them."""
        # A test goes only to a job that runs whenever this one does.
        line_ups = line_ups_of(job.name, self._request.mode, self._jobs)
        rivals = [it for it in self._jobs if it.tests and all(it.name in each for each in line_ups)]
        # Emulation is no help in pytest's process, so a job that emulates gets only what no other can run.
        bids = [bid for it in sorted(rivals, key=lambda each: each.emulate) for bid in self._bids(it, tests)]
        able = {bid.item.position for bid in bids if not bid.resolved.unavailable}
        takers: dict[int, set[str]] = defaultdict(set)
        on_any_target: dict[int, set[str]] = defaultdict(set)
        for bid in assign(bids):
            takers[bid.item.position].add(bid.job)
            if _competes(bid.item):
                on_any_target[bid.item.work].add(bid.job)
        for test in tests:
            if job.name in takers[test.position]:
                yield test
            elif test.position in able:
                jobs = (takers[test.position] or on_any_target[test.work]) if _competes(test) else set()
                yield replace(test, elsewhere=Elsewhere.JOB, ceded_to=tuple(sorted(jobs - {job.name})))
            else:
                yield replace(test, elsewhere=Elsewhere.NOWHERE)

    def _bids(self, job: Job, tests: Sequence[PlannedTest]) -> Iterator[Bid[PlannedTest]]:
        promised = [each for each in job.targets if not why_not_for_tests(self._backends, each.target)]
        site = Site(self._backends.job_host(job), assumed=True)
        host = HostForTests(self._backends, site, [each.target for each in promised])
        for test in tests:
            needed = [Declared(it, str(it), each.where) for each in test.prerequisites for it in each.targets]
            for target in [test.declared, *needed] if test.declared.spelling and _competes(test) else needed:
                need_compiler(host, target, test.id)
        listed = {host.declared(each).identity for each in promised}
        folders = [path.resolve() for path in job.tests]
        covers = functools.cache(lambda file: any(map(Path(file).resolve().is_relative_to, folders)))
        for test in (each for each in tests if covers(each.file)):
            if not _competes(test):
                yield Bid(job.name, test, work=None, listed=True)
            elif not host.lacks(test):
                placed = host.place(test)
                yield Bid(
                    job.name, placed, (test.work, test.prerequisites), placed.resolved.identity in listed
                )


def _competes(test: PlannedTest) -> bool:
    """Whether the test goes to one job only. Any other test goes to each job whose `tests` cover its file."""
    return test.marked and test.status is not Outcome.EXCLUDED


def _lack(test: PlannedTest) -> str:
    return (
        f"a test {test.reason}"
        if test.status is Outcome.SKIPPED
        else f"{test.declared.spelling}: {test.reason}"
    )

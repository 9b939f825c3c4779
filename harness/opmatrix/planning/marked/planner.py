"""Plans hand-written tests: job, this host, dedupe, shard. It needs no operator, and so no worker."""

import functools
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from opmatrix.api.backend import Site
from opmatrix.base.errors import InputError, located, suggestion
from opmatrix.base.outcome import Outcome
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.backends import Backends, planning_problem
from opmatrix.planning.jobs.model import Job, Unfit
from opmatrix.planning.marked import select
from opmatrix.planning.marked.conditions import unmet
from opmatrix.planning.marked.model import Entry, Roster
from opmatrix.planning.marked.require import requirements
from opmatrix.planning.marked.targets import TargetsForTests, why_not_for_tests
from opmatrix.planning.plan import Shard


@dataclass(frozen=True)
class Order:
    """What the command line asks of the tests."""

    given: tuple[Declared, ...] = ()
    demanded: tuple[Declared, ...] = ()
    shard: Shard | None = None
    job: str = ""
    jobs: tuple[Job, ...] = ()


class MarkedPlanner:
    """Looks at the host only once a marked test needs it."""

    def __init__(self, order: Order) -> None:
        self._job = next((each for each in order.jobs if each.name == order.job), None)
        self._stack = ExitStack()
        self._backends = self._stack.enter_context(Backends())

    def close(self) -> None:
        self._stack.close()

    def text(self, declared: Declared) -> str:
        return self._here.argument(declared)

    def meaning(self, declared: Declared) -> Resolved:
        return self._here.declared(declared)

    def only_for_matrices(self, target: Target) -> str:
        return why_not_for_tests(self._backends, target)

    def find(self, wanted: Declared, collected: Collection[Declared]) -> str | None:
        """Its identity, if a collected test has that target or a twin of it."""
        if not collected or self.only_for_matrices(wanted.target):
            return None
        resolved = self.meaning(wanted)
        known = (self.meaning(each) for each in collected if not self.only_for_matrices(each.target))
        found = any((it.identity or it.target) == (resolved.identity or resolved.target) for it in known)
        return resolved.identity if found else None

    def plan(
        self,
        entries: Sequence[Entry],
        order: Order,
        collected: Collection[Declared],
        excused: Collection[str],
    ) -> Roster:
        """`collected` are the tests' targets before any filter. A demand in `excused` need not be one."""
        demanded = {}
        for each in order.demanded:
            if (identity := self.find(each, collected)) is not None:
                demanded[each] = identity
            elif each.spelling not in excused:
                hint = (
                    f"; {suggestion(each.spelling, (it.spelling for it in collected))}" if collected else ""
                )
                raise InputError(f"the run has no case or marked test on {each.spelling!r}{hint}", each.where)
        if order.job and entries:
            # Emulation is no help in pytest's process, so such a job gets only what no other can run.
            jobs = sorted((each for each in order.jobs if each.tests), key=lambda each: each.emulate)
            entries = select.take_share(entries, [self._bidder(each, entries) for each in jobs], order.job)
        entries = [
            select.place(each, self._machine) if each.marked and not each.elsewhere else each
            for each in entries
        ]
        for job in order.jobs:
            if job.name == order.job:
                _hold_to_promise(job, entries)
        entries = select.take_shard(select.dedupe(entries), order.shard)
        required = requirements(entries, order.given, demanded, bool(order.job))
        return Roster(tuple(entries), required, order.job, order.shard)

    @functools.cached_property
    def _here(self) -> TargetsForTests:
        host = self._backends.host()
        return TargetsForTests(self._backends, Site(self._job.narrow(host) if self._job else host))

    @functools.cached_property
    def _machine(self) -> select.Machine:
        return _machine_of(self._here)

    def _bidder(self, job: Job, entries: Sequence[Entry]) -> select.Bidder:
        host = self._backends.job_host(job)
        for entry in entries:
            targets = [target for each in entry.conditions for target in each.targets]
            for backend in map(
                self._backends.of,
                [entry.declared.target, *targets]
                if entry.declared and entry.status is not Outcome.EXCLUDED
                else targets,
            ):
                if problem := planning_problem(backend, host):
                    raise Unfit(
                        f"it takes {backend.title} to tell which job runs {entry.id}, and {problem}",
                        job.where,
                    )
        own = [each for each in job.targets if not self.only_for_matrices(each.target)]
        machine = _machine_of(
            TargetsForTests(self._backends, Site(host, assumed=True), [it.target for it in own])
        )
        folders = [path.resolve() for path in job.tests]
        covers = functools.cache(lambda file: any(map(Path(file).resolve().is_relative_to, folders)))
        return select.Bidder(job.name, machine, covers, {machine.resolve(each).identity for each in own})


def _machine_of(there: TargetsForTests) -> select.Machine:
    def resolve(declared: Declared) -> Resolved:
        with located(declared.where):
            return replace(there.meaning(declared.target), unavailable=there.missing(declared.target))

    host = there.site.host
    return select.Machine(
        host, functools.cache(resolve), functools.cache(lambda it: unmet(it, host, there.missing))
    )


def _hold_to_promise(job: Job, entries: Sequence[Entry]) -> None:
    """The plan of the job's cases has checked the CPU and the GPUs. This is what only the tests need."""
    causes = [
        f"{each.declared.spelling}: {each.reason}"
        if each.declared and each.status is Outcome.UNAVAILABLE
        else f"a test {each.reason}"
        for each in entries
        if each.status in {Outcome.UNAVAILABLE, Outcome.SKIPPED}
    ]
    job.hold_to_promise(causes)

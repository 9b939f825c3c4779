"""Plans hand-written tests: job, this host, dedupe, shard. It needs no operator, and so no worker."""

import functools
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from opmatrix.backends.tvm.targets.devices import Devices, unpromised
from opmatrix.backends.tvm.targets.for_tests import InProcess
from opmatrix.base.errors import InputError, located, suggestion
from opmatrix.machine.detect import open_host, tvm_versions
from opmatrix.machine.target import Resolved, Target
from opmatrix.matrix.model import Declared
from opmatrix.planning.jobs.model import Job, Unfit
from opmatrix.planning.marked import select
from opmatrix.planning.marked.conditions import unmet
from opmatrix.planning.marked.model import Entry, Fate, Roster
from opmatrix.planning.marked.require import requirements
from opmatrix.planning.marked.uses import only_for_matrices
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
        self.meaning = _at_its_line(lambda target: self._here.meaning(target))

    def close(self) -> None:
        self._stack.close()

    def text(self, declared: Declared) -> str:
        return self._here.text(self.meaning(declared))

    def find(self, wanted: Declared, collected: Collection[Declared]) -> str | None:
        """Its identity, if a collected test has that target or a twin of it."""
        if not collected or only_for_matrices(wanted.target):
            return None
        resolved = self.meaning(wanted)
        known = (self.meaning(each) for each in collected if not only_for_matrices(each.target))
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
    def _here(self) -> InProcess:
        host, toolchain = self._stack.enter_context(open_host())
        host = self._job.narrow(host) if self._job else host
        return InProcess(host, toolchain, self._stack.enter_context(closing(Devices())).absent)

    @functools.cached_property
    def _machine(self) -> select.Machine:
        return _machine_of(self._here)

    def _bidder(self, job: Job, entries: Sequence[Entry]) -> select.Bidder:
        toolchain = self._here.toolchain
        host = job.host_with(tvm_versions(toolchain))
        needy = (it for it in entries if it.declared or any(each.targets for each in it.conditions))
        if "llvm" not in host.libraries and (entry := next(needy, None)):
            raise Unfit(f"it takes a TVM with LLVM to tell which job runs {entry.id}", job.where)
        own = [each for each in job.targets if not only_for_matrices(each.target)]
        listed = [each.target for each in own]
        machine = _machine_of(InProcess(host, toolchain, lambda target: unpromised(target, host, listed)))
        folders = [path.resolve() for path in job.tests]
        covers = functools.cache(lambda file: any(map(Path(file).resolve().is_relative_to, folders)))
        return select.Bidder(job.name, machine, covers, {machine.resolve(each).identity for each in own})


def _machine_of(there: InProcess) -> select.Machine:
    return select.Machine(
        there.host,
        _at_its_line(there.resolve),
        functools.cache(lambda each: unmet(each, there.host, there.resolve)),
    )


def _at_its_line(resolve: Callable[[Target], Resolved]) -> Callable[[Declared], Resolved]:
    cached = functools.cache(resolve)

    def resolve_declared(declared: Declared) -> Resolved:
        with located(declared.where):
            return cached(declared.target)

    return resolve_declared


def _hold_to_promise(job: Job, entries: Sequence[Entry]) -> None:
    """The plan of the job's cases has checked the CPU and the GPUs. This is what only the tests need."""
    causes = [
        f"{each.declared.spelling}: {each.reason}"
        if each.declared and each.fate is Fate.UNAVAILABLE
        else f"a test {each.reason}"
        for each in entries
        if each.fate in {Fate.UNAVAILABLE, Fate.SKIP}
    ]
    job.hold_to_promise(causes)

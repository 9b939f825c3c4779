"""Decides claims with as few compiles as it can, several at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import count, islice

from opmatrix.commands.audit.prove.claims import Build, Claim, CompileOrder, Key
from opmatrix.planning.plan import PlannedCase


@dataclass(frozen=True)
class Evidence:
    proven: frozenset[Claim]
    builds: Mapping[Key, Build]
    """The compiles on which a claim rested. They don't depend on the workers' number or speed."""
    compiles: int
    """The number of compiles, including those that an idle worker made before they were needed."""


def search(
    claims: Sequence[Claim],
    cases: Mapping[Key, PlannedCase],
    build: Callable[[CompileOrder], Build],
    workers: int,
    progress: Callable[[int, int], None],
) -> Evidence:
    """Prove or drop each claim. `build` is called in `workers` threads, and at most once for a key.

    `progress` gets the compiles so far and the most that there can be, which falls as claims are dropped.
    """
    pending = _OpenClaims(claims)
    running: dict[Future[Build], Key] = {}
    threads = ThreadPoolExecutor(workers)
    try:
        while pending.open:
            progress(len(pending.builds), len(pending.builds) + pending.most_left())
            for key in islice(pending.upcoming(set(running.values())), workers - len(running)):
                order = CompileOrder(cases[key], key in pending.to_compare, key in pending.to_read)
                running[threads.submit(build, order)] = key
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                pending.record(running.pop(future), future.result())
    finally:
        threads.shutdown(wait=False)  # no claim needs the compiles that are still running
    progress(len(pending.builds), len(pending.builds))
    used = {key: pending.builds[key] for key in cases if key in pending.used}
    return Evidence(frozenset(pending.proven), used, len(pending.builds))


class _OpenClaims:
    """Tracks the claims that are still undecided. Each takes its steps in order."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self.open = dict.fromkeys(claims, 0)
        """Each undecided claim, with the index of the step that it waits for."""
        self.proven: set[Claim] = set()
        self.builds: dict[Key, Build] = {}
        self.used: set[Key] = set()
        self.to_compare = Counter(key for each in claims if not each.feature for key in _keys(each))
        self.to_read = Counter(key for each in claims if each.feature for key in _keys(each))
        self._advance()

    def most_left(self) -> int:
        return len((self.to_compare.keys() | self.to_read.keys()) - self.builds.keys())

    def upcoming(self, started: set[Key]) -> Iterator[Key]:
        """Yield the compiles that the claims wait for, and then those that they will need if they hold."""
        for ahead in count():
            steps = [each.steps[at + ahead] for each, at in self.open.items() if at + ahead < len(each.steps)]
            if not steps:
                return
            for key in (key for step in steps for key in step.keys):
                if key not in self.builds and key not in started:
                    started.add(key)
                    yield key

    def record(self, key: Key, build: Build) -> None:
        self.builds[key] = build
        self._advance()

    def _advance(self) -> None:
        for claim, at in list(self.open.items()):
            for step in claim.steps[at:]:
                if not all(key in self.builds for key in step.keys):
                    break
                self.used.update(step.keys)
                if not claim.holds(step, self.builds):
                    self._close(claim)
                    break
                self.open[claim] += 1
            else:
                self.proven.add(claim)
                self._close(claim)

    def _close(self, claim: Claim) -> None:
        del self.open[claim]
        wanted = self.to_read if claim.feature else self.to_compare
        wanted -= Counter(_keys(claim))


def _keys(claim: Claim) -> list[Key]:
    return [key for step in claim.steps for key in step.keys]

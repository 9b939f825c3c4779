"""Each shard's time, with the attempts that a retry replaced and the shards that sent nothing."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from opmatrix.results.merge import Merged, Part
from opmatrix.results.merged_text import retry_of
from opmatrix.results.page.legend import Tally, tally
from opmatrix.results.records import Run

_MOST_ABSENT = 20


@dataclass(frozen=True)
class Attempt:
    run: Run
    counts: Tally
    retry: str = ""
    replaced: bool = False


@dataclass(frozen=True)
class Shards:
    attempts: list[Attempt]
    absent: dict[str, list[str]]
    """The first few of each job. The problems count them all."""

    @property
    def longest(self) -> float:
        return max((each.run.seconds for each in self.attempts), default=0)


def shards_of(merged: Merged) -> Shards:
    present: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in merged.runs:
        present[run.group, run.shard[1]].add(run.shard[0])
    absent: dict[str, list[str]] = {}
    for (job, total), numbers in present.items():
        names = (f"{each}/{total}" for each in range(1, total + 1) if each not in numbers)
        absent.setdefault(job, []).extend(itertools.islice(names, _MOST_ABSENT))
    return Shards([each for part in merged.parts for each in _attempts(part)], absent)


def _attempts(part: Part) -> Iterator[Attempt]:
    yield Attempt(part.run, tally(part.rows), retry_of(part))
    for run in part.replaced:
        yield Attempt(run, tally(Part(run, ()).rows), replaced=True)

"""Fast mode: a cheap subset that keeps every pair of trait values that full mode has."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from hashlib import sha256

from opmatrix.matrix.model import Case, Workload

# Compiling and checking any case costs about as much as this many multiplications.
_FIXED_COST = 200_000_000
_ELEMENT_COST = 200


def cost(workload: Workload) -> int:
    return _FIXED_COST + workload.products + _ELEMENT_COST * workload.elements


def select_fast(cases: Sequence[Case], supported: Callable[[Case], bool]) -> list[Case]:
    """Returns the cases of fast mode. It has every explored case, and chooses the others without them.

    A target, a kernel or a host may leave out a whole group of cases, so each such group is covered on its
    own. Whichever groups remain then still hold all their pairs, and the choice never depends on the host.
    """
    groups: dict[Hashable, list[Case]] = defaultdict(list)
    for case in (each for each in cases if not each.explored):
        key = case.matrix, case.workload.op, case.declared.spelling, case.conditions, supported(case)
        groups[key].append(case)
    pairs = _Pairs()
    covers: dict[Hashable, frozenset[str]] = {}  # most targets have the same workloads
    chosen = set()
    for group in groups.values():
        ids = frozenset([case.workload.id for case in group])
        pinned = frozenset([case.workload.id for case in group if case.pinned])
        if (kept := covers.get((ids, pinned))) is None:
            kept = covers[ids, pinned] = cover([case.workload for case in group], pinned, pairs)
        chosen |= {id(case) for case in group if case.workload.id in kept}
    return [case for case in cases if id(case) in chosen or case.explored]


class _Pairs:
    """Encodes the pairs of a workload's trait values as an integer, with one bit for each pair."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, str], int] = defaultdict(itertools.count().__next__)
        self._bits: dict[tuple[int, int], int] = defaultdict((1 << n for n in itertools.count()).__next__)
        self.of = functools.cache(self._of)

    def _of(self, traits: tuple[tuple[str, str], ...]) -> int:
        values = sorted(map(self._values.__getitem__, traits))
        return sum(map(self._bits.__getitem__, itertools.combinations_with_replacement(values, 2)))


def cover(
    workloads: Sequence[Workload], pinned: frozenset[str] = frozenset(), pairs_in: _Pairs | None = None
) -> frozenset[str]:
    """Returns the ids of the pinned workloads and of enough others to hold every pair.

    It goes through the workloads from the costliest down, and drops each one whose pairs the others still
    hold. That order doesn't depend on what has been chosen. So a new workload that isn't kept changes
    nothing, and one that is kept displaces little but those that it makes redundant.
    """
    pairs_in = pairs_in or _Pairs()
    cheapest: dict[int, Workload] = {}
    # A hash breaks ties. If names did, every tie would go to the same dtype.
    for workload in sorted(workloads, key=lambda each: (cost(each), sha256(each.id.encode()).digest())):
        cheapest.setdefault(pairs_in.of(workload.traits), workload)
    firsts, seen = [], 0
    for pairs, workload in cheapest.items():
        if new := pairs & ~seen:  # the pairs that no cheaper workload has
            firsts.append((workload, pairs, new))
            seen |= new
    chosen = set(pinned)
    held = functools.reduce(operator.or_, [pairs_in.of(it.traits) for it in workloads if it.id in pinned], 0)
    for workload, pairs, new in reversed(firsts):
        if new & ~held:
            chosen.add(workload.id)
            held |= pairs
    return frozenset(chosen)

"""Finds targets that resolve differently and give the same code."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from opmatrix.commands.audit.prove.claims import Claim, Key, Step, key_of
from opmatrix.commands.audit.prove.entries import (
    ListedTarget,
    counted,
    lines_of,
    machines_of,
    pair_of,
    spelling_of,
)
from opmatrix.commands.audit.prove.remedies import for_twin
from opmatrix.planning.plan import PlannedCase
from opmatrix.results.findings.finding import AuditFinding, Kind


class _CaseSlot(NamedTuple):
    """A workload on one kind of machine. Only cases in the same slot can stand in for each other."""

    workload: str
    machine: tuple[str, ...]


_Slots = Mapping[_CaseSlot, Sequence[PlannedCase]]


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two targets on one operator and dtype, and the workloads that both have."""

    later: ListedTarget
    earlier: ListedTarget
    claim: Claim
    ours: tuple[PlannedCase, ...]
    theirs: tuple[PlannedCase, ...]
    redundant: tuple[PlannedCase, ...]
    """The cases in `ours` that aren't already reported as duplicates of another target."""


def pairings(entries: Sequence[ListedTarget]) -> Iterator[Pairing]:
    slots = {entry: _slots(entry) for entry in entries}
    first_anywhere: dict[Key, ListedTarget] = {}
    first_in_matrix: dict[tuple[str, Key], ListedTarget] = {}
    for index, later in enumerate(entries):
        keys = {key_of(each) for each in later.cases}
        new_anywhere = {key for key in keys if first_anywhere.setdefault(key, later) is later}
        new_here = {key for key in keys if first_in_matrix.setdefault((later.matrix, key), later) is later}
        for earlier in entries[:index]:
            # A matrix's own twins don't depend on which other matrices are audited with it.
            new = new_here if earlier.matrix == later.matrix else new_anywhere
            for pair, ours in slots[later].items():
                if pairing := _pair(later, earlier, ours, slots[earlier].get(pair, {}), new):
                    yield pairing


def same_code(proven: Sequence[Pairing]) -> list[AuditFinding]:
    """Turn proven pairings into findings, reporting each case against only one twin.

    A twin in the case's own matrix is preferred, then the one that shares the most cases, then the first.
    """
    taken: set[tuple[ListedTarget, Key]] = set()
    chosen: dict[Pairing, list[PlannedCase]] = {}
    for pairing in sorted(
        proven, key=lambda each: (each.earlier.matrix != each.later.matrix, -len(each.ours))
    ):
        chosen[pairing] = [each for each in pairing.redundant if (pairing.later, key_of(each)) not in taken]
        taken.update((pairing.later, key_of(each)) for each in chosen[pairing])
    twins: dict[tuple[ListedTarget, ListedTarget], list[Pairing]] = {}
    for pairing in filter(chosen.get, proven):
        twins.setdefault((pairing.later, pairing.earlier), []).append(pairing)
    return [_finding(group, [case for each in group for case in chosen[each]]) for group in twins.values()]


def _slots(entry: ListedTarget) -> dict[tuple[str, str], _Slots]:
    slots: dict[tuple[str, str], dict[_CaseSlot, list[PlannedCase]]] = {}
    for each in entry.cases:
        slot = _CaseSlot(each.case.workload.id, each.resolved.processor)
        slots.setdefault(pair_of(each), {}).setdefault(slot, []).append(each)
    return dict(slots)


def _pair(
    later: ListedTarget, earlier: ListedTarget, ours: _Slots, theirs: _Slots, new: Set[Key]
) -> Pairing | None:
    shared = sorted(ours.keys() & theirs.keys(), key=lambda slot: (_cost(ours[slot][0]), slot))
    our_cases = tuple(each for slot in shared for each in ours[slot])
    if not (redundant := tuple(each for each in our_cases if key_of(each) in new)):
        return None
    steps = (Step(tuple(map(key_of, ours[slot])), tuple(map(key_of, theirs[slot]))) for slot in shared)
    claim = Claim(tuple(step for step in steps if set(step.ours) != set(step.theirs)))
    their_cases = tuple(each for slot in shared for each in theirs[slot])
    return Pairing(later, earlier, claim, our_cases, their_cases, redundant)


def _cost(planned: PlannedCase) -> tuple[int, int]:
    return planned.case.workload.products, planned.case.workload.elements


def _finding(group: Sequence[Pairing], wasted: Sequence[PlannedCase]) -> AuditFinding:
    later, earlier = group[0].later, group[0].earlier
    ours = [case for each in group for case in each.ours]
    theirs = [case for each in group for case in each.theirs]
    elsewhere = "" if earlier.matrix == later.matrix else f" in the matrix {earlier.matrix}"
    twin, scope = spelling_of(theirs), counted(wasted)
    total = sum(scope.values())
    where, *other_lines = lines_of(wasted)
    code = "machine code" if wasted[0].resolved.processor[0] == wasted[0].resolved.arch else "device code"
    return AuditFinding(
        Kind.SAME_CODE,
        where,
        subject=f"{later.matrix}: {later.target} = {earlier.target}{elsewhere}",
        message=(
            f"{spelling_of(wasted)} compiles to the same {code} as {twin}{elsewhere}: "
            f"{total} {'case' if total == 1 else 'cases'} compared, for {machines_of(wasted)}"
        ),
        remedy=for_twin(later, ours, theirs, twin + elsewhere),
        topic=twin,
        targets=(spelling_of(wasted),),
        related=(lines_of(theirs)[0], *other_lines),
        cases=total,
        scope=scope,
        wasted=tuple(wasted),
    )

"""Cuts cases into shards. The cut ignores the host, since the runners of one job may have different CPUs."""

import heapq
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256

from opmatrix.base.outcome import Outcome
from opmatrix.machine.target import Cost
from opmatrix.matrix.model import Case
from opmatrix.planning.cost import milliseconds
from opmatrix.planning.fingerprint import digest
from opmatrix.planning.plan import Absence, Elsewhere, Omitted, Plan, Planned, PlannedCase, Requirement, Shard

_OWING_NOTHING = {Outcome.UNSUPPORTED, Outcome.SKIPPED, Outcome.EXCLUDED}


def take_shard(
    plan: Plan,
    cases: Sequence[Case],
    shard: Shard | None,
    durations: Mapping[str, int],
    cost_of: Callable[[Case], Cost],
    explain: bool = False,
) -> Plan:
    """Narrows the plan to one shard, and sets its fingerprint. `cases` include those that a host excludes.

    With `explain`, the plan also says which shard has each of the other cases.
    """
    if shard:
        shards = cut(cases, weigh(cases, durations, cost_of), shard.total)
    else:
        shards = {case.workload.id: 1 for case in cases}
    facts = [plan.mode, plan.job, shard.total if shard else 1]
    plan = replace(
        plan, fingerprint=digest([facts, *([case.id, shards[case.workload.id]] for case in cases)])
    )
    if shard is None:
        return plan
    own = tuple(each for each in plan.cases if shards[each.case.workload.id] == shard.number)
    others = [each for each in plan.cases if shards[each.case.workload.id] != shard.number]
    omitted = (
        Omitted.of(
            each.case, Absence.OTHER_SHARD, f"shard {shards[each.work]}/{shard.total} has it", each.status
        )
        for each in others
    )
    return replace(
        plan,
        cases=own,
        omitted=(*omitted, *plan.omitted) if explain else plan.omitted,
        shard=shard,
        requirements=shared_with(others, plan.requirements),
        elsewhere={**plan.elsewhere, **{each.id: Elsewhere.SHARD for each in others}},
        idle=_executes(others) and not _executes(own),
    )


def shared_with(others: Sequence[Planned], requirements: Sequence[Requirement]) -> tuple[Requirement, ...]:
    """Marks the requirements that the cases or tests of `others`, in other shards, can meet."""
    # If work that checks nothing counted here, every shard could leave a requirement to the others.
    taken = {each.id for each in others if each.status not in _OWING_NOTHING and not each.may_check_nothing}
    return tuple(replace(each, shared=not taken.isdisjoint(each.ids)) for each in requirements)


def _executes(cases: Sequence[PlannedCase]) -> bool:
    return any(each.status.executes and not each.may_check_nothing for each in cases)


def weigh(
    cases: Sequence[Case], durations: Mapping[str, int], cost_of: Callable[[Case], Cost]
) -> dict[str, int]:
    """Returns each case's milliseconds by id, for cutting shards."""
    return calibrated({case.id: milliseconds(case.workload, cost_of(case)) for case in cases}, durations)


def calibrated(estimates: Mapping[str, int], durations: Mapping[str, int]) -> dict[str, int]:
    """Replaces estimates by durations. The other estimates are scaled by how far off those ones were."""
    known = [name for name in estimates if durations.get(name)]
    real, guessed = (sum(times[name] for name in known) or 1 for times in (durations, estimates))
    return {name: durations.get(name, estimate * real // guessed) for name, estimate in estimates.items()}


def cut(cases: Sequence[Case], costs: Mapping[str, int], count: int) -> dict[str, int]:
    """Returns each workload's shard, from 1. Its targets stay together, so that duplicates are still found.

    The slowest workloads are assigned first, each to the shard that has the least work so far.
    """
    totals: Counter[str] = Counter()
    for case in cases:
        totals[case.workload.id] += max(1, costs[case.id])
    loads = [(0, index + 1) for index in range(min(count, len(totals)))]
    shards = {}
    for workload in sorted(totals, key=lambda each: (-totals[each], each)):
        load, shards[workload] = loads[0]
        heapq.heapreplace(loads, (load + totals[workload], shards[workload]))
    return shards


def shard_by_name(name: str, count: int) -> int:
    """Picks a hand-written test's shard by a hash, which doesn't depend on what else was collected."""
    return int.from_bytes(sha256(name.encode(errors="surrogatepass")).digest()) % count + 1

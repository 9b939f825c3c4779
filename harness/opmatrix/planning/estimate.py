"""Estimates how long a plan's cases take, from their measured durations or else from the cost model."""

from collections.abc import Mapping
from typing import NamedTuple

from opmatrix.planning.plan import Plan
from opmatrix.planning.shard import weigh


class Estimate(NamedTuple):
    seconds: float
    """The time of all the cases on one core, without the start of pytest and of its workers."""
    measured: int
    """How many cases have a duration."""
    modelled: int
    """How many cases have only the cost model's estimate."""


def estimate(plan: Plan, durations: Mapping[str, int]) -> Estimate:
    active = {each.id: each for each in plan.cases if each.status.active}
    times = weigh([each.case for each in active.values()], durations, lambda it: active[it.id].resolved.cost)
    measured = len(active.keys() & durations.keys())
    return Estimate(sum(times.values()) / 1000, measured, len(active) - measured)

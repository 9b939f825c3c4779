"""Estimates how long a plan's cases take, from their measured durations or else from the cost model."""

from collections.abc import Mapping
from typing import NamedTuple

from opmatrix.base.checks import Check
from opmatrix.planning.cost import milliseconds
from opmatrix.planning.plan import Plan, PlannedCase
from opmatrix.planning.shard import calibrated

# A fixed time, and the elements that take a millisecond. They are a least-squares fit to the matrix `bf16` in
# fast mode, on PyTorch and an AMD EPYC (Zen 3).
_SPECIAL_MILLISECONDS, _SPECIAL_ELEMENTS = 35, 5_000


class Estimate(NamedTuple):
    seconds: float
    """The time of all the cases on one core, without the start of pytest and of its workers."""
    measured: int
    """How many cases have a duration."""
    modelled: int
    """How many cases have only the cost model's estimate."""


def estimate(plan: Plan, durations: Mapping[str, int]) -> Estimate:
    modelled = {each.id: _milliseconds(each) for each in plan.cases if each.status.active}
    measured = len(modelled.keys() & durations.keys())
    return Estimate(sum(calibrated(modelled, durations).values()) / 1000, measured, len(modelled) - measured)


def _milliseconds(planned: PlannedCase) -> int:
    """Adds the time of the check `special` to the model by which shards are cut."""
    workload = planned.case.workload
    special = Check.SPECIAL in planned.checks and planned.status.executes and not workload.derived_in
    extra = _SPECIAL_MILLISECONDS + workload.elements // _SPECIAL_ELEMENTS if special else 0
    return milliseconds(workload, planned.resolved.cost) + extra

"""Estimates how long a case takes on one core, to balance shards and to weigh an audit's findings."""

from opmatrix.machine.target import Cost
from opmatrix.matrix.model import Workload

_ELEMENTS = 20_000
"""How many elements the oracle makes, copies and compares in a millisecond."""


def milliseconds(workload: Workload, cost: Cost) -> int:
    """Estimates a case's time in whole numbers, so that every machine gets the same estimate."""
    return int(cost.build + workload.products // cost.products + workload.elements // _ELEMENTS)

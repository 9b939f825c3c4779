"""Estimates the memory that a case needs, and makes a case that doesn't fit its host unavailable."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.registry import REGISTRY
from opmatrix.base.outcome import Outcome
from opmatrix.machine.host import Host
from opmatrix.matrix.model import Workload
from opmatrix.planning.cost import BYTES_PER_ELEMENT, is_large, lacks_memory
from opmatrix.planning.plan import PlannedCase

_PROCESSES = 2**29
"""What pytest, the oracle and a worker with its library take before they have a case."""
_SCRATCH_ITEMSIZE = 4


def within_memory(cases: Iterable[PlannedCase], host: Host, workers: int) -> list[PlannedCase]:
    """Gives each case that would execute its estimate. `workers` share the host's memory equally."""
    in_tiles = functools.cache(_in_tiles)

    def fitted(planned: PlannedCase) -> PlannedCase:
        workload = planned.case.workload
        needed = workload.elements * BYTES_PER_ELEMENT
        if not planned.status.executes or not lacks_memory(needed, host, workers):
            return planned  # finding the tiles takes a while, and they would only lower the estimate
        needed = (is_large(workload) and in_tiles(workload)) or needed
        if cause := lacks_memory(needed, host, workers):
            return PlannedCase(planned.case, planned.resolved, Outcome.UNAVAILABLE, cause)
        return replace(planned, memory=needed)

    return [fitted(each) for each in cases]


def _in_tiles(workload: Workload) -> int | None:
    """Estimates the memory of a case that is checked in tiles, or returns `None` if it can't be.

    The kernel is allowed a copy of the largest tensor, such as its result or reordered weights, or else
    its scratch space and its sums in float32.
    """
    from opmatrix.oracle.folding.choice import choose_fold  # here, since it imports NumPy
    from opmatrix.oracle.folding.dimensions import size_of, tensors_of

    params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
    if not (fold := choose_fold(params)):
        return None
    scratch = params.scratch() + params.output().size * isinstance(params.arithmetic(), SumOfProducts)
    kernel = max(scratch * _SCRATCH_ITEMSIZE, *(each.nbytes for each in tensors_of(params)))
    return _PROCESSES + size_of(fold.small) * BYTES_PER_ELEMENT + workload.nbytes + kernel

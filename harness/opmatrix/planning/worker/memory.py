"""Estimates the memory that a case needs, and makes a case that doesn't fit its host unavailable."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from opmatrix.api.arithmetic import SumOfProducts
from opmatrix.api.dtypes import DTYPES, FLOAT32
from opmatrix.api.params import Params
from opmatrix.api.registry import REGISTRY
from opmatrix.base.outcome import Outcome
from opmatrix.machine.host import Host
from opmatrix.matrix.model import Workload
from opmatrix.planning.cost import BYTES_PER_ELEMENT, is_large, lacks_memory
from opmatrix.planning.plan import PlannedCase

_PROCESSES = 3 * 2**28
"""What pytest, the oracle and a worker with its library take before they have a case."""


def within_memory(cases: Iterable[PlannedCase], host: Host, workers: int) -> list[PlannedCase]:
    """Makes each case unavailable that would execute and doesn't fit. `workers` share the memory equally."""

    def fitted(planned: PlannedCase) -> PlannedCase:
        workload = planned.case.workload
        if not planned.status.executes or not lacks_memory(workload, planned.memory, host, workers):
            return planned  # finding the tiles takes a while, and they would only lower the estimate
        if is_large(workload):
            planned = replace(planned, tiled_memory=tiled_memory(workload, planned.resolved.cost.widens))
        if cause := lacks_memory(workload, planned.memory, host, workers):
            if is_large(workload) and not planned.tiled_memory:
                cause += "; it can't be checked in blocks"
            return PlannedCase(planned.case, planned.resolved, Outcome.UNAVAILABLE, cause)
        return planned

    return [fitted(each) for each in cases]


def tiled_memory(workload: Workload, widens: bool) -> int:
    """Estimates the bytes of a large case that is checked in tiles, or returns 0 if it can't be.

    The kernel is allowed a copy of the largest tensor, such as its result or reordered weights, or else
    its scratch space and its sums in float32. One that `widens` also has each 16-bit tensor in float32.
    """
    params, folded_elements = _folded(workload)
    if not folded_elements:
        return 0
    tensors = [*params.inputs().values(), params.output()]
    scratch = params.scratch() + params.output().size * isinstance(params.arithmetic(), SumOfProducts)
    kernel = max(scratch * FLOAT32.itemsize, *(each.nbytes for each in tensors))
    widened = sum(2 * each.nbytes for each in tensors if widens and DTYPES[each.dtype].itemsize == 2)
    return _PROCESSES + folded_elements * BYTES_PER_ELEMENT + workload.nbytes + kernel + widened


@functools.cache
def _folded(workload: Workload) -> tuple[Params, int]:
    """Returns a workload's parameters, and how many elements its fold has, if it has one."""
    from opmatrix.oracle.folding.choice import choose_fold  # here, since it imports NumPy
    from opmatrix.oracle.folding.dimensions import size_of

    params = REGISTRY.operators[workload.op].params.model_validate_json(workload.params)
    return params, size_of(fold.small) if (fold := choose_fold(params)) else 0

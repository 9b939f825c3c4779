"""The GPU schedule for reductions and the outputs that are made from them, as in pooling and softmax.

A row is the set of elements that go into one result of the reductions. Each row gets a thread or a block,
which also writes the outputs that depend on it, so no result passes through global memory.
"""

import math
from typing import Any

from .stages import axes, bind_flat, extent, indexes, inline_injective, power_of_two, reduces, stages

_LONG_ROW = 32
_MANY_ROWS = 1024


def schedule(plan: Any, threads: int) -> None:
    inline_injective(plan)
    if reduces(plan, last := stages(plan)[-1]):
        plan.cache_write(last, 0, "local")
    *reductions, output = stages(plan)
    kept, along = _output_loops(plan, output, reductions)
    length = math.prod(map(extent, axes(plan, reductions[0], reduced=True)))
    if length >= _LONG_ROW and _threads_share_rows(plan, reductions[0]):
        _block_per_row(plan, reductions, kept, along, min(threads, power_of_two(length)))
        return
    for stage in reversed(reductions):
        _keep_in(plan, stage, "local")
        plan.compute_at(stage, kept[-1], preserve_unit_loops=True)
    bind_flat(plan, kept, threads)


def _threads_share_rows(plan: Any, reduction: Any) -> bool:
    """Whether to give each row a block: if rows are contiguous, or too few to keep a GPU's threads busy."""
    innermost = plan.get(reduction).reads[0].region[-1].min
    contiguous = any(innermost.same_as(axis.var) for axis in axes(plan, reduction, reduced=True))
    return contiguous or math.prod(map(extent, axes(plan, reduction, reduced=False))) < _MANY_ROWS


def _block_per_row(plan: Any, reductions: list[Any], kept: list[Any], along: list[Any], threads: int) -> None:
    def spread(loops: list[Any]) -> None:
        plan.bind(plan.split(plan.fuse(*loops), [None, threads])[1], "threadIdx.x")

    plan.bind(row := plan.fuse(*kept), "blockIdx.x")
    spread(along)
    for stage in reversed(reductions):
        _keep_in(plan, stage, "shared")
        plan.compute_at(stage, row, preserve_unit_loops=True)
        spread(plan.get_loops(stage)[-len(axes(plan, stage, reduced=True)) :])


def _output_loops(plan: Any, output: Any, reductions: list[Any]) -> tuple[list[Any], list[Any]]:
    """Move the loops that choose a row outside those that run along it, and return both non-empty lists."""
    results = [write.source for stage in reductions for write in plan.get(stage).writes]
    reads = [read for read in plan.get(output).reads if any(map(read.source.same_as, results))]
    own = list(zip(plan.get_loops(output), plan.get(output).iter_vars, strict=False))  # a scalar has no loop
    kept = [loop for loop, axis in own if any(indexes(axis, read) for read in reads)]
    along = [loop for loop, axis in own if not any(indexes(axis, read) for read in reads)]
    kept.append(plan.add_unit_loop(output))
    along.append(plan.add_unit_loop(output))
    plan.reorder(*kept, *along)
    return kept, along


def _keep_in(plan: Any, stage: Any, scope: str) -> None:
    for index in range(len(plan.get(stage).writes)):
        plan.set_scope(stage, index, scope)

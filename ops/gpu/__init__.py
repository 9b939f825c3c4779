"""Schedules a PrimFunc as one GPU kernel for CUDA or OpenCL. Its stages decide which schedule it gets.

The grid has only an x axis, since y and z end at 65,535. TVM is imported inside the functions: planning
imports every file here, and must stay quick.
"""

from typing import Any

from . import rows, tiles
from .stages import bind_flat, inline_injective, reduces, stages

KINDS = ("cuda", "opencl")

_THREADS = 256


def schedule(function: Any, target: Any, flat: bool = False) -> Any:
    """With `flat`, a product's threads have one axis in place of two, which PoCL compiles faster.

    Other products keep both axes, so that the bundled matrices also test `threadIdx.y`.
    """
    from tvm import s_tir

    plan = s_tir.Schedule(function)
    # A power of two, so that a reduction across threads halves evenly and fills whole warps.
    threads = 1 << min(_THREADS, int(target.attrs["max_num_threads"])).bit_length() - 1
    reductions = [stage for stage in stages(plan) if reduces(plan, stage)]
    if not reductions:
        inline_injective(plan)
        output = stages(plan)[-1]
        bind_flat(plan, plan.get_loops(output) or [plan.add_unit_loop(output)], threads)
    elif len(reductions) == 1 and tiles.suits(plan, reductions[0]):
        return tiles.schedule(plan, reductions[0], threads, flat)
    else:
        rows.schedule(plan, threads)
    return plan.mod

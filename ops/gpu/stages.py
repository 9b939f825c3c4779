"""Helpers with which the GPU schedules inspect and transform a function's stages."""

from typing import Any


def stages(plan: Any) -> list[Any]:
    """Return the stages in the order in which they run. The last one writes the output."""
    return list(plan.get_child_blocks(plan.get_sblock("root")))


def axes(plan: Any, stage: Any, *, reduced: bool) -> list[Any]:
    from tvm import tirx

    return [each for each in plan.get(stage).iter_vars if (each.iter_type != tirx.IterVar.DataPar) == reduced]


def reduces(plan: Any, stage: Any) -> bool:
    return bool(axes(plan, stage, reduced=True))


def extent(axis: Any) -> int:
    return int(axis.dom.extent)


def indexes(axis: Any, access: Any) -> bool:
    """Whether a read or a write of a stage depends on one of its axes."""
    from tvm.tirx.analysis import undefined_vars

    return any(axis.var.same_as(each) for index in access.region for each in undefined_vars(index.min))


def inline_injective(plan: Any) -> None:
    """Inline every stage except the reductions and the output."""
    for stage in stages(plan)[:-1]:
        if not reduces(plan, stage):
            plan.compute_inline(stage)


def bind_flat(plan: Any, loops: list[Any], threads: int) -> None:
    """Bind each iteration of the loops to a thread of its own."""
    steps = plan.fuse(*loops)
    block, thread = plan.split(steps, [None, min(threads, power_of_two(int(plan.get(steps).extent)))])
    plan.bind(block, "blockIdx.x")
    plan.bind(thread, "threadIdx.x")


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()

"""The GPU schedule for matrix products, with operands in shared memory and each thread's tile in registers.

The operands are padded with zeros to whole tiles, so the inner loop has no tail to test for. Stages before
the product run while the operands are copied, and stages after it while the result is written.
"""

from typing import Any, NamedTuple

from .stages import axes, extent, indexes, power_of_two, stages

_REGISTERS = 4
"""The side of a thread's tile, and the least side of a product that is worth tiling."""
_DEPTH = 8


class _Side(NamedTuple):
    threads: int
    registers: int


def suits(plan: Any, stage: Any) -> bool:
    """Whether the stage is a product with one reduced axis, whose last two axes each index one operand."""
    kept, reduced = axes(plan, stage, reduced=False), axes(plan, stage, reduced=True)
    reads = plan.get(stage).reads
    return (
        len(reads) == 2
        and len(reduced) == 1
        and [[indexes(axis, read) for read in reads] for axis in kept[-2:]] == [[True, False], [False, True]]
        and min(map(extent, kept[-2:])) >= _REGISTERS
    )


def schedule(plan: Any, product: Any, threads: int, flat: bool) -> Any:
    plan, product = _aligned(plan, product)
    *batch, height, width, terms = map(extent, plan.get(product).iter_vars)
    across = _side(width, min(16, threads))
    down = _side(height, min(16, threads // across.threads))
    depth = min(_DEPTH, terms)
    whole = [down.threads * down.registers, across.threads * across.registers, depth]
    plan.pad_einsum(product, [1] * len(batch) + whole)

    *outer, row, column, term = plan.get_loops(product)
    block_row, y, row = plan.split(row, [None, *down])
    block_column, x, column = plan.split(column, [None, *across])
    step, term = plan.split(term, [None, depth])
    plan.reorder(block_row, block_column, y, x, step, term, row, column)
    plan.bind(plan.fuse(*outer, block_row, block_column), "blockIdx.x")
    block = {"threadIdx.x": plan.fuse(y, x)} if flat else {"threadIdx.y": y, "threadIdx.x": x}
    shape = [int(plan.get(loop).extent) for loop in block.values()]
    for axis, loop in block.items():
        plan.bind(loop, axis)
    plan.unroll(row)
    plan.unroll(column)

    registers = plan.cache_write(product, 0, "local")
    plan.reverse_compute_at(registers, block["threadIdx.x"], preserve_unit_loops=True)
    for operand in (0, 1):
        staged = plan.cache_read(product, operand, "shared")
        plan.compute_at(staged, step, preserve_unit_loops=True)
        elements = plan.fuse(*plan.get_loops(staged)[-2:])
        for axis, loop in zip(block, plan.split(elements, [None, *shape])[1:], strict=True):
            plan.bind(loop, axis)
        # An odd stride spreads a column over the banks.
        plan.storage_align(staged, 0, axis=-2, factor=2, offset=1)
    _inline_around(plan, registers)
    plan.decompose_reduction(product, step)
    return plan.mod


def _aligned(plan: Any, product: Any) -> tuple[Any, Any]:
    """Rewrite the stage that reads the product so that it loops over the product's own axes.

    When that stage is inlined, its bounds replace those that drop the padding. If they applied to `group *
    channels + channel`, one group's padding would be written over the next group.
    """
    from tvm import s_tir, tirx

    name, result = plan.get(product).name_hint, plan.get(product).writes[0].source
    for stage in plan.get_consumers(product):
        block = plan.get(stage)
        indices = [index.min for read in block.reads if read.source.same_as(result) for index in read.region]
        if not all(isinstance(index, tirx.Var | tirx.IntImm) for index in indices):
            own = [each.var for each in block.iter_vars]
            plan.transform_block_layout(stage, tirx.IndexMap(own, indices, None))
            # Inlining needs the new indices as plain variables.
            plan = s_tir.Schedule(s_tir.transform.StmtSimplify()(plan.mod))
    return plan, plan.get_sblock(name)


def _side(length: int, most_threads: int) -> _Side:
    """Divide one side of the tile among threads. A short side gets fewer registers, then fewer threads."""
    registers = _REGISTERS if length > 2 * most_threads else 2
    return _Side(min(most_threads, power_of_two(-(-length // registers))), registers)


def _inline_around(plan: Any, registers: Any) -> None:
    """Inline each stage outside the kernel's loops into an operand's copy or the write of `registers`."""
    for stage in stages(plan):
        if not (_in_kernel(plan, stage) or _follows(plan, stage, registers)):
            plan.compute_inline(stage)
    while followers := plan.get_consumers(registers):
        plan.reverse_compute_inline(followers[0])


def _follows(plan: Any, stage: Any, registers: Any) -> bool:
    return any(
        plan.get(each).same_as(plan.get(registers)) or _follows(plan, each, registers)
        for each in plan.get_producers(stage)
    )


def _in_kernel(plan: Any, stage: Any) -> bool:
    return any(plan.get(loop).thread_binding is not None for loop in plan.get_loops(stage))

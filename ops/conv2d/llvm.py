"""conv2d for CPUs: operands packed as float32 or int32, and a register tile of columns by output channels.

Both packings are padded with zeros to whole tiles, so the inner loop has no tail to test for; the
last stage drops the excess. Narrow operands are widened once, while they are packed.

Most of a case's time goes to LLVM, and grows with the size of the code. So the loops give it little to
unroll: the channels are the innermost sum, and each stage that only copies is one flat loop.
"""

from dataclasses import dataclass
from typing import Any

import opmatrix

from ..compute import accumulator_type, centred, cpu_features, is_large, prim_func, vector_lanes
from ..tensors import zero_points_of
from . import topi
from .definition import Conv2d

# TVM is imported inside the functions: planning imports this file, and must stay quick.


@dataclass(frozen=True)
class Tile:
    channels: int
    columns: int


@opmatrix.tvm_kernel("conv2d", kinds="llvm")
def conv2d(params: Conv2d, target: Any) -> Any:
    tile = choose_tile(params, cpu_features(target))
    if is_large(params) and 2 * _channels(params) <= tile.channels:
        return topi.conv2d(params, target)  # padded to whole tiles, the sums would take most of the memory
    return schedule(params, tile)


def _channels(params: Conv2d) -> int:
    """Return the number of output channels across which the vector lanes run."""
    return params.out_channels // (1 if params.depthwise else params.groups)


def choose_tile(params: Conv2d, features: set[str]) -> Tile:
    """Choose up to two vectors of channels, by as many columns as leave registers free for the operands."""
    lanes = vector_lanes(features)
    # NEON multiplies by a lane, so each column's pixel takes a register too, and more than 8 columns spill.
    most_columns = 8 if "fp-armv8" in features else 14 if "avx512f" in features else 6
    channels = _channels(params)
    width = params.out_size[1]
    tiles = _ceil(width, most_columns)
    return Tile(channels=lanes if channels <= lanes else 2 * lanes, columns=_ceil(width, tiles))


def schedule(params: Conv2d, tile: Tile) -> Any:
    from tvm import s_tir

    plan = s_tir.Schedule(_compute(params, tile))
    sums = plan.get_sblock("sums")
    image, group, block, row, column, lane, *taps, channel = plan.get_loops(sums)
    outer, column = plan.split(column, [None, tile.columns], disable_predication=True)
    plan.reorder(outer, *taps, channel, column, lane)
    tap = plan.fuse(*taps)
    registers = plan.cache_write(sums, 0, "global")
    plan.reverse_compute_at(registers, outer, preserve_unit_loops=True)
    plan.vectorize(plan.get_loops(registers)[-1])
    plan.unroll(column)
    plan.vectorize(lane)
    plan.parallel(plan.fuse(image, group, block, row, outer))
    plan.decompose_reduction(sums, tap)
    # TVM can't always fuse loops of 2**31 steps, and compile time matters little in a large case.
    for stage in () if is_large(params) else ("packed_data", "output"):
        plan.fuse(*plan.get_loops(plan.get_sblock(stage)))
    group, block, *taps, channel, lane = plan.get_loops(plan.get_sblock("packed_weight"))
    plan.reorder(channel, *taps)
    plan.fuse(group, block, channel, *taps)
    plan.vectorize(lane)
    return plan.mod


def _compute(params: Conv2d, tile: Tile) -> Any:
    from tvm import te

    shapes = params.inputs()
    inputs = {name: te.placeholder(each.shape, each.dtype, name=name) for name, each in shapes.items()}
    wide = accumulator_type(params.dtype)
    zero = te.const(0, wide)

    def load(name: str, valid: list[Any], **index: Any) -> Any:
        value = inputs[name][tuple(index[axis] for axis in shapes[name].axes)].astype(wide)
        value = centred(value, zero_points_of(params)[name])
        return te.if_then_else(te.all(*valid), value, zero) if valid else value

    # A depthwise group has too few channels to fill a vector, so there the lanes run across groups.
    depthwise = params.depthwise
    groups = 1 if depthwise else params.groups
    inner, per_group = params.in_channels // params.groups, params.out_channels // groups
    blocks = _ceil(per_group, tile.channels)
    rows, columns = params.out_size[0], _ceil(params.out_size[1], tile.columns) * tile.columns
    window = [
        (count - 1) * stride + extent
        for count, stride, extent in zip((rows, columns), params.stride, params.kernel_extent, strict=True)
    ]

    def pixel(n: Any, y: Any, x: Any, channel: Any) -> Any:
        y, x = y - params.padding[0], x - params.padding[1]
        inside = [channel < params.in_channels, y >= 0, y < params.size[0], x >= 0, x < params.size[1]]
        return load("data", inside, N=n, C=channel, H=y, W=x)

    def tap(group: Any, block: Any, y: Any, x: Any, c: Any, lane: Any) -> Any:
        channel = te.min(block * tile.channels + lane, per_group - 1)
        return load("weight", [], O=group * per_group + channel, I=c, H=y, W=x)

    if depthwise:
        multiplier = params.out_channels // params.groups
        data = te.compute(
            (params.batch, blocks, *window, tile.channels),
            lambda n, block, y, x, lane: pixel(n, y, x, (block * tile.channels + lane) // multiplier),
            name="packed_data",
        )
    else:
        data = te.compute((params.batch, *window, params.in_channels), pixel, name="packed_data")
    weight = te.compute((groups, blocks, *params.kernel, inner, tile.channels), tap, name="packed_weight")

    c, ky, kx = (
        te.reduce_axis((0, n), name)
        for n, name in zip((inner, *params.kernel), ("c", "ky", "kx"), strict=True)
    )

    def total(n: Any, group: Any, block: Any, y: Any, x: Any, lane: Any) -> Any:
        y, x = y * params.stride[0] + ky * params.dilation[0], x * params.stride[1] + kx * params.dilation[1]
        value = data[n, block, y, x, lane] if depthwise else data[n, y, x, group * inner + c]
        return te.sum(value * weight[group, block, ky, kx, c, lane], axis=[ky, kx, c])

    sums = te.compute((params.batch, groups, blocks, rows, columns, tile.channels), total, name="sums")

    def result(*index: Any) -> Any:
        n, channel, y, x = (index[params.layout.index(axis)] for axis in "NCHW")
        within = channel % per_group
        value = sums[n, channel // per_group, within // tile.channels, y, x, within % tile.channels]
        if params.bias:
            value += load("bias", [], C=channel)
        # TVM's max gives its second operand if either is NaN, so this order keeps a NaN.
        return (te.max(zero, value) if params.relu else value).astype(params.output().dtype)

    return prim_func(params, [*inputs.values(), te.compute(params.output().shape, result, name="output")])


def _ceil(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)

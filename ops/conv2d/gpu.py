"""conv2d for GPUs: for each group, a matrix product of the weights and the image's patches.

The patches are never stored whole: the schedule gathers them as it stages them in shared memory. A product
too narrow to tile, as a depthwise convolution's usually is, is summed straight from the image.
"""

import math
from typing import Any

import opmatrix

from .. import gpu
from ..compute import accumulator_type, centred, prim_func
from ..tensors import zero_points_of
from .definition import Conv2d

# TVM is imported inside the functions: planning imports this file, and must stay quick.


@opmatrix.tvm_kernel("conv2d", kinds=("cuda", "opencl"))
def conv2d(params: Conv2d, target: Any) -> Any:
    return gpu.schedule(_compute(params), target, flat=True)


def _compute(params: Conv2d) -> Any:
    from tvm import te

    shapes = params.inputs()
    inputs = {name: te.placeholder(each.shape, each.dtype, name=name) for name, each in shapes.items()}
    wide = accumulator_type(params.dtype)
    zero = te.const(0, wide)
    inner, per_group = params.in_channels // params.groups, params.out_channels // params.groups
    pixels = dict(zip("NHW", (params.batch, *params.out_size), strict=True))
    # The terms are in the order in which the weights are stored.
    taps = {
        axis: extent
        for axis, extent in zip(shapes["weight"].axes, shapes["weight"].shape, strict=True)
        if axis != "O"
    }

    def load(name: str, **index: Any) -> Any:
        value = inputs[name][tuple(index[axis] for axis in shapes[name].axes)].astype(wide)
        return centred(value, zero_points_of(params)[name])

    def patch(group: Any, term: Any, pixel: Any) -> Any:
        at, tap = _unravel(pixel, pixels), _unravel(term, taps)
        y, x = (
            at[axis] * params.stride[i] + tap[axis] * params.dilation[i] - params.padding[i]
            for i, axis in enumerate("HW")
        )
        value = load("data", N=at["N"], C=group * inner + tap["I"], H=y, W=x)
        return te.if_then_else(te.all(y >= 0, y < params.size[0], x >= 0, x < params.size[1]), value, zero)

    def weight(group: Any, term: Any, channel: Any) -> Any:
        return load("weight", O=group * per_group + channel, **_unravel(term, taps))

    extents = {"term": math.prod(taps.values()), "pixel": math.prod(pixels.values()), "channel": per_group}
    term = te.reduce_axis((0, extents["term"]), "term")

    def matrix(name: str, element: Any, rows: str, columns: str) -> Any:
        tensor = te.compute(
            (params.groups, extents[rows], extents[columns]),
            lambda group, i, j: element(group, **{rows: i, columns: j}),
            name=name,
        )
        return lambda group, **index: tensor[group, index[rows], index[columns]]

    # The columns are what the output stores innermost, so that neighbouring threads write side by side.
    rows, columns = ("channel", "pixel") if params.layout == "NCHW" else ("pixel", "channel")
    operands = {"pixel": ("patches", patch), "channel": ("filters", weight)}
    left, right = matrix(*operands[rows], rows, "term"), matrix(*operands[columns], "term", columns)
    sums = matrix(
        "sums",
        lambda group, **at: te.sum(left(group, term=term, **at) * right(group, term=term, **at), term),
        rows,
        columns,
    )

    def result(*index: Any) -> Any:
        n, channel, y, x = (index[params.layout.index(axis)] for axis in "NCHW")
        pixel = (n * pixels["H"] + y) * pixels["W"] + x
        value = sums(channel // per_group, channel=channel % per_group, pixel=pixel)
        if params.bias:
            value += load("bias", C=channel)
        if params.relu:  # a GPU's max gives the operand that isn't NaN
            value = te.if_then_else(value < zero, zero, value)
        return value.astype(params.output().dtype)

    return prim_func(params, [*inputs.values(), te.compute(params.output().shape, result, name="output")])


def _unravel(flat: Any, extents: dict[str, int]) -> dict[str, Any]:
    index = {}
    first, *rest = extents
    for axis in reversed(rest):
        flat, index[axis] = flat // extents[axis], flat % extents[axis]
    return index | {first: flat}

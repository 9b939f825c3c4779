"""conv2d as TOPI computes it, for targets with `-kernel=topi-conv2d`. Its sums aren't tiled."""

from typing import Any

import opmatrix

from ..compute import widened
from .definition import Conv2d


@opmatrix.tvm_kernel("conv2d", name="topi-conv2d")
def conv2d(params: Conv2d, target: Any) -> Any:
    from tvm import topi

    def compute(data: Any, weight: Any, bias: Any = None) -> Any:
        convolve = topi.nn.group_conv2d_nchw if params.layout == "NCHW" else topi.nn.group_conv2d_nhwc
        out = convolve(data, weight, params.stride, params.padding, params.dilation, params.groups)
        if bias is not None:
            out = topi.add(out, topi.expand_dims(bias, 1, 2) if params.layout == "NCHW" else bias)
        return topi.nn.relu(out) if params.relu else out

    return widened(params, target, compute)

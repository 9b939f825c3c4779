"""Pooling as TOPI computes it."""

from typing import Any

import opmatrix

from ..compute import selecting, widened
from .definition import AvgPool2d, MaxPool2d, Pool2d


@opmatrix.tvm_kernel("max_pool2d")
def max_pool2d(params: MaxPool2d, target: Any) -> Any:
    return selecting(params, target, lambda data: _pool(params, data, "max"))


@opmatrix.tvm_kernel("avg_pool2d")
def avg_pool2d(params: AvgPool2d, target: Any) -> Any:
    return widened(params, target, lambda data: _pool(params, data, "avg", params.count_include_pad))


def _pool(params: Pool2d, data: Any, kind: str, count_include_pad: bool = False) -> Any:
    from tvm import topi

    geometry = params.kernel, params.stride, params.dilation, params.padding
    return topi.nn.pool2d(data, *geometry, kind, params.ceil_mode, params.layout, count_include_pad)

"""Pooling as Relax's own operators, for targets with `-kernel=relax`."""

from typing import Any

import opmatrix

from ..graphs import relax_module
from .definition import AvgPool2d, MaxPool2d, Pool2d


@opmatrix.tvm_kernel("max_pool2d", name="relax")
def max_pool2d(params: MaxPool2d, target: Any) -> Any:
    from tvm.relax import op

    return _pool(params, op.nn.max_pool2d)


@opmatrix.tvm_kernel("avg_pool2d", name="relax")
def avg_pool2d(params: AvgPool2d, target: Any) -> Any:
    from tvm.relax import op

    return _pool(params, op.nn.avg_pool2d, params.count_include_pad)


def _pool(params: Pool2d, operator: Any, count_include_pad: bool = False) -> Any:
    geometry = params.kernel, params.stride, params.padding, params.dilation, params.ceil_mode
    return relax_module(params, lambda data: operator(data, *geometry, count_include_pad, params.layout))

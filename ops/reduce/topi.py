"""sum and max as TOPI computes them."""

from typing import Any

import opmatrix

from ..compute import selecting, widened
from .definition import Max, Sum


@opmatrix.tvm_kernel("sum")
def total(params: Sum, target: Any) -> Any:
    from tvm import topi

    return widened(params, target, lambda data: topi.sum(data, params.axis, params.keepdims))


@opmatrix.tvm_kernel("max")
def largest(params: Max, target: Any) -> Any:
    from tvm import topi

    return selecting(params, target, lambda data: topi.max(data, params.axis, params.keepdims))

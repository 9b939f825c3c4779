"""matmul as TOPI computes it."""

from typing import Any

import opmatrix

from ..compute import widened
from .definition import Matmul


@opmatrix.tvm_kernel("matmul")
def matmul(params: Matmul, target: Any) -> Any:
    from tvm import topi

    def compute(a: Any, b: Any) -> Any:
        return topi.nn.matmul(a, b, transpose_a=params.transpose_a, transpose_b=params.transpose_b)

    return widened(params, target, compute)

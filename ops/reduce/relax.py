"""sum and max as Relax's own operators, for targets with `-kernel=relax`."""

from typing import Any

import opmatrix

from ..graphs import relax_module
from .definition import Max, Sum


@opmatrix.tvm_kernel("sum", name="relax")
def total(params: Sum, target: Any) -> Any:
    from tvm.relax import op

    return relax_module(params, lambda data: op.sum(data, list(params.axis), params.keepdims))


@opmatrix.tvm_kernel("max", name="relax")
def largest(params: Max, target: Any) -> Any:
    from tvm.relax import op

    return relax_module(params, lambda data: op.max(data, list(params.axis), params.keepdims))

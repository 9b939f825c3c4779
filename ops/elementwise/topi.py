"""The elementwise operators: TOPI's own computes, in the inputs' own dtype."""

from operator import attrgetter
from typing import Any

import opmatrix

from ..compute import direct
from .definition import Cast


def _register(op: str, name_in_topi: str) -> None:
    @opmatrix.tvm_kernel(op)
    def kernel(params: opmatrix.Params, target: Any) -> Any:
        from tvm import topi

        return direct(params, target, attrgetter(name_in_topi)(topi))


for _op in ("add", "multiply", "maximum", "exp", "log", "tanh", "sigmoid"):
    _register(_op, _op)
_register("relu", "nn.relu")


@opmatrix.tvm_kernel("cast")
def cast(params: Cast, target: Any) -> Any:
    from tvm import topi

    return direct(params, target, lambda data: topi.cast(data, params.to))

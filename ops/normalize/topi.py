"""softmax and layer_norm as TOPI computes them."""

from typing import Any

import opmatrix

from ..compute import widened
from .definition import LayerNorm, Softmax


@opmatrix.tvm_kernel("softmax")
def softmax(params: Softmax, target: Any) -> Any:
    from tvm import topi

    return widened(params, target, lambda data: topi.nn.softmax(data, params.axis))


@opmatrix.tvm_kernel("layer_norm")
def layer_norm(params: LayerNorm, target: Any) -> Any:
    from tvm import topi

    return widened(params, target, lambda *inputs: topi.nn.layer_norm(*inputs, params.axis, params.epsilon))

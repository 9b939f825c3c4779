"""softmax and layer_norm as Relax's own operators, for targets with `-kernel=relax`."""

from typing import Any

import opmatrix

from ..graphs import relax_module
from .definition import LayerNorm, Softmax


@opmatrix.tvm_kernel("softmax", name="relax")
def softmax(params: Softmax, target: Any) -> Any:
    from tvm.relax import op

    return relax_module(params, lambda data: op.nn.softmax(data, params.axis))


@opmatrix.tvm_kernel("layer_norm", name="relax")
def layer_norm(params: LayerNorm, target: Any) -> Any:
    from tvm.relax import op

    return relax_module(params, lambda *inputs: op.nn.layer_norm(*inputs, list(params.axis), params.epsilon))

"""The subgraphs as Relax's own operators, for targets with `-kernel=relax`. TVM decides whether to fuse."""

from typing import Any

import opmatrix

from ..graphs import relax_module
from ..matmul.relax import product
from .definition import LogExpAdd, MatmulBiasRelu


@opmatrix.tvm_kernel("log_exp_add", name="relax")
def log_exp_add(params: LogExpAdd, target: Any) -> Any:
    from tvm.relax import op

    return relax_module(params, lambda a, b: op.log(op.exp(op.add(a, b))))


@opmatrix.tvm_kernel("matmul_bias_relu", name="relax")
def matmul_bias_relu(params: MatmulBiasRelu, target: Any) -> Any:
    from tvm.relax import op

    return relax_module(params, lambda a, b, bias: op.nn.relu(op.add(product(params, a, b), bias)))

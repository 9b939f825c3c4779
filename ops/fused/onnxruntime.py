"""The fused subgraphs as ONNX nodes in a row. ONNX Runtime decides what to fuse."""

from typing import Any

import opmatrix

from ..libraries import DENSE
from ..matmul.onnxruntime import product
from .definition import LogExpAdd, MatmulBiasRelu


@opmatrix.library_kernel("log_exp_add", "onnxruntime", accepts=DENSE)
def log_exp_add(params: LogExpAdd, graph: Any) -> Any:
    return graph.model(graph.node("Log", graph.node("Exp", graph.node("Add", *graph.inputs))))


@opmatrix.library_kernel("matmul_bias_relu", "onnxruntime", accepts=DENSE)
def matmul_bias_relu(params: MatmulBiasRelu, graph: Any) -> Any:
    """Gemm is ONNX's product with a bias, but it takes neither batches nor int8."""
    if params.batch or params.b_batch or params.dtype == "int8":
        total = graph.node("Add", product(params, graph), graph.inputs[-1])
    else:
        total = graph.node("Gemm", *graph.inputs, transA=params.transpose_a, transB=params.transpose_b)
    return graph.model(graph.node("Relu", total))

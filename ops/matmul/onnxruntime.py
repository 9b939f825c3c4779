"""matmul by ONNX's MatMul, or for int8 by MatMulInteger."""

from typing import Any

import opmatrix

from ..libraries import DENSE
from ..onnx_graphs import transposed
from .definition import Matmul


def product(params: Matmul, graph: Any) -> Any:
    """Add the nodes that multiply the first two inputs, and return their result."""
    a, b = graph.inputs[:2]
    if params.transpose_a:
        a = _swapped(graph, a, len(params.batch))
    if params.transpose_b:
        b = _swapped(graph, b, len(params.b_batch))
    return graph.node("MatMulInteger" if params.dtype == "int8" else "MatMul", a, b)


@opmatrix.library_kernel("matmul", "onnxruntime", accepts=DENSE)
def matmul(params: Matmul, graph: Any) -> Any:
    return graph.model(product(params, graph))


def _swapped(graph: Any, matrices: str, batch_axes: int) -> str:
    return transposed(graph, matrices, [*range(batch_axes), batch_axes + 1, batch_axes])

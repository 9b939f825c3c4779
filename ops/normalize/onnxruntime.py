"""softmax and layer_norm by ONNX's Softmax and LayerNormalization."""

from typing import Any

import opmatrix

from ..libraries import DENSE
from ..onnx_graphs import transposed
from .definition import LayerNorm, Softmax


@opmatrix.library_kernel("softmax", "onnxruntime", accepts=DENSE)
def softmax(params: Softmax, graph: Any) -> Any:
    return graph.model(graph.node("Softmax", *graph.inputs, axis=params.axis))


@opmatrix.library_kernel("layer_norm", "onnxruntime", accepts=DENSE)
def layer_norm(params: LayerNorm, graph: Any) -> Any:
    """ONNX normalises only the last axes, so the chosen ones are moved there and back."""
    data, gamma, beta = graph.inputs
    axes = range(len(params.shape))
    order = [*(axis for axis in axes if axis not in params.axis), *params.axis]
    rows = transposed(graph, data, order)
    result = graph.node(
        "LayerNormalization", rows, gamma, beta, axis=-len(params.axis), epsilon=params.epsilon
    )
    return graph.model(transposed(graph, result, [order.index(axis) for axis in axes]))

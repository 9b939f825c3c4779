"""argmax and top_k by ONNX's ArgMax and TopK. Both take the first of equal elements."""

from typing import Any

import opmatrix

from ..libraries import DENSE
from .definition import Argmax, Ranking, TopK

_TAKES_BFLOAT16 = 24
"""The first operator set in which TopK takes bfloat16."""


def expressible(params: Ranking) -> bool:
    return params.index_dtype == "int64"


@opmatrix.library_kernel("argmax", "onnxruntime", supports=expressible, accepts=DENSE)
def argmax(params: Argmax, graph: Any) -> Any:
    return graph.model(graph.node("ArgMax", *graph.inputs, axis=params.axis, keepdims=params.keepdims))


@opmatrix.library_kernel("top_k", "onnxruntime", supports=expressible, accepts=DENSE)
def top_k(params: TopK, graph: Any) -> Any:
    k = graph.constant([params.k])
    return graph.model(*graph.results(2, "TopK", *graph.inputs, k, axis=params.axis), opset=_TAKES_BFLOAT16)

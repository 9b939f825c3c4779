"""sum and max by ONNX's ReduceSum and ReduceMax."""

from functools import partial
from typing import Any

import opmatrix

from ..libraries import DENSE
from .definition import Reduction


def reduce(op_type: str, params: Reduction, graph: Any) -> Any:
    axes = graph.constant(params.axis)
    return graph.model(graph.node(op_type, *graph.inputs, axes, keepdims=params.keepdims))


for op, op_type in (("sum", "ReduceSum"), ("max", "ReduceMax")):
    opmatrix.library_kernel(op, "onnxruntime", accepts=DENSE)(partial(reduce, op_type))

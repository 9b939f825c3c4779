"""max_pool2d and avg_pool2d by ONNX's MaxPool and AveragePool. Both take only NCHW, so NHWC is transposed."""

from typing import Any

import opmatrix

from ..libraries import DENSE
from ..onnx_graphs import relaid
from .definition import AvgPool2d, MaxPool2d, Pool2d


def _takes_padding(params: Pool2d) -> bool:
    """ONNX Runtime refuses padding that is as large as the kernel, even if a dilation spreads the kernel."""
    return all(padding < extent for padding, extent in zip(params.padding, params.kernel * 2, strict=True))


@opmatrix.library_kernel("max_pool2d", "onnxruntime", supports=_takes_padding, accepts=DENSE)
def max_pool2d(params: MaxPool2d, graph: Any) -> Any:
    return _model("MaxPool", params, graph)


@opmatrix.library_kernel("avg_pool2d", "onnxruntime", supports=_takes_padding, accepts=DENSE)
def avg_pool2d(params: AvgPool2d, graph: Any) -> Any:
    return _model("AveragePool", params, graph, count_include_pad=params.count_include_pad)


def _model(op_type: str, params: Pool2d, graph: Any, **attributes: object) -> Any:
    data = relaid(graph, graph.inputs[0], params.layout, "NCHW")
    attributes |= {"strides": params.stride, "dilations": params.dilation, "pads": params.padding}
    result = graph.node(op_type, data, kernel_shape=params.kernel, ceil_mode=params.ceil_mode, **attributes)
    return graph.model(relaid(graph, result, "NCHW", params.layout))

"""max_pool2d and avg_pool2d by PyTorch's functions. They get NHWC data as a channels-last view."""

import math
from collections.abc import Callable
from typing import Any

import opmatrix

from ..libraries import VIEWS
from .definition import AvgPool2d, MaxPool2d, Pool2d


def _takes_padding(params: Pool2d) -> bool:
    """PyTorch's pooling pads both ends alike, and by at most half of the kernel."""
    top, left, bottom, right = params.padding
    return (top, left) == (bottom, right) and top <= params.kernel[0] // 2 and left <= params.kernel[1] // 2


@opmatrix.library_kernel("max_pool2d", "torch", accepts=VIEWS)
def max_pool2d(params: MaxPool2d, data: Any) -> Any:
    from torch.nn import functional

    return _pooled(functional.max_pool2d, params, data, -math.inf, dilation=params.dilation)


def _expressible(params: AvgPool2d) -> bool:
    """PyTorch's average has no dilation, and it can't leave out padding that was added beforehand."""
    return params.window.kernel_extent == params.kernel and (
        params.count_include_pad or _takes_padding(params)
    )


@opmatrix.library_kernel("avg_pool2d", "torch", supports=_expressible, accepts=VIEWS)
def avg_pool2d(params: AvgPool2d, data: Any) -> Any:
    from torch.nn import functional

    return _pooled(functional.avg_pool2d, params, data, 0.0, count_include_pad=params.count_include_pad)


def _pooled(pool: Callable[..., Any], params: Pool2d, data: Any, filling: float, **options: object) -> Any:
    """Call a pooling function. Padding that it doesn't take is added beforehand, and holds `filling`."""
    from torch.nn import functional

    if params.layout == "NHWC":
        data = data.permute(0, 3, 1, 2)
    top, left, bottom, right = params.padding
    if _takes_padding(params):
        result = pool(data, params.kernel, params.stride, (top, left), ceil_mode=params.ceil_mode, **options)
    else:
        data = functional.pad(data, (left, right, top, bottom), value=filling)
        result = pool(data, params.kernel, params.stride, ceil_mode=params.ceil_mode, **options)
        height, width = params.out_size
        result = result[..., :height, :width]  # `ceil_mode` may now add a window that starts in the padding
    return result.permute(0, 2, 3, 1) if params.layout == "NHWC" else result

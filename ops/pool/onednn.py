"""max_pool2d and avg_pool2d by oneDNN's pooling, on the buffers themselves."""

from typing import Any

import opmatrix

from ..libraries import VIEWS, as_nchw
from .definition import AvgPool2d, MaxPool2d, Pool2d


@opmatrix.library_kernel("max_pool2d", "onednn", accepts=VIEWS)
def max_pool2d(params: MaxPool2d, library: Any) -> Any:
    return _pooling("max", params, library)


def _has_its_divisor(params: AvgPool2d) -> bool:
    """oneDNN counts all of the padding or none, and to it what `ceil_mode` adds is padding.

    To count none, it refuses taps that are further apart than the image is long, lest a divisor be 0.
    """
    if not params.count_include_pad:
        return all(apart <= size for apart, size in zip(params.dilation, params.size, strict=True))
    return all(reached <= own for reached, own in zip(_reached(params), params.padding[2:], strict=True))


@opmatrix.library_kernel("avg_pool2d", "onednn", supports=_has_its_divisor, accepts=VIEWS)
def avg_pool2d(params: AvgPool2d, library: Any) -> Any:
    algorithm = "avg_include_padding" if params.count_include_pad else "avg_exclude_padding"
    return _pooling(algorithm, params, library)


def _pooling(algorithm: str, params: Pool2d, library: Any) -> Any:
    tensors = [as_nchw(each, params.layout) for each in library.tensors]
    padding = *params.padding[:2], *_reached(params)
    return library.pooling(algorithm, tensors, params.kernel, params.stride, params.dilation, padding)


def _reached(params: Pool2d) -> list[int]:
    """How far the last window goes past the bottom and the right. That is how oneDNN spells `ceil_mode`."""
    window = params.window
    ends = [(window.out_size[axis] - 1) * window.stride[axis] + window.kernel_extent[axis] for axis in (0, 1)]
    return [max(0, end - window.padding[axis] - window.size[axis]) for axis, end in enumerate(ends)]

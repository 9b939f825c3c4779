"""max_pool2d and avg_pool2d by oneDNN's pooling, on the buffers themselves."""

from typing import Any

import opmatrix

from ..libraries import VIEWS, as_nchw
from .definition import AvgPool2d, MaxPool2d, Pool2d


@opmatrix.library_kernel("max_pool2d", "onednn", accepts=VIEWS)
def max_pool2d(params: MaxPool2d, library: Any) -> Any:
    return _pooling("max", params, library)


def _has_its_divisor(params: AvgPool2d) -> bool:
    """Whether oneDNN can compute this average's divisor.

    oneDNN counts either all of the padding or none, and treats what `ceil_mode` adds as padding. When it
    counts none, it refuses a dilation larger than the image, since a divisor could then be 0.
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
    """Return how far the last window passes the bottom and the right. That is oneDNN's `ceil_mode`."""
    window = params.window
    ends = [(window.out_size[axis] - 1) * window.stride[axis] + window.kernel_extent[axis] for axis in (0, 1)]
    return [max(0, end - window.padding[axis] - window.size[axis]) for axis, end in enumerate(ends)]

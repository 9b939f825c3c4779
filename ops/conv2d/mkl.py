"""conv2d in MKL: a GEMM for each image and group, of the weights and the image's patches."""

from typing import Any

import opmatrix

from ..lazy import np
from ..libraries import Array, Launch, float32_sums, floats_only
from .definition import Conv2d


@opmatrix.library_kernel("conv2d", "mkl", supports=floats_only, accepts="unaligned")
def conv2d(params: Conv2d, library: Any) -> Launch:
    multiply = library.gemm(params.dtype)
    groups, terms, pixels = params.groups, params.arithmetic().terms, params.out_size[0] * params.out_size[1]

    # A reshape copies only if it must, so MKL reads the image itself for a plain 1x1 kernel.
    def channels_first(image: Array, weight: Array, sums: Array) -> None:
        patches = _patches(params, image).transpose(0, 3, 4, 1, 2).reshape(groups, terms, pixels)
        filters, products = weight.reshape(groups, -1, terms), sums.reshape(groups, -1, pixels)
        for group in range(groups):
            multiply(filters[group], patches[group], products[group])

    def channels_last(image: Array, weight: Array, sums: Array) -> None:
        patches = _patches(params, image.transpose(2, 0, 1)).transpose(1, 2, 3, 4, 0)
        filters, products = weight.reshape(terms, groups, -1), sums.reshape(pixels, groups, -1)
        for group, part in enumerate(np.split(patches, groups, axis=-1)):
            multiply(part.reshape(pixels, terms), filters[:, group], products[:, group])

    convolve = channels_first if params.layout == "NCHW" else channels_last

    def launch(data: Array, weight: Array, *others: Array) -> None:
        with float32_sums(others[-1]) as sums:
            for image, result in zip(data, sums, strict=True):
                convolve(image, weight, result)
            if params.bias:
                bias = others[0].astype(np.float32)
                sums += bias[:, None, None] if params.layout == "NCHW" else bias
            if params.relu:
                np.maximum(sums, 0, out=sums)

    return launch


def _patches(params: Conv2d, image: Array) -> Array:
    """Return a view of a CHW image, indexed by channel, output row and column, and tap row and column."""
    top, left, bottom, right = params.padding
    if any(params.padding):
        image = np.pad(image, ((0, 0), (top, bottom), (left, right)))
    steps = (slice(None, None, step) for step in (1, *params.stride, *params.dilation))
    return np.lib.stride_tricks.sliding_window_view(image, params.kernel_extent, (1, 2))[*steps]

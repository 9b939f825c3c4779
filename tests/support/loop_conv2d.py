"""A conv2d written apart from the bundled reference and the TVM kernel, to test both against."""

import numpy as np


def convolve(params, data, weight, bias=None, accumulator=np.float32):
    """The unrounded sums, in NCHW."""
    data, weight = data.astype(accumulator), weight.astype(accumulator)
    if str(params.layout) == "NHWC":
        data, weight = np.moveaxis(data, 3, 1), weight.transpose(3, 2, 0, 1)
    top, left, bottom, right = params.padding
    padded = np.pad(data, [(0, 0), (0, 0), (top, bottom), (left, right)])
    extent = [(size - 1) * step + 1 for size, step in zip(params.kernel, params.dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, extent, axis=(2, 3))
    windows = windows[
        :, :, :: params.stride[0], :: params.stride[1], :: params.dilation[0], :: params.dilation[1]
    ]
    parts = zip(np.split(windows, params.groups, axis=1), np.split(weight, params.groups), strict=True)
    sums = np.concatenate([_product(x, w) for x, w in parts], axis=3)
    if bias is not None:
        sums += bias.astype(accumulator)
    return np.moveaxis(np.maximum(sums, 0) if params.relu else sums, 3, 1)


def _product(windows, weight):
    """`np.tensordot` won't do: if the weight is a single 0, it gives 0 for a NaN."""
    pixels = np.moveaxis(windows, 1, 3)
    sums = pixels.reshape(-1, weight[0].size) @ weight.reshape(len(weight), -1).T
    return sums.reshape(*pixels.shape[:3], len(weight))


def stored(params, sums, dtype):
    return (np.moveaxis(sums, 1, 3) if str(params.layout) == "NHWC" else sums).astype(dtype)


def right(params, data, weight, bias=None):
    return stored(params, convolve(params, data, weight, bias), data.dtype)

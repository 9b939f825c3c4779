"""Faulty pooling."""

import numpy as np

from .catalog import NARROW, faulty
from .parts import divisors, forward, in_own_dtype, narrowed, windows


@faulty("max_pool2d")
def padding_of_zeros(params, data):
    return windows(params, data, 0, overhang=-np.inf).max(0)


@faulty("max_pool2d")
def overhang_of_zeros(params, data):
    return windows(params, data, -np.inf, overhang=0).max(0)


@faulty("max_pool2d")
def no_dilation(params, data):
    taps = windows(params, data, -np.inf)
    dense = windows(params.model_copy(update={"dilation": (1, 1)}), data, -np.inf)
    return dense.max(0)[tuple(map(slice, taps.shape[1:]))]


@faulty("max_pool2d")
def no_halo_between_tiles(params, data):
    taps = windows(params, data, -np.inf)
    np.moveaxis(taps, 1 + params.layout.index("W"), 1)[
        params.kernel[1] - 1 :: params.kernel[1], 127::128
    ] = -np.inf
    return taps.max(0)


@faulty("max_pool2d")
def nhwc_channel_tail(params, data):
    out = windows(params, data, -np.inf).max(0)
    if params.layout == "NHWC" and params.channels > 64:
        out[..., params.channels // 64 * 64 :] = 0
    return out


@faulty("max_pool2d")
def nan_ignored(params, data):
    return np.fmax.reduce(windows(params, data, -np.inf))


@faulty("avg_pool2d")
def padding_always_counted(params, data):
    counted = params.model_copy(update={"count_include_pad": True})
    return forward(windows(params, data, 0)) / divisors(counted, data)


@faulty("avg_pool2d")
def padding_never_counted(params, data):
    uncounted = params.model_copy(update={"count_include_pad": False})
    return forward(windows(params, data, 0)) / divisors(uncounted, data)


@faulty("avg_pool2d")
def overhang_counted_as_padding(params, data):
    return forward(windows(params, data, 0)) / divisors(params, data, params.count_include_pad)


@faulty("avg_pool2d", NARROW)
def narrow_accumulator(params, data):
    return in_own_dtype(params.dtype)(windows(params, data, 0)) / divisors(params, data)


@faulty("avg_pool2d", NARROW)
def narrow_reciprocal(params, data):
    return forward(windows(params, data, 0)) * narrowed(1 / divisors(params, data), params.dtype)

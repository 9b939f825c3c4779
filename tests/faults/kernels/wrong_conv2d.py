"""Faulty convolutions."""

import numpy as np

from .catalog import EVERY, NARROW, faulty
from .parts import convolution, flushed, laid_out, narrowed, truncated, wide


def misread(params, inputs, **changes):
    """With other parameters, cropped to the right shape."""
    top, left, bottom, right = changes.get("padding", params.padding)
    below, beside = (30 + max(params.stride) * extent for extent in params.out_size)
    wrong = params.model_copy(update=changes | {"padding": (top, left, bottom + below, right + beside)})
    return laid_out(params, convolution(wrong, *inputs)[:, :, : params.out_size[0], : params.out_size[1]])


def without_tail(params, inputs, axis):
    sums = convolution(params, *inputs)
    if sums.shape[axis] > 16:
        np.moveaxis(sums, axis, 0)[sums.shape[axis] // 16 * 16 :] = 0
    return laid_out(params, sums)


def plain(params, *inputs):
    return laid_out(params, convolution(params, *inputs))


@faulty("conv2d", EVERY)
def swapped_strides(params, *inputs):
    return misread(params, inputs, stride=params.stride[::-1])


@faulty("conv2d", EVERY)
def swapped_dilations(params, *inputs):
    return misread(params, inputs, dilation=params.dilation[::-1])


@faulty("conv2d", EVERY)
def no_dilation(params, *inputs):
    return misread(params, inputs, dilation=(1, 1))


@faulty("conv2d", EVERY)
def left_padding_from_the_right(params, *inputs):
    top, _, bottom, right = params.padding
    return misread(params, inputs, padding=(top, right, bottom, right))


@faulty("conv2d", EVERY)
def top_padding_from_the_bottom(params, *inputs):
    _, left, bottom, right = params.padding
    return misread(params, inputs, padding=(bottom, left, bottom, right))


@faulty("conv2d", EVERY)
def flipped_kernel(params, data, weight, *bias):
    return plain(params, data, np.flip(weight, (2, 3) if params.layout == "NCHW" else (0, 1)), *bias)


@faulty("conv2d", EVERY)
def no_relu(params, *inputs):
    return plain(params.model_copy(update={"relu": False}), *inputs)


@faulty("conv2d", EVERY)
def always_relu(params, *inputs):
    return plain(params.model_copy(update={"relu": True}), *inputs)


@faulty("conv2d", EVERY)
def no_bias(params, data, weight, bias=None):
    return plain(params, data, weight)


@faulty("conv2d", EVERY)
def lost_sign(params, data, *rest):
    return plain(params, np.abs(data), *rest)


@faulty("conv2d", EVERY)
def channel_tail(params, *inputs):
    return without_tail(params, inputs, 1)


@faulty("conv2d", EVERY)
def width_tail(params, *inputs):
    return without_tail(params, inputs, 3)


@faulty("conv2d", EVERY)
def first_image_only(params, data, *rest):
    return plain(params, np.broadcast_to(data[:1], data.shape), *rest)


@faulty("conv2d", EVERY)
def broken_3x3_path(params, *inputs):
    return plain(params, *inputs) * (params.traits()["special case"] != "Winograd")


@faulty("conv2d", NARROW)
def truncation(params, *inputs):
    return truncated(plain(params, *inputs), params.dtype)


@faulty("conv2d", NARROW)
def rounding_before_the_bias(params, data, weight, bias=None):
    sums = narrowed(convolution(params.model_copy(update={"relu": False}), data, weight), params.dtype)
    sums = sums if bias is None else sums + wide(bias)[:, None, None]
    return laid_out(params, np.maximum(sums, 0) if params.relu else sums)


@faulty("conv2d")
def relu_that_drops_nan(params, *inputs):
    sums = plain(params, *inputs)
    return np.where(sums > 0, sums, 0) if params.relu else sums


@faulty("conv2d")
def subnormal_data_as_zero(params, data, *rest):
    return plain(params, flushed(data), *rest)


@faulty("conv2d", ["float16"])
def saturation(params, *inputs):
    sums = plain(params, *inputs)
    return np.where(np.isfinite(sums), sums.clip(-65504, 65504), sums)

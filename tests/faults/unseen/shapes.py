"""These kernels are wrong for some shapes and parameters."""

import functools
import math

import numpy as np

from . import right
from .catalog import faulty
from .right import changed, laid, nchw, operands, rows, wide


@faulty("conv2d")
def depthwise_multiplier(p, data, weight, bias=None):
    """A depthwise layer with a multiplier finds an output's input channel by remainder, not quotient."""
    if 1 < p.groups == p.in_channels < p.out_channels:
        data = laid(p, nchw(p, data)[:, np.arange(p.out_channels) % p.groups])
        p = changed(p, groups=p.out_channels)
    return right.conv2d(p, data, weight, bias)


@faulty("conv2d")
def pointwise_border(p, data, weight, bias=None):
    """The 1x1 path pads its result with zeros, so the border gets no bias."""
    y = right.conv2d(p, data, weight, bias)
    if p.kernel == (1, 1):
        inside = next(right.taps(p, np.ones((1, 1, *p.size)), 0))
        y = np.where(laid(p, inside) > 0, y, 0)
    return y


@faulty("conv2d")
def stride_shares_dilation(p, data, weight, bias=None):
    """A factor that the stride and the dilation share is cancelled from the dilation."""
    dilation = tuple(d // math.gcd(d, s) for d, s in zip(p.dilation, p.stride, strict=True))
    return right.conv2d(changed(p, dilation=dilation), data, weight, bias)


@faulty("conv2d")
def grouped_bias_blocks(p, data, weight, bias=None):
    """The blocked NHWC path steps through the bias as if each group were padded to 8 channels."""
    each = p.out_channels // p.groups
    if bias is not None and p.layout == "NHWC" and each > 8:
        group, channel = np.divmod(np.arange(p.out_channels), each)
        bias = bias[np.minimum(group * (each + -each % 8) + channel, p.out_channels - 1)]
    return right.conv2d(p, data, weight, bias)


@faulty("conv2d")
def relu_between_blocks(p, data, weight, bias=None):
    """The fused relu is applied after each block of 256 input channels, not only after the last."""
    if not p.relu or p.groups > 1 or p.in_channels <= 256:
        return right.conv2d(p, data, weight, bias)
    y = 0
    for start in range(0, p.in_channels, 256):
        block = np.arange(start, min(start + 256, p.in_channels))
        x, w = laid(p, nchw(p, data)[:, block]), weight.take(block, 1 if p.layout == "NCHW" else 2)
        y = np.maximum(y + right.conv2d(changed(p, relu=False), x, w, None if start else bias), 0)
    return y


@faulty("conv2d")
def winograd_padding(p, data, weight, bias=None):
    """The 3x3 path for 16 or more channels pads the left by the amount meant for the top."""
    plain = p.stride == p.dilation == (1, 1) and p.groups == 1
    if plain and p.kernel == (3, 3) and min(p.in_channels, p.out_channels) >= 16:
        p = changed(p, padding=(p.padding[0], p.padding[0], *p.padding[2:]))
    return right.conv2d(p, data, weight, bias)


@faulty("conv2d")
def stem_last_column(p, data, weight, bias=None):
    """The path for three channels at stride 2 loads pixels in pairs, and loses an odd last column."""
    if p.in_channels == 3 and p.stride == (2, 2) and p.size[1] % 2:
        data = data.copy()
        nchw(p, data)[..., -1] = 0
    return right.conv2d(p, data, weight, bias)


@faulty("max_pool2d")
def ceil_overhang_zero(p, data):
    """What ceil_mode adds beyond the padding is read as zero."""
    return laid(p, functools.reduce(np.maximum, right.taps(p, wide(nchw(p, data)), -np.inf, 0)))


@faulty("max_pool2d")
def multipass_channel_tail(p, data):
    """In NHWC, the channels after the last full vector of 4 see only the first nine taps."""
    y, full = right.max_pool2d(p, data), p.channels // 4 * 4
    if p.layout == "NHWC" and 0 < full < p.channels:
        seen = list(right.taps(p, wide(nchw(p, data))[:, full:], -np.inf))
        nchw(p, y)[:, full:] = functools.reduce(np.maximum, seen[:9])
    return y


@faulty("avg_pool2d")
def global_shortcut(p, data):
    """A layer with one output pixel is taken for a global average, whatever its window covers."""
    if right.out_size(p) == (1, 1) and not any(p.padding):
        return laid(p, wide(nchw(p, data)).mean((2, 3), keepdims=True))
    return right.avg_pool2d(p, data)


@faulty("avg_pool2d")
def ceil_divisor(p, data):
    """With count_include_pad, the divisor also counts what ceil_mode adds beyond the padding."""
    return right.window_sums(p, data) / (math.prod(p.kernel) if p.count_include_pad else right.divisors(p))


@faulty("matmul")
def batch_by_remainder(p, a, b):
    """The batch of b is broadcast by taking the flat batch index modulo its count."""
    a, b = operands(p, a, b)
    batch, count = p.output().shape[:-2], math.prod(p.b_batch)
    if count > 1:
        b = b.reshape(count, p.k, p.n)[np.arange(math.prod(batch)) % count].reshape(*batch, p.k, p.n)
    return a @ b


@faulty("matmul")
def gemv_guesses_transpose(p, a, b):
    """The path for one row tells from b's shape whether it is transposed, and guesses no for a square."""
    return right.matmul(changed(p, transpose_b=False) if p.m == 1 and p.k == p.n else p, a, b)


@faulty("matmul")
def split_k_remainder(p, a, b):
    """A deep product with a small output is split into four equal parts, and the remainder is lost."""
    a, b = operands(p, a, b)
    k = p.k // 4 * 4 if p.k >= 1024 and p.m * p.n <= 1024 else p.k
    return a[..., :k] @ b[..., :k, :]


@faulty("matmul_bias_relu")
def corner_tile_bias(p, a, b, bias):
    """The 6x64 tile that is partial in both directions reads the bias from its start."""
    y, m, n = right.matmul(p, a, b), p.m // 6 * 6, p.n // 64 * 64
    added = np.tile(wide(bias), (p.m, 1))
    if m:
        added[m:, n:] = wide(bias)[: p.n - n]
    return np.maximum(y + added, 0)


@faulty("add")
def channel_taken_for_row(p, a, b):
    """A b with one long axis is added along the last axis whenever the lengths match."""
    if a.ndim > 1 and a.shape == p.output().shape and b.size == max(b.shape, default=0) == a.shape[-1]:
        b = b.reshape(-1)
    return wide(a) + wide(b)


@faulty("maximum")
def five_loops(p, a, b):
    """The broadcasting path has five loops, and never advances b along any axis outside them."""
    if a.shape != b.shape and b.ndim > 5:
        b = b[(slice(0, 1),) * (b.ndim - 5)]
    return np.maximum(wide(a), wide(b))


@faulty("sum")
def kept_axes_swapped(p, data):
    """When kept and summed axes alternate twice, the kept axes are written in the reverse order."""
    y = right.total(p, data)
    summed = [axis in p.axis for axis, n in enumerate(p.shape) if n > 1]
    turns = np.count_nonzero(np.diff(summed)) if summed else 0
    return y.T.reshape(y.shape) if turns >= 3 else y


@faulty("softmax")
def short_counter(p, data):
    """The denominator's loop counts in 16 bits, so it stops early in a row of 65,536 or more."""
    terms = right.exponentials(rows(data, (p.axis,)))
    return right.unrows(terms / terms[:, : terms.shape[1] % 65536].sum(1, keepdims=True), p.shape, (p.axis,))

"""These kernels lose precision, or are wrong for some values."""

import numpy as np

from . import right
from .catalog import faulty
from .right import operands, rows, wide


@faulty("matmul")
def pairs_saturate(p, a, b):
    """The int8 path shifts a to unsigned and adds pairs of products in saturating 16-bit arithmetic."""
    a, b = operands(p, a, b)
    if p.dtype != "int8" or p.k < 32:
        return a @ b
    y = np.zeros(p.output().shape, np.int32) - 128 * b.sum(-2, keepdims=True, dtype=np.int32)
    for k in range(0, p.k, 2):
        y += np.clip((a[..., k : k + 2] + 128) @ b[..., k : k + 2, :], -32768, 32767)
    return y


@faulty("matmul")
def silent_tf32(p, a, b):
    """Float32 operands are rounded to ten bits of fraction when every extent is a large multiple of 8."""
    pair = operands(p, a, b)
    if p.dtype == "float32" and all(n >= 64 and n % 8 == 0 for n in (p.m, p.k, p.n)):
        pair = [((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for x in pair]
    return np.matmul(*pair)


@faulty("matmul_bias_relu")
def rounds_before_bias(p, a, b, bias):
    """A batched product is rounded to the output's dtype before the bias is added."""
    y = right.matmul(p, a, b)
    return np.maximum((wide(y.astype(bias.dtype)) if y.ndim > 2 else y) + wide(bias), 0)


@faulty("conv2d")
def bias_through_float(p, data, weight, bias=None):
    """The int32 bias passes through float32, which loses the low bits of a large one."""
    if bias is not None and p.dtype == "int8":
        bias = np.clip(bias.astype(np.float32), -(2**31), 2**31 - 128).astype(np.int32)
    return right.conv2d(p, data, weight, bias)


@faulty("avg_pool2d")
def half_sum_overflows(p, data):
    """A window's float16 sum overflows before it is divided."""
    sums = right.window_sums(p, data)
    stored = wide(sums.astype(data.dtype))
    return np.where(np.isinf(stored), stored, sums) / right.divisors(p)


@faulty("sum")
def narrow_running_total(p, data):
    """The running total is kept in the output's dtype between chunks of 512 terms."""
    x = rows(data, p.axis)
    y = np.zeros(len(x), data.dtype)
    for start in range(0, x.shape[1], 512):
        y = (wide(y) + x[:, start : start + 512].sum(1)).astype(data.dtype)
    return y.reshape(p.output().shape)


@faulty("max")
def tail_drops_nan(p, data):
    """The scalar loop after the last full vector of 16 ignores a NaN."""
    x = rows(data, p.axis)
    full = x.shape[1] // 16 * 16
    if full:
        x[:, full:][np.isnan(x[:, full:])] = -np.inf
    return x.max(1).reshape(p.output().shape)


@faulty("softmax")
def masked_first_block(p, data):
    """A row whose first block of 32 is all minus infinity gets a NaN in its running sum."""
    x = rows(data, (p.axis,))
    x[np.isneginf(x[:, :32]).all(1)] = np.nan
    return right.softmax(p, right.unrows(x, p.shape, (p.axis,)))


@faulty("layer_norm")
def one_pass_variance(p, data, gamma, beta):
    """Rows of 256 or more get their variance as the mean square less the squared mean."""
    x = rows(data, p.axis)
    variance = np.maximum(right.mean(x * x) - right.mean(x) ** 2, 0) if x.shape[1] >= 256 else None
    return right.layer_norm(p, data, gamma, beta, variance)


@faulty("layer_norm")
def narrow_epsilon(p, data, gamma, beta):
    """Epsilon is converted to the data's dtype, so a tiny one vanishes in float16."""
    epsilon = float(np.float16(p.epsilon)) if p.dtype == "float16" else p.epsilon
    return right.layer_norm(right.changed(p, epsilon=epsilon), data, gamma, beta)


@faulty("cast")
def double_rounding(p, data):
    """Float32 is rounded to 16 bits of fraction on its way to bfloat16, and so is rounded twice."""
    x = wide(data)
    if p.dtype == "float32" and p.to == "bfloat16":
        bits = x.view(np.uint32)
        x = np.where(np.isnan(x), x, ((bits + 63 + (bits >> 7 & 1)) >> 7 << 7).view(np.float32))
    return x


@faulty("exp")
def early_overflow(p, data):
    """The power of two overflows on its own, so results just below the largest float are infinite."""
    x = wide(data)
    return np.where(np.rint(x * np.float32(np.log2(np.e))) >= 128, np.inf, np.exp(x))


@faulty("log")
def subnormal_exponent(p, data):
    """A subnormal float32 is split into exponent and fraction as if it were normal."""
    x, tiny = wide(data), np.finfo(np.float32).tiny
    return np.where((x > 0) & (x < tiny), np.log(1 + x / tiny) - np.float32(127 * np.log(2)), np.log(x))

"""The right kernels compute in float32 or int32, and are rounded once when they are registered."""

import functools
from types import SimpleNamespace

import ml_dtypes  # noqa: F401 (This teaches NumPy the name bfloat16.)
import numpy as np

from .catalog import register


def wide(x):
    """Return a contiguous copy in the dtype that the kernels compute in."""
    return np.array(x, np.int32 if x.dtype.kind == "i" else np.float32, order="C")


def changed(p, **fields):
    """Return the parameters with some fields replaced, and with the same output."""
    return SimpleNamespace(**{**vars(p), "output": p.output, **fields})


def nchw(p, x):
    return x if p.layout == "NCHW" else x.transpose(0, 3, 1, 2)


def laid(p, x):
    return x if p.layout == "NCHW" else x.transpose(0, 2, 3, 1)


def out_size(p):
    return p.output().shape[2:] if p.layout == "NCHW" else p.output().shape[1:3]


def taps(p, x, fill, beyond=None):
    """Yield what each tap sees of an NCHW image, with `fill` as padding and `beyond` past the padding."""
    top, left, bottom, right = p.padding
    (oh, ow), (sh, sw), (dh, dw), (kh, kw) = out_size(p), p.stride, p.dilation, p.kernel
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    more_h = max(0, (oh - 1) * sh + (kh - 1) * dh + 1 - x.shape[2])
    more_w = max(0, (ow - 1) * sw + (kw - 1) * dw + 1 - x.shape[3])
    beyond = fill if beyond is None else beyond
    x = np.pad(x, [(0, 0), (0, 0), (0, more_h), (0, more_w)], constant_values=beyond)
    for i, j in np.ndindex(kh, kw):
        yield x[:, :, i * dh :: sh, j * dw :: sw][:, :, :oh, :ow]


def oihw(p, weight):
    return weight if p.layout == "NCHW" else weight.transpose(3, 2, 0, 1)


def conv2d(p, data, weight, bias=None):
    x, w = wide(nchw(p, data)), wide(oihw(p, weight))
    n, (oh, ow), g, c = len(x), out_size(p), p.groups, w.shape[1]
    w = w.reshape(g, p.out_channels // g, c, -1)
    y = np.zeros((n, g, p.out_channels // g, oh * ow), x.dtype)
    for index, tap in enumerate(taps(p, x, 0)):
        y += wide(w[..., index]) @ tap.reshape(n, g, c, oh * ow)
    y = y.reshape(n, p.out_channels, oh, ow)
    if bias is not None:
        y += wide(bias)[:, None, None]
    return laid(p, np.maximum(y, 0) if p.relu else y)


def max_pool2d(p, data):
    return laid(p, functools.reduce(np.maximum, taps(p, wide(nchw(p, data)), -np.inf)))


def window_sums(p, data):
    return laid(p, functools.reduce(np.add, taps(p, wide(nchw(p, data)), 0)))


def divisors(p):
    """Return the number of pixels that each window averages."""
    ones = np.ones((1, 1, *p.size), np.float32)
    return laid(p, sum(taps(p, ones, int(p.count_include_pad), 0)))


def avg_pool2d(p, data):
    return window_sums(p, data) / divisors(p)


def operands(p, a, b):
    return wide(a.mT if p.transpose_a else a), wide(b.mT if p.transpose_b else b)


def matmul(p, a, b):
    return np.matmul(*operands(p, a, b))


def matmul_bias_relu(p, a, b, bias):
    return np.maximum(matmul(p, a, b) + wide(bias), 0)


def rows(x, axes):
    """Return a wide matrix with a row for each position along the other axes."""
    x = wide(np.moveaxis(x, axes, range(-len(axes), 0)))
    cut = x.ndim - len(axes)
    return x.reshape(np.prod(x.shape[:cut], dtype=int), np.prod(x.shape[cut:], dtype=int))


def unrows(y, shape, axes):
    """Put the rows of a matrix back along the axes that they came from."""
    moved = [n for axis, n in enumerate(shape) if axis not in axes] + [shape[axis] for axis in axes]
    return np.moveaxis(y.reshape(moved), range(-len(axes), 0), axes)


def total(p, data):
    return rows(data, p.axis).sum(1).reshape(p.output().shape)


def largest(p, data):
    return rows(data, p.axis).max(1, initial=-np.inf).reshape(p.output().shape)


def exponentials(x):
    return np.exp(x - x.max(1, keepdims=True, initial=-np.inf))


def softmax(p, data):
    terms = exponentials(rows(data, (p.axis,)))
    return unrows(terms / terms.sum(1, keepdims=True), p.shape, (p.axis,))


def mean(x):
    return x.sum(1, keepdims=True) / x.shape[1]


def layer_norm(p, data, gamma, beta, variance=None):
    x = rows(data, p.axis)
    x -= mean(x)
    x -= mean(x)
    x /= np.sqrt((mean(x * x) if variance is None else variance) + np.float32(p.epsilon))
    return unrows(x * wide(gamma).ravel() + wide(beta).ravel(), p.shape, p.axis)


def sigmoid(p, data):
    x = wide(data)
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


RIGHT = {
    "add": lambda p, a, b: wide(a) + wide(b),
    "multiply": lambda p, a, b: wide(a) * wide(b),
    "maximum": lambda p, a, b: np.maximum(wide(a), wide(b)),
    "log_exp_add": lambda p, a, b: np.log(np.exp(wide(a) + wide(b))),
    "relu": lambda p, data: np.maximum(wide(data), 0),
    "exp": lambda p, data: np.exp(wide(data)),
    "log": lambda p, data: np.log(wide(data)),
    "tanh": lambda p, data: np.tanh(wide(data)),
    "cast": lambda p, data: wide(data),
    "sigmoid": sigmoid,
    "sum": total,
    "max": largest,
    "softmax": softmax,
    "layer_norm": lambda p, data, gamma, beta: layer_norm(p, data, gamma, beta),
    "matmul": matmul,
    "matmul_bias_relu": matmul_bias_relu,
    "conv2d": conv2d,
    "max_pool2d": max_pool2d,
    "avg_pool2d": avg_pool2d,
}
for name, function in RIGHT.items():
    register(name, "unseen-right", function, {"strided", "unaligned", "in_place", "empty"})

"""Right building blocks. Each faulty kernel changes one thing about them."""

import functools

import numpy as np

f32 = np.float32


def wide(array):
    return array.astype(np.int32 if array.dtype.kind == "i" else f32)


def narrowed(values, dtype):
    return np.asarray(values).astype(dtype).astype(f32)


def truncated(values, dtype):
    """Rounded towards zero."""
    dropped = {"float32": 0, "float16": 13, "bfloat16": 16}[dtype]
    return (np.array(values, f32).view(np.uint32) >> dropped << dropped).view(f32)


def flushed(array):
    least = 2.0**-14 if array.dtype == np.float16 else 2.0**-126
    return np.where(np.abs(wide(array)) < least, wide(array) * 0, wide(array))


def forward(terms):
    """Like the other orders, it sums along the first axis."""
    return functools.reduce(np.add, terms) if len(terms) <= 16 else np.cumsum(terms, 0, terms.dtype)[-1]


def in_own_dtype(dtype):
    return lambda terms: wide(forward(terms.astype(dtype)))


def operands(params, a, b):
    """matmul's, without their transposes."""
    return wide(a).mT if params.transpose_a else wide(a), wide(b).mT if params.transpose_b else wide(b)


def product(a, b, order=forward):
    """Up to 16 slices of the reduction, summed in this order."""
    slices = np.array_split(np.arange(a.shape[-1]), min(16, a.shape[-1]))
    return order(np.stack([a[..., k[0] : k[-1] + 1] @ b[..., k[0] : k[-1] + 1, :] for k in slices]))


def rows(params, data):
    """With the axes that a reduction or a normalisation works along as one, the first."""
    axes = np.atleast_1d(params.axis)
    moved = np.moveaxis(wide(data), axes, range(len(axes)))
    return moved.reshape(-1, *moved.shape[len(axes) :])


def reduced(params, values):
    return np.reshape(values, params.output().shape)


def unrows(params, values):
    axes = np.atleast_1d(params.axis)
    whole = values.reshape(*(params.shape[axis] for axis in axes), *values.shape[1:])
    return np.moveaxis(whole, range(len(axes)), axes)


def softmax(x, order=forward, shift=lambda x: x.max(0)):
    terms = np.exp(x - shift(x))
    return terms / order(terms)


def moments(x, order=forward):
    mean = order(x) / x.dtype.type(len(x))
    return mean, order(np.square(x - mean)) / x.dtype.type(len(x))


def affine(params, normalised, gamma, beta):
    column = (-1, *[1] * (normalised.ndim - 1))
    return unrows(params, normalised * wide(gamma).reshape(column) + wide(beta).reshape(column))


def layer_norm(params, data, gamma, beta, moments=moments):
    x = rows(params, data)
    mean, variance = moments(x)
    return affine(params, (x - mean) / np.sqrt(variance + f32(params.epsilon)), gamma, beta)


def windows(params, data, fill, overhang=None):
    """A pooling's taps along the first axis. `overhang` fills what ceil_mode adds beyond the padding."""
    x = wide(data) if params.layout == "NCHW" else np.moveaxis(wide(data), 3, 1)
    top, left, bottom, right = params.padding
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    x = np.pad(
        x,
        [(0, 0), (0, 0), *((0, step) for step in params.stride)],
        constant_values=fill if overhang is None else overhang,
    )
    height, width = params.output().shape[params.layout.index("H") :][:2]
    (down, across), (rows_apart, columns_apart) = params.stride, params.dilation
    taps = np.stack(
        [
            x[:, :, row * rows_apart :: down, column * columns_apart :: across][:, :, :height, :width]
            for row, column in np.ndindex(params.kernel)
        ]
    )
    return taps if params.layout == "NCHW" else np.moveaxis(taps, 2, 4)


def divisors(params, data, overhang=0):
    return windows(params, np.ones_like(data), params.count_include_pad, overhang).sum(0)


def columns(params, data, weight):
    """conv2d as a matrix product for each group, with its padding written out."""
    x, w = wide(data), wide(weight)
    if params.layout == "NHWC":
        x, w = np.moveaxis(x, 3, 1), w.transpose(3, 2, 0, 1)
    top, left, bottom, right = params.padding
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)])
    extent = [(size - 1) * step + 1 for size, step in zip(params.kernel, params.dilation, strict=True)]
    x = np.lib.stride_tricks.sliding_window_view(x, extent, axis=(2, 3))
    x = x[:, :, :: params.stride[0], :: params.stride[1], :: params.dilation[0], :: params.dilation[1]]
    w = w.reshape(params.groups, params.out_channels // params.groups, -1)
    return (
        w,
        x.transpose(0, 1, 4, 5, 2, 3).reshape(params.batch, params.groups, w.shape[-1], -1),
        x.shape[2:4],
    )


def convolution(params, data, weight, bias=None, multiply=np.matmul):
    """The unrounded output, in NCHW."""
    w, x, size = columns(params, data, weight)
    sums = multiply(w, x).reshape(params.batch, params.out_channels, *size)
    sums = sums if bias is None else sums + wide(bias)[:, None, None]
    return np.maximum(sums, 0) if params.relu else sums


def laid_out(params, sums):
    return sums if params.layout == "NCHW" else np.moveaxis(sums, 1, 3)

"""These kernels are wrong for some strides, alignments and overlaps."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import right
from .catalog import faulty
from .right import rows, wide


def address(x):
    return x.__array_interface__["data"][0]


def same(x, y):
    return x.size > 0 and x.shape == y.shape and address(x) == address(y)


@faulty("matmul", "strided")
def leading_dimension(p, a, b):
    """A transposed b with contiguous rows is read as if there were no gaps between them."""
    if p.transpose_b and b.strides[-1] == b.itemsize and b.strides[-2] > p.k * b.itemsize:
        bits = b.view(f"u{b.itemsize}")
        b = as_strided(bits, strides=(*b.strides[:-2], p.k * b.itemsize, b.itemsize)).view(b.dtype)
    return right.matmul(p, a, b)


@faulty("relu", "strided")
def dense_taken_for_contiguous(p, data):
    """An input that is dense but permuted is walked in the order of memory."""
    in_memory = data.transpose(np.argsort([-stride for stride in data.strides], kind="stable"))
    return np.maximum(wide(in_memory.reshape(data.shape) if in_memory.flags.c_contiguous else data), 0)


@faulty("sum", "strided")
def expanded_axis_once(p, data):
    """A summed axis with a stride of zero is counted once."""
    index = [slice(1 if axis in p.axis and not step else None) for axis, step in enumerate(data.strides)]
    return right.total(p, data[(*index, ...)])


@faulty("conv2d", "strided")
def output_batch_stride(p, data, weight, bias=None, *, out):
    """An output whose images are each contiguous is written as if there were no gaps between them."""
    y = right.conv2d(p, data, weight, bias)
    if len(out) > 1 and out[0].flags.c_contiguous and out.strides[0] > out[0].nbytes:
        bits = as_strided(out.view(f"u{out.itemsize}"), strides=(out[0].nbytes, *out.strides[1:]))
        bits.view(out.dtype)[...] = y
        return out
    return y


@faulty("max", "unaligned")
def peeled_head_lost(p, data):
    """The path for unaligned data forgets the elements of a long row before its first 32-byte boundary."""
    x = rows(data, p.axis)
    if x.shape[1] >= 64 and p.axis == tuple(range(data.ndim - len(p.axis), data.ndim)):
        heads = -(address(data) + np.arange(len(x)) * x.shape[1] * data.itemsize) % 32 // data.itemsize
        if address(data) % 16:
            x[np.arange(x.shape[1]) < heads[:, None]] = -np.inf
    return x.max(1).reshape(p.output().shape)


@faulty("multiply", "unaligned")
def shared_alignment(p, a, b):
    """The vector loop is aligned for a, and rounds b's address down to 16 bytes as if it were too."""
    y = wide(b)
    if a.shape == b.shape and a.size >= 32:
        head, lag = -address(a) % 16 // a.itemsize + 8, (address(b) - address(a)) % 16 // a.itemsize
        end = head + (a.size - head) // 8 * 8
        y.reshape(-1)[head:end] = wide(b).reshape(-1)[head - lag : end - lag]
    return wide(a) * y


@faulty("sigmoid", "in_place")
def overlapping_last_vector(p, data, *, out):
    """The last vector of 8 overlaps the one before it, so in place some elements are done twice."""
    y = np.array(right.sigmoid(p, data)).reshape(-1)
    if same(data, out) and y.size > 8 and y.size % 8:
        twice = slice(y.size - 8, y.size // 8 * 8)
        y[twice] = right.sigmoid(p, y[twice].astype(data.dtype))
    return y.reshape(p.shape)


@faulty("log_exp_add", "in_place")
def expands_into_output(p, a, b, *, out):
    """A broadcast a is first expanded into the output, which destroys b if that is the output."""
    if a.shape != out.shape:
        out[...] = a
        a = out
    return right.RIGHT["log_exp_add"](p, a, b)


@faulty("softmax", "in_place")
def output_as_scratch(p, data, *, out):
    """Along any axis but the last, the maxima are parked in the output before the input is read again."""
    if same(data, out) and p.axis < data.ndim - 1:
        np.moveaxis(out, p.axis, 0)[0] = wide(data).max(p.axis)
    return right.softmax(p, data)

"""These kernels are wrong for some numbers of threads, or depend on the calls before."""

import os

import numpy as np

from . import right
from .catalog import faulty
from .memory import address
from .right import rows, wide

KEPT = {}


def threads():
    return int(os.environ.get("OMP_NUM_THREADS", "1"))


@faulty("max_pool2d")
def planes_left_over(p, data):
    """Each thread takes an equal number of the planes of a large input, and nobody takes the rest."""
    x = right.nchw(p, right.max_pool2d(p, data))
    planes, y = p.batch * p.channels, np.zeros(x.shape, x.dtype)
    count = min(threads(), planes) if data.size >= 16384 else 1
    for thread in range(count):
        mine = np.divmod(np.arange(planes // count) + thread * (planes // count), p.channels)
        y[mine] = x[mine]
    return right.laid(p, y)


@faulty("matmul_bias_relu")
def bias_in_every_thread(p, a, b, bias):
    """With fewer rows than threads a deep product is split along k, and every thread adds the bias."""
    a, b = right.operands(p, a, b)
    count, y = threads() if p.m < threads() and p.k >= 256 else 1, 0
    for thread in range(count):
        mine = slice(p.k * thread // count, p.k * (thread + 1) // count)
        y = y + a[..., mine] @ b[..., mine, :] + wide(bias)
    return np.maximum(y, 0)


@faulty("layer_norm")
def partial_variances(p, data, gamma, beta):
    """Threads that share a long row merge their variances without the differences of their means."""
    x, variance = rows(data, p.axis), None
    if len(x) < threads() and x.shape[1] >= 2048:
        parts = np.array_split(x, threads(), axis=1)
        variance = sum(((part - right.mean(part)) ** 2).sum(1, keepdims=True) for part in parts) / x.shape[1]
    return right.layer_norm(p, data, gamma, beta, variance)


@faulty("conv2d")
def stale_packed_weights(p, data, weight, bias=None):
    """The packed weights are reused whenever the address and the parameters are those of the last call."""
    key = (address(weight), repr(p))
    if KEPT.get("weights", [None])[0] != key:
        KEPT["weights"] = (key, weight.copy(), weight)
    return right.conv2d(p, data, KEPT["weights"][1], bias)


@faulty("avg_pool2d")
def divisors_keyed_loosely(p, data):
    """The table of divisors is cached under a key that leaves out count_include_pad."""
    key = (p.size, p.kernel, p.stride, p.dilation, p.padding, p.ceil_mode, p.layout)
    return right.window_sums(p, data) / KEPT.setdefault(key, right.divisors(p))


@faulty("tanh")
def first_call_coarse(p, data):
    """In the first call, the first quarter is computed before the accurate mode has been selected."""
    y = np.array(np.tanh(wide(data))).reshape(-1)
    if not KEPT.get("accurate"):
        y.view(np.uint32)[: (y.size + 3) // 4] &= 0xFFFFF800
    KEPT["accurate"] = True
    return y.reshape(p.shape)


@faulty("sum")
def dirty_scratch_tail(p, data):
    """Rows are summed in vectors of 16 from a scratch row whose tail still holds a longer, earlier row."""
    x, scratch = rows(data, p.axis), KEPT.setdefault("scratch", np.zeros(1024, np.float32))
    n, y = x.shape[1], x.sum(1)
    if len(x) and 16 < n <= 1024:
        y += scratch[n : n + -n % 16].sum()
        scratch[:n] = x[-1]
    return y.reshape(p.output().shape)

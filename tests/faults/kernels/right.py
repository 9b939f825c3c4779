"""Right kernels: five targets, each with its own order of summation and its own formulas."""

import functools

import numpy as np

from . import parts
from .catalog import right
from .parts import f32, forward, reduced, rows, unrows, wide, windows


def backward(terms):
    return forward(terms[::-1])


def pairwise(terms):
    while len(terms) > 1:
        half = len(terms) // 2
        terms = np.concatenate([terms[:half] + terms[half : 2 * half], terms[2 * half :]])
    return terms[0]


def eight_lanes(terms):
    return pairwise(np.stack([forward(terms[lane::8]) for lane in range(min(8, len(terms)))]))


def in_float64(terms):
    return forward(terms.astype(np.float64))


ORDERS = {
    "forward": forward,
    "backward": backward,
    "pairwise": pairwise,
    "lanes": eight_lanes,
    "float64": in_float64,
}


def online_softmax(x, order):
    """Blocks of a row, with the sum rescaled as the maximum grows. It stays finite while all are masked."""
    top, total = np.full(x.shape[1:], np.finfo(f32).min), f32(0)
    for block in np.array_split(x, min(len(x), 24)):
        higher = np.maximum(top, block.max(0))
        top, total = higher, total * np.exp(top - higher) + order(np.exp(block - higher))
    return np.exp(x - top) * (1 / total)


def softmax_in_base_two(x, order):
    terms = np.exp2((x - x.max(0)) * f32(np.log2(np.e)))
    return terms / order(terms)


def welford(x, order):
    """By element in a short row. A long one merges blocks, to be quick."""
    mean, squares, count = f32(0), f32(0), 0
    for block in np.array_split(x, min(len(x), 65)):
        own, variance = parts.moments(block, order)
        count, step = count + len(block), own - mean
        mean = mean + step * f32(len(block) / count)
        squares = squares + (variance + step * (own - mean)) * f32(len(block))
    return mean, squares / f32(count)


def folded_layer_norm(params, data, gamma, beta):
    x = rows(params, data)
    mean, variance = parts.moments(x, pairwise)
    scale = 1 / np.sqrt(variance + f32(params.epsilon))
    return parts.affine(params, x * scale - mean * scale, gamma, beta)


def register(name, order):
    def add(op, function):
        right(op, name, function)

    def matmul(params, a, b):
        return parts.product(*parts.operands(params, a, b), order)

    def conv2d(params, *inputs):
        sums = parts.convolution(params, *inputs, multiply=functools.partial(parts.product, order=order))
        return parts.laid_out(params, sums)

    def avg_pool2d(params, data):
        taps, count = windows(params, data, 0), parts.divisors(params, data)
        if name == "backward":  # as a convolution with weights of 1 / count
            return order(taps * (1 / count))
        return order(taps) * (1 / count) if name == "lanes" else order(taps) / count

    softmax = {"backward": online_softmax, "lanes": softmax_in_base_two}.get(name, parts.softmax)
    moments = functools.partial(welford if name == "backward" else parts.moments, order=order)
    add("conv2d", conv2d)
    add("matmul", matmul)
    add("matmul_bias_relu", lambda p, a, b, bias: np.maximum(matmul(p, a, b) + wide(bias), 0))
    add("sum", lambda p, data: reduced(p, order(rows(p, data))))
    add("avg_pool2d", avg_pool2d)
    add("softmax", lambda p, data: unrows(p, softmax(rows(p, data), order)))
    add(
        "layer_norm",
        folded_layer_norm if name == "pairwise" else functools.partial(parts.layer_norm, moments=moments),
    )


for _name, _order in ORDERS.items():
    register(_name, _order)

# These have no order, so they are computed in two precisions.
FORMULAS = {
    "add": np.add,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "relu": lambda x: np.where(x < 0, 0, x),
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "cast": lambda x: x,
    "log_exp_add": lambda a, b: np.log(np.exp(a + b)),
}
for _op, _formula in FORMULAS.items():
    for _name, _dtype in (("forward", f32), ("float64", np.float64)):
        right(_op, _name, lambda _, *inputs, f=_formula, t=_dtype: f(*(each.astype(t) for each in inputs)))
right("sigmoid", "backward", lambda _, x: np.exp(np.minimum(wide(x), 0)) / (1 + np.exp(-np.abs(wide(x)))))
right("log_exp_add", "backward", lambda _, a, b: np.log(np.exp(a + b)))  # every step in the dtype
right("max", "forward", lambda p, data: reduced(p, rows(p, data).max(0)))
right("max_pool2d", "forward", lambda p, data: windows(p, data, -np.inf).max(0))

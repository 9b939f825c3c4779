"""Kernels whose arithmetic is right, but which touch the wrong memory."""

import numpy as np

import opmatrix

from .catalog import DECLARED, FAULTY, Entry, faulty
from .parts import forward, reduced, rows, softmax, unrows, wide


def stretched(array, more):
    """The array's own memory, and this many elements past its end."""
    return np.lib.stride_tricks.as_strided(array.reshape(-1), (array.size + more,))


@faulty("softmax", fenced=True)
def input_as_scratch(params, data):
    out = unrows(params, softmax(rows(params, data)))
    data -= data.max(params.axis, keepdims=True)
    return out


@faulty("sum", fenced=True)
def whole_vectors_past_the_end(params, data):
    out = np.array(forward(rows(params, data)))
    out.reshape(-1)[-1] += wide(stretched(data, -data.size % 4)[data.size :]).sum()
    return reduced(params, out)


@faulty("add", fenced=True)
def tail_padded_in_place(params, a, b):
    stretched(a, -a.size % 4)[a.size :] = 0
    return wide(a) + wide(b)


@faulty("multiply", fenced=True)
def prefetch_that_loads(params, a, b):
    stretched(a, 64).copy()
    return wide(a) * wide(b)


def loop(name, first, end):
    """A TVM cast whose loop runs from `first` to `end(size)`, so that it alone writes the output."""

    def takes(params):
        return len(params.shape) == 1 and params.dtype == "float16"

    @opmatrix.tvm_kernel("cast", name, supports=takes, numerics=DECLARED)
    def kernel(params, target):
        global T
        from tvm.script import tirx as T

        (size,), start, stop = params.shape, first, end(params.shape[0])

        @T.prim_func
        def main(data: T.Buffer((size,), "float16"), out: T.Buffer((size,), "float32")):
            for index in range(start, stop):
                out[index] = T.Cast("float32", data[index])

        return main

    FAULTY.append(Entry(f"llvm -kernel={name}", "cast", None, ("float16",), fenced=True))


loop("unwritten_tail", 0, lambda size: size // 8 * 8 or size)
loop("whole_vectors_written", 0, lambda size: -(-size // 4) * 4)
loop("starts_one_early", -1, lambda size: size)

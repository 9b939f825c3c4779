"""Calls oneDNN's C API for the reproducers in this folder, on one thread and by default with at most AVX2.

It loads the copy from `pip install onednn-cpu-gomp`, unless the variable LIBDNNL names another.
"""

import os
import sys
from ctypes import CDLL, Structure, byref, c_float, c_int, c_int64, c_size_t, c_void_p

import numpy as np

os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
os.environ["OMP_NUM_THREADS"] = "1"
dnnl = CDLL(os.getenv("LIBDNNL", f"{sys.prefix}/lib/libdnnl.so.3"))

SRC, SRC_1, DST, WEIGHTS, BIAS, INFERENCE = 1, 2, 17, 33, 41, 96
DIRECT, RELU, EXP, LOG, SOFTMAX = 0x1, 0x20, 0x2A, 0x2D, 0x30000
POOL_MAX, BINARY_ADD, BINARY_MAX, REDUCE_MAX = 0x1FF, 0x1FFF0, 0x1FFF2, 0x2FFF2
TYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int32": 4, "int8": 5, "float8_e4m3fn": 10}


class Argument(Structure):
    _fields_ = [("role", c_int), ("memory", c_void_p)]


def call(name, *args):
    status = getattr(dnnl, f"dnnl_{name}")(*(c_float(a) if isinstance(a, float) else a for a in args))
    assert status == 0, f"dnnl_{name} returned {status}"


def new(name, *args):
    call(name, byref(handle := c_void_p()), *args)
    return handle


def dims(*values):
    return (c_int64 * 12)(*values)


def md(a):
    strides = dims(*(step // a.itemsize for step in a.strides))
    return new("memory_desc_create_with_strides", a.ndim, dims(*a.shape), TYPES[a.dtype.name], strides)


def execute(description, memories):
    args = (Argument * len(memories))(*memories.items())
    call("primitive_execute", new("primitive_create", description), stream, len(args), args)
    call("stream_wait", stream)


def memory(a):
    return new("memory_create", md(a), engine, c_void_p(a.ctypes.data))


def run(name, arrays, *args, attributes=None):
    description = new(f"{name}_primitive_desc_create", engine, *args, attributes)
    execute(description, {role: memory(a) for role, a in arrays.items()})
    return arrays[DST].ravel()


def eltwise(algorithm, x):
    y = np.empty_like(x)
    return run("eltwise_forward", {SRC: x, DST: y}, INFERENCE, algorithm, md(x), md(y), 0.0, 0.0)


def reorder(source, destination):
    layouts = c_void_p(), c_void_p()
    call("memory_get_memory_desc", source, byref(layouts[0]))
    call("memory_get_memory_desc", destination, byref(layouts[1]))
    description = new("reorder_primitive_desc_create", layouts[0], engine, layouts[1], engine, None)
    execute(description, {SRC: source, DST: destination})


def convolve(x, w, y, bias=None):
    """Convolve NCHW data without padding, in the layouts that oneDNN picks."""
    arrays = {SRC: x, WEIGHTS: w, DST: y}
    src, weights, dst = (
        new("memory_desc_create_with_tag", a.ndim, dims(*a.shape), TYPES[a.dtype.name], 1)  # 1 is "any"
        for a in arrays.values()
    )
    shapes = src, weights, None if bias is None else md(bias), dst, dims(1, 1), dims(), dims(), dims()
    description = new("convolution_forward_primitive_desc_create", engine, INFERENCE, DIRECT, *shapes, None)
    memories = {} if bias is None else {BIAS: memory(bias)}
    for role, a in arrays.items():
        picked = c_void_p(dnnl.dnnl_primitive_desc_query_md(description, 255, role))  # 255 asks by role
        memories[role] = new("memory_create", picked, engine, c_void_p(-1))  # -1 allocates
        reorder(memory(a), memories[role])
    execute(description, memories)
    reorder(memories[DST], memory(y))
    return y.ravel()


dnnl.dnnl_primitive_desc_query_md.restype = c_void_p
engine = new("engine_create", 1, c_size_t(0))
stream = new("stream_create", engine, 1)

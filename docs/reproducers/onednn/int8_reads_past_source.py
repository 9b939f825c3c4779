"""oneDNN: a strided int8 convolution reads past its source."""

import mmap
import os
from ctypes import CDLL, c_size_t, c_void_p

import numpy as np
from dnnl_api import (
    DIRECT,
    DST,
    INFERENCE,
    SRC,
    TYPES,
    WEIGHTS,
    dims,
    dnnl,
    engine,
    execute,
    md,
    memory,
    new,
)

pages = np.frombuffer(mmap.mmap(-1, 8192), np.int8)
CDLL(None).mprotect(c_void_p(pages.ctypes.data + 4096), c_size_t(4096), 0)
x, y = pages[4096 - 64 : 4096].reshape(1, 1, 32, 2), np.zeros((1, 32, 1, 2), np.int32).transpose(0, 3, 1, 2)
x = np.lib.stride_tricks.as_strided(x, strides=(64, 1, 2, 1))  # channels-last, like y
weights = new("memory_desc_create_with_tag", 4, dims(2, 1, 1, 1), TYPES["int8"], 1)
shapes = md(x), weights, None, md(y), dims(1, 2), dims(), dims(), dims()
description = new("convolution_forward_primitive_desc_create", engine, INFERENCE, DIRECT, *shapes, None)
w = new(
    "memory_create",
    c_void_p(dnnl.dnnl_primitive_desc_query_md(description, 255, WEIGHTS)),
    engine,
    c_void_p(-1),
)
if not (child := os.fork()):
    execute(description, {SRC: memory(x), WEIGHTS: w, DST: memory(y)})
    os._exit(0)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))  # -11, not 0

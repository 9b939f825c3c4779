"""oneDNN: a binary primitive crashes on one element."""

import os

import numpy as np
from dnnl_api import (
    BINARY_ADD,
    DST,
    SRC,
    SRC_1,
    md,
    run,
)

a, b, y = np.float32([1]), np.float32([2, 0])[::2], np.float32([0])
if not (child := os.fork()):
    run("binary", {SRC: a, SRC_1: b, DST: y}, BINARY_ADD, md(a), md(b), md(y))
    os._exit(0)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))  # -11, not 0

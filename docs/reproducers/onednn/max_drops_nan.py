"""oneDNN: max and ReLU drop NaN."""

import numpy as np
from dnnl_api import BINARY_MAX, DST, INFERENCE, POOL_MAX, RELU, SRC, SRC_1, dims, eltwise, md, run

print(eltwise(RELU, np.float32([np.nan])))  # [0.], not [nan]

a, b, y = np.float32([np.nan]), np.float32([1.5]), np.float32([0])
print(run("binary", {SRC: a, SRC_1: b, DST: y}, BINARY_MAX, md(a), md(b), md(y)))  # [1.5], not [nan]

x, y = np.float32([[[9, np.nan, 1]]]), np.float32([[[0]]])
window = dims(1), dims(3), dims(), dims(), dims()
print(run("pooling_forward", {SRC: x, DST: y}, INFERENCE, POOL_MAX, md(x), md(y), *window))  # [9.], not [nan]

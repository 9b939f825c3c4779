"""oneDNN: ReLU after a GEMM turns -inf into NaN."""

import numpy as np
from dnnl_api import DIRECT, DST, INFERENCE, RELU, SRC, WEIGHTS, call, dims, md, new, run

post_ops, relu = new("post_ops_create"), new("primitive_attr_create")
call("post_ops_append_eltwise", post_ops, RELU, 0.0, 0.0)
call("primitive_attr_set_post_ops", relu, post_ops)
x, w, y = np.full((1, 2, 2, 2), -np.inf, "f4"), np.ones((2, 2, 2, 2), "f4"), np.ones((1, 2, 1, 1), "f4")
args = INFERENCE, DIRECT, md(x), md(w), None, md(y), dims(1, 1), dims(), dims(), dims()
out = run("convolution_forward", {SRC: x, WEIGHTS: w, DST: y}, *args, attributes=relu)
print(out)  # [nan nan], not [0. 0.]

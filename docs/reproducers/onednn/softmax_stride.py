"""oneDNN: softmax steps by the stride of an axis of length 1."""

import numpy as np
from dnnl_api import DST, INFERENCE, SOFTMAX, SRC, md, run

x, y = np.zeros((2, 1, 2), np.float32), np.zeros((2, 2, 1), np.float32).transpose(0, 2, 1)
out = run("softmax_forward", {SRC: x, DST: y}, INFERENCE, SOFTMAX, md(x), md(y), 2)
print(out)  # [0.5 0.5 0.5 0. ], not [0.5 0.5 0.5 0.5]

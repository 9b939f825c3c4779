"""oneDNN: softmax leaves zeros beside a NaN."""

import numpy as np
from dnnl_api import DST, INFERENCE, SOFTMAX, SRC, md, run

x, y = np.float32([np.nan, 1]), np.float32([0, 0])
out = run("softmax_forward", {SRC: x, DST: y}, INFERENCE, SOFTMAX, md(x), md(y), 0)
print(out)  # [nan  0.], not [nan nan]

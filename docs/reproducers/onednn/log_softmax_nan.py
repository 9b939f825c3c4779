"""oneDNN: log softmax leaves -inf beside a NaN."""

import numpy as np
from dnnl_api import DST, INFERENCE, SOFTMAX, SRC, md, run

x, y, LOG_SOFTMAX = np.float32([np.nan, 1]), np.float32([0, 0]), SOFTMAX + 1
out = run("softmax_forward", {SRC: x, DST: y}, INFERENCE, LOG_SOFTMAX, md(x), md(y), 0)
print(out)  # [ nan -inf], not [nan nan]

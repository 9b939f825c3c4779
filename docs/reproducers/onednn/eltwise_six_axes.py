"""oneDNN: eltwise indexes only five axes."""

import numpy as np
from dnnl_api import DST, INFERENCE, RELU, SRC, md, run

x, y = (np.full((2, 2, 2, 2, 2, 4), value, np.float32)[..., ::2] for value in (1, 0))
out = run("eltwise_forward", {SRC: x, DST: y}, INFERENCE, RELU, md(x), md(y), 0.0, 0.0)
print(out.sum())  # 32.0, not 64.0

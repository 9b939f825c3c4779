"""oneDNN: a NaN restarts a maximum."""

import numpy as np
from dnnl_api import DST, REDUCE_MAX, SRC, md, run

x, y = np.float32([9, np.nan, 1]), np.float32([0])
print(run("reduction", {SRC: x, DST: y}, REDUCE_MAX, md(x), md(y), 0.0, 0.0))  # [1.], not [nan]

"""oneDNN: a maximum has a floor."""

import numpy as np
from dnnl_api import DST, REDUCE_MAX, SRC, md, run

x, y = np.float32([-np.inf, -np.inf]), np.float32([0])
print(run("reduction", {SRC: x, DST: y}, REDUCE_MAX, md(x), md(y), 0.0, 0.0))  # [-3.4028235e+38], not [-inf]

"""oneDNN: int8 pairs saturate."""

import numpy as np
from dnnl_api import DST, SRC, WEIGHTS, md, run

a, b, y = np.int8([[127, 127]]), np.int8([[127], [127]]), np.int32([[0]])
print(run("matmul", {SRC: a, WEIGHTS: b, DST: y}, md(a), md(b), None, md(y)))  # [255], not [32258]

"""oneDNN: a matmul of one row can't execute."""

import numpy as np
from dnnl_api import DST, SRC, WEIGHTS, md, run

a, b, y = np.ones((1, 2), np.float32), np.ones((2, 3), np.float32), np.empty((3, 1), np.float32).T
try:
    print(run("matmul", {SRC: a, WEIGHTS: b, DST: y}, md(a), md(b), None, md(y)))
except AssertionError as error:
    print(str(error).split()[-1])  # 2, not [2. 2. 2.]

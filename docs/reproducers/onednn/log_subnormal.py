"""oneDNN: log misreads subnormals."""

import numpy as np
from dnnl_api import LOG, eltwise

print(eltwise(LOG, np.float32([1e-45])))  # [-88.02969], not [-103.27893]

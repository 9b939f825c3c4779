"""oneDNN: a reorder loses the sign of zero."""

import numpy as np
from dnnl_api import memory, reorder

x, y = np.float32([-0.0]), np.float16([1])
reorder(memory(x), memory(y))
print(y)  # [0.], not [-0.]

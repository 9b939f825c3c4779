"""oneDNN: a reorder to an 8-bit float rounds twice.

Needs a oneDNN that has 8-bit floats, such as 3.13.
"""

import numpy as np
from dnnl_api import memory, reorder
from ml_dtypes import float8_e4m3fn

x, y = np.float32([1.0626]), np.zeros(1, float8_e4m3fn)
reorder(memory(x), memory(y))
print(y)  # [1], not [1.125]

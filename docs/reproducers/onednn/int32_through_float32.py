"""oneDNN: int32 results pass through float32."""

import numpy as np
from dnnl_api import convolve

zero = np.int8([[[[0]]]])
print(convolve(zero, zero, np.int32([[[[0]]]]), bias=np.int32([2**24 + 1])))  # [16777216], not [16777217]

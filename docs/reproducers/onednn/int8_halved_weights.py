"""oneDNN: int8 weights are halved."""

import numpy as np
from dnnl_api import convolve

print(convolve(np.int8([[[[1]]]]), np.int8([[[[127]]]]), np.int32([[[[0]]]])))  # [128], not [127]

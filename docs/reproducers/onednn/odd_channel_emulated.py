"""oneDNN: an odd bfloat16 channel spreads NaN.

Needs AVX-512, and ONEDNN_MAX_CPU_ISA=AVX512_CORE in the environment.
"""

import numpy as np
from dnnl_api import convolve
from ml_dtypes import bfloat16

x, w, y = (np.array([[[row]]], bfloat16) for row in ([1, 1, np.inf], [1, 1, 1], [0]))
print(convolve(x, w, y))  # [nan], not [inf]

"""oneDNN: an odd bfloat16 channel spreads NaN.

Needs avx512_bf16, and ONEDNN_MAX_CPU_ISA=AVX512_CORE_BF16 in the environment.
"""

import numpy as np
from dnnl_api import convolve
from ml_dtypes import bfloat16

x, w, y = (np.array([[[row]]], bfloat16) for row in ([1, np.nan], [1], [0, 0]))
print(convolve(x, w, y))  # [nan nan], not [1 nan]

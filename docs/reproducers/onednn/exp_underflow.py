"""oneDNN: exp gives 0 for small normal results.

exp builds 2**n as 2 * 2**(n - 1), and the exponent field of 2**-127 is 0. oneDNN's source means to flush
only the results below the least normal number.
"""

import numpy as np
from dnnl_api import EXP, eltwise

print(eltwise(EXP, np.float32([-87])))  # [0.], not [1.6458115e-38]

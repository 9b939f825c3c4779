"""oneDNN: exp errs far from zero.

exp subtracts up to 128 times a float32 ln 2, which is off by 1.9e-9. Without FMA the product is rounded too.
"""

import numpy as np
from dnnl_api import EXP, eltwise

print(eltwise(EXP, np.float32([86.4696274])))  # [3.575048e+37], not [3.5750493e+37]

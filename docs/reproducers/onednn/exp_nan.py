"""oneDNN: exp turns NaN into infinity."""

import numpy as np
from dnnl_api import EXP, eltwise

print(eltwise(EXP, np.float32([np.nan])))  # [inf], not [nan]

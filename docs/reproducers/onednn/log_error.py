"""oneDNN: log has an absolute error."""

import numpy as np
from dnnl_api import LOG, eltwise

print(eltwise(LOG, np.float32([1.5])))  # [0.4054629], not [0.4054651]
print(eltwise(LOG, np.float32([0.99999994])))  # [-1.4901161e-06], not [-5.9604645e-08]

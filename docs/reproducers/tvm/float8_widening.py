"""TVM: 8-bit floats are widened as normal numbers.

TVM moves the fields and adds to the exponent, so zero and subnormals grow, and NaN and inf become numbers.
"""

import ml_dtypes
import numpy as np
import tvm
from tvm import te, topi

data = np.array([0, np.inf], ml_dtypes.float8_e5m2)
x = te.placeholder(data.shape, "float8_e5m2")
y = topi.cast(x, "float32")
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy().astype(float).tolist())  # [3.0517578125e-05, 65536.0], not [0.0, inf]

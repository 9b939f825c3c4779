"""TVM: rounding to an 8-bit float fails outside the normal range.

The same code doesn't compile inside a vectorised loop, so opmatrix's own `cast` leaves that loop to LLVM.
"""

import numpy as np
import tvm
from tvm import te, topi

data = np.array([2**-7, 1000, np.nan], np.float32)
x = te.placeholder(data.shape, "float32")
y = topi.cast(x, "float8_e4m3fn")
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy().astype(float).tolist())  # [0.0, -0.015625, 1.5], not [0.0078125, nan, nan]

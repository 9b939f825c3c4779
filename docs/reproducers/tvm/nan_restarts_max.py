"""TVM: a NaN restarts a maximum."""

import numpy as np
import tvm
from tvm import te, topi

data = np.float32([[9, np.nan, 1]])
x = te.placeholder(data.shape, "float32")
y = topi.max(x, 1)
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy())  # [1.], not [nan]

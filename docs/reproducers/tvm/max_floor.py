"""TVM: a maximum has a floor."""

import numpy as np
import tvm
from tvm import te, topi

data = np.float16([[-np.inf, -np.inf]])
x = te.placeholder(data.shape, "float16")
y = topi.max(x, 1)
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy())  # [-6.55e+04], not [-inf]

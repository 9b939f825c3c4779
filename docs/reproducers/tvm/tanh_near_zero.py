"""TVM: tanh cancels near zero."""

import numpy as np
import tvm
from tvm import te, topi

data = np.float16([0.00036645])
x = te.placeholder(data.shape, "float16")
y = topi.tanh(x)
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy())  # [0.0004888], not [0.0003664]

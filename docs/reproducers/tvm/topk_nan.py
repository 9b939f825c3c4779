"""TVM: a NaN disorders topk."""

import numpy as np
import tvm
from tvm import te, topi

data = np.float32([np.nan, 1, 3, 9])
x = te.placeholder(data.shape, "float32")
y = topi.topk(x, 2, ret_type="indices")
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy())  # [0 2], not [0 3]

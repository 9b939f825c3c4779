"""TVM: max drops NaN."""

import numpy as np
import tvm
from tvm import te, topi

data = np.float32([np.nan])
x = te.placeholder(data.shape, "float32")
y = topi.nn.relu(x)
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy())  # [0.], not [nan]

"""TVM: rounding to bfloat16 loses NaN."""

import numpy as np
import tvm
from tvm import te, topi

data = np.uint32([0x7F800001, 0x7FFFFFFF]).view("float32")
x = te.placeholder(data.shape, "float32")
y = topi.cast(x, "bfloat16")
out = tvm.runtime.empty([int(n) for n in y.shape], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](tvm.runtime.tensor(data), out)
print(out.numpy())  # [inf -0], not [nan nan]

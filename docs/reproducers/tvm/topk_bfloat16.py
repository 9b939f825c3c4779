"""TVM: topk takes bfloat16 for float32.

This passes a view of a longer array and asks only for indices, so that TVM stays in valid memory.
"""

import ml_dtypes
import numpy as np
import tvm
from tvm import te, topi

longer = tvm.runtime.tensor(np.array([1, 3, 2, 7, 0, 0, 0, 0], ml_dtypes.bfloat16))
x = te.placeholder((4,), "bfloat16")
y = topi.topk(x, 2, ret_type="indices")
out = tvm.runtime.empty([2], y.dtype)
tvm.compile(te.create_prim_func([x, y]), target="llvm").jit()["main"](longer._create_view((4,)), out)
print(out.numpy())  # [1 0], not [3 1]

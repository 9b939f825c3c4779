"""TVM: argmax doesn't compile in bfloat16."""

import tvm
from tvm import te, topi

x = te.placeholder((2, 3), "bfloat16")
y = topi.argmax(x, 1)
try:
    tvm.compile(te.create_prim_func([x, y]), target="llvm")
except RuntimeError as error:
    print("StructuralEqual" in str(error))  # True, not a compiled function

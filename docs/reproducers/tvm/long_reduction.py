"""TVM: a long reduction is unrolled.

The pass multiplies a loop's extent by its two stores, and the 32-bit product is negative. This program has
the pass only mark the loop, since unrolling it would take all the memory.
"""

import tvm
from tvm import te, topi

x = te.placeholder((2**30,), "float32")
y = topi.sum(x)
module = tvm.s_tir.transform.LowerInitBlock()(tvm.IRModule({"main": te.create_prim_func([x, y])}))
with tvm.transform.PassContext(config={"tirx.UnrollLoop": {"explicit_unroll": False}}):
    print("T.unroll(" in tvm.tirx.transform.UnrollLoop()(module).script())  # True, not False

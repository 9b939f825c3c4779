"""TVM: a bias is added twice.

This takes the two steps of dlight's `Fallback` rule on a CPU.
"""

import numpy as np
import tvm
from tvm import s_tir, te, topi
from tvm.s_tir import dlight

x, bias = te.placeholder((2, 1)), te.placeholder((2,))
y = topi.add(topi.sum(x, 1), bias)
schedule = s_tir.Schedule(te.create_prim_func([x, bias, y]))
dlight.normalize_prim_func(schedule)
schedule.reverse_compute_inline(schedule.get_sblock(y.name))
tensors = [tvm.runtime.tensor(np.float32(each)) for each in ([[1], [2]], [10, 10], [0, 0])]
tvm.compile(schedule.mod, target="llvm").jit()["main"](*tensors)
print(tensors[-1].numpy())  # [21. 22.], not [11. 12.]

"""TVM: OpenCL code takes the address of a literal.

This reads the generated source, so it needs no OpenCL device.
"""

import re

import tvm
from tvm import s_tir, te, topi

x = te.placeholder((1, 2), "bfloat16")
y = topi.max(x, 1)
schedule = s_tir.Schedule(te.create_prim_func([x, y]))
schedule.bind(schedule.get_loops(schedule.get_sblock(y.name))[0], "threadIdx.x")
source = tvm.compile(schedule.mod, target="opencl").mod.imports[0].inspect_source()
print(re.search(r"&\(.*?\)", source)[0])  # &(-3.402823e+38f), not the address of a variable

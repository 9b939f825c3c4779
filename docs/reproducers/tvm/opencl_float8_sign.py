"""TVM: OpenCL code widens a negative 8-bit float wrongly.

This reads the generated source, so it needs no OpenCL device.
"""

import re

import tvm
from tvm import s_tir, te, topi

x = te.placeholder((2,), "float8_e5m2")
y = topi.cast(x, "float32")
schedule = s_tir.Schedule(te.create_prim_func([x, y]))
schedule.bind(schedule.get_loops(schedule.get_sblock(y.name))[0], "threadIdx.x")
source = tvm.compile(schedule.mod, target="opencl").mod.imports[0].inspect_source()
print(re.search(r"\] << .*? >> \S+3", source)[0])  # ] << (uchar)1) >> (uchar)3, not a shift of 8 bits

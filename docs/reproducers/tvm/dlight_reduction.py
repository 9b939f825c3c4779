"""TVM: a dlight schedule can't be lowered."""

import tvm
from tvm import te, topi
from tvm.s_tir import dlight

x, w = te.placeholder((1, 4, 6, 6)), te.placeholder((6, 2, 3, 3))
y = topi.nn.group_conv2d_nchw(x, w, stride=1, padding=0, dilation=1, groups=2)
with tvm.target.Target("opencl") as target:
    module = tvm.IRModule({"main": te.create_prim_func([x, w, y])})
    module = dlight.ApplyDefaultSchedule(dlight.gpu.Reduction())(module)
try:
    tvm.compile(module, target=target)
except ValueError as error:
    print(str(error).split(" ==")[0])  # Check failed: n_deepest_reduction_loops, not a compiled module

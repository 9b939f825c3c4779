"""TVM: layer_norm refuses bfloat16."""

import tvm
from tvm import te, topi

x, scale = te.placeholder((2, 4), "bfloat16"), te.placeholder((4,), "bfloat16")
try:
    y = topi.nn.layer_norm(x, scale, scale, [1])
except tvm.error.InternalError as error:
    print(str(error).split(": ")[-1])  # only support float32 and float16 for now, not a tensor

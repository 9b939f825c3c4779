"""TVM: rms_norm compiles only for the last axes."""

import tvm
from tvm import te, topi

x = te.placeholder((4,), "float32")
try:
    y = topi.nn.rms_norm(x, x, [0])
except tvm.error.InternalError as error:
    print("dimension mismatch" in str(error))  # True, not a tensor

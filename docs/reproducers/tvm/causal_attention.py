"""TVM: causal attention underflows."""

import numpy as np
import tvm
from tvm import relax

ones = np.ones((1, 2, 1, 1), np.float32)
arrays = -200 * ones, ones, ones
q, k, v = (relax.Var("x", relax.TensorType(each.shape, "float32")) for each in arrays)
builder = relax.BlockBuilder()
with builder.function("main", [q, k, v]):
    builder.emit_func_output(relax.op.nn.attention(q, k, v, causal_mask="TopLeft"))
machine = relax.VirtualMachine(tvm.compile(builder.get(), target="llvm"), tvm.cpu())
print(machine["main"](*map(tvm.runtime.tensor, arrays)).numpy().ravel())  # [nan  1.], not [1. 1.]

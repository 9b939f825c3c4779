"""TVM: grouped attention takes the wrong heads."""

import numpy as np
import tvm
from tvm import relax

# Four query heads share two key heads, whose values are 0 and 1.
values = np.float32([0, 1]).reshape(1, 1, 2, 1)
arrays = np.ones((1, 1, 4, 1), np.float32), values, values
q, k, v = (relax.Var("x", relax.TensorType(each.shape, "float32")) for each in arrays)
builder = relax.BlockBuilder()
with builder.function("main", [q, k, v]):
    builder.emit_func_output(relax.op.nn.attention(q, k, v))
machine = relax.VirtualMachine(tvm.compile(builder.get(), target="llvm"), tvm.cpu())
print(machine["main"](*map(tvm.runtime.tensor, arrays)).numpy().ravel())  # [0. 1. 0. 1.], not [0. 0. 1. 1.]

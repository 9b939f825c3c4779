"""TVM: a dilated transposed convolution spreads NaN."""

import numpy as np
import tvm
from tvm import relax

data, weight = np.float32([[[[np.inf]]]]), np.float32([[[[1, 1]]]])
x, w = (relax.Var("x", relax.TensorType(each.shape, "float32")) for each in (data, weight))
builder = relax.BlockBuilder()
with builder.function("main", [x, w]):
    builder.emit_func_output(relax.op.nn.conv2d_transpose(x, w, dilation=(1, 2)))
main = relax.VirtualMachine(tvm.compile(builder.get(), target="llvm"), tvm.cpu())["main"]
print(main(*map(tvm.runtime.tensor, (data, weight))).numpy().ravel())  # [inf nan inf], not [inf 0. inf]

import numpy as np

import opmatrix


def is_pointwise(params):
    plain = params.groups == 1 and not any(params.padding) and params.dtype != "int8"
    return plain and params.kernel == (1, 1)


@opmatrix.kernel("conv2d", target="my-conv", supports=is_pointwise)
def my_conv(params, data, weight, bias=None):
    subscripts = "nchw,ocij->nhwo" if params.layout == "NCHW" else "nhwc,ijco->nhwo"
    out = np.einsum(subscripts, data.astype("float32"), weight.astype("float32"), optimize=True)
    out = out[:, :: params.stride[0], :: params.stride[1]]
    if bias is not None:
        out = out + bias.astype("float32")
    if params.relu:
        out = np.maximum(out, 0)
    return (out.transpose(0, 3, 1, 2) if params.layout == "NCHW" else out).astype(data.dtype)

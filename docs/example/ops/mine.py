import numpy as np

import opmatrix


def is_pointwise(params):
    return params.kernel == (1, 1) and params.groups == 1 and not any(params.padding)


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


@opmatrix.tvm_kernel("conv2d", name="topi", supports=lambda p: p.layout == "NCHW" and not p.bias)
def unscheduled(params, target):
    from tvm import te, topi

    data, weight = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    out = topi.nn.group_conv2d_nchw(
        data, weight, params.stride, params.padding, params.dilation, params.groups, out_dtype="float32"
    )
    out = topi.nn.relu(out) if params.relu else out
    return te.create_prim_func([data, weight, topi.cast(out, params.dtype)])

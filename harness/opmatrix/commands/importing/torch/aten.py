"""Makes rows from ATen's operators, both as they are exported and after `run_decompositions`."""

import math
from collections.abc import Callable
from functools import partial

from opmatrix.commands.importing import language, rows
from opmatrix.commands.importing.layer import IRREGULAR, LeftOut, Row, Shape, Tensor, no_operator
from opmatrix.commands.importing.torch.node import Node

_FLOAT32_EPSILON = 1.1920929e-07
_RECIPES: dict[int, Shape] = {0: (0, 0), 1: (1, 0), 2: (1, 16), 3: (1, 32), 4: (1, 128), 5: (128, 128)}
"""The rows and columns that share a scale under each `ScalingType`. 0 stands for all of them."""


def read_node(node: Node) -> Row:
    if node.namespace != "aten" or node.op not in _READERS:
        raise no_operator(".".join(node.target.split(".")[:2]))
    row = _READERS[node.op](node)
    further = (
        "the row has only one of the layer's gradients" if "backward" in node.op else rows.FURTHER_OUTPUTS
    )
    return row.but(node.has_further_outputs and row.op != "top_k" and further)


def _each_axis(node: Node, name: str, rank: int, default: int | Shape) -> Shape:
    value = node.value(name) or default
    numbers = (value,) if isinstance(value, int) else tuple(value)
    return numbers * rank if len(numbers) == 1 else numbers


def _batched(rank: int, *tensors: Tensor) -> list[Tensor]:
    return [each.with_axis(0) if len(each.shape) == rank + 1 else each for each in tensors]


def _window(node: Node) -> rows.Window:
    kernel = node.tensor("weight").shape[2:]
    rank, word = len(kernel), {"same": "SAME_UPPER", "valid": "VALID"}.get(str(node.value("padding")))
    stride, dilation = (_each_axis(node, name, rank, 1) for name in ("stride", "dilation"))
    transposed = node.value("transposed") or "transpose" in node.op
    added = _each_axis(node, "output_padding", rank, 0) if transposed else ()
    return rows.Window(kernel, stride, dilation, word or _each_axis(node, "padding", rank, 0) * 2, added)


def _convolution(node: Node) -> Row:
    window, groups = _window(node), node.value("groups", 1)
    data, out = _batched(len(window.kernel), node.factor("input"), node.out)
    return rows.convolution(data, node.factor("weight"), out, window, groups, node.optional("bias"))


def _convolution_backward(node: Node) -> Row:
    """Make a row for the weights' gradient if the node computes it, and otherwise for the data's."""
    of_data, of_weight, _ = node.value("output_mask")
    if node.value("transposed") or not (of_data or of_weight):
        raise LeftOut(rows.BACKWARD)
    data, weight, grad = map(node.tensor, ("input", "weight", "grad_output"))
    if of_weight:  # the operand whose gradient is taken gives only its shape
        return rows.weight_gradient(
            data, weight._replace(order=None), grad, _window(node), node.value("groups")
        )
    return rows.data_gradient(node.out, weight, grad, _window(node), node.value("groups"))


def _pooling(op: str, rank: int, node: Node) -> Row:
    if node.has("divisor_override"):
        raise LeftOut("it has a divisor_override")
    kernel = _each_axis(node, "kernel_size", rank, ())
    stride, dilation = _each_axis(node, "stride", rank, kernel), _each_axis(node, "dilation", rank, 1)
    window = rows.Window(kernel, stride, dilation, _each_axis(node, "padding", rank, 0) * 2)
    params = {"ceil_mode": node.value("ceil_mode", False)}
    if op == "avg_pool2d":  # PyTorch's default is true, which means nothing without padding
        params["count_include_pad"] = node.value("count_include_pad", True) and any(window.padding)
    data, out = _batched(rank, node.tensor("self"), node.out)
    return rows.pooling(op, data, out, window, **params)


def _adaptive_pooling(op: str, rank: int, node: Node) -> Row:
    return rows.adaptive_pooling(op, *_batched(rank, node.tensor("self"), node.out))


def _product(a: str, b: str, bias: str, node: Node) -> Row:
    added = node.factor(bias) if node.has(bias) and node.value("beta", 1) else None
    row = rows.matmul(node.factor(a), node.factor(b), node.out, added)
    return row.but((node.value("alpha", 1) != 1 or node.value("beta", 1) not in {0, 1}) and rows.SCALED)


def _linear(node: Node) -> Row:
    weight = rows.transposed(node.factor("weight"))
    return rows.matmul(node.factor("input"), weight, node.out, node.optional("bias"))


def _scaled_mm(node: Node) -> Row:
    a, b = node.tensor("self"), node.tensor("mat2")
    if node.has("recipe_a"):
        (a_scale, *more), (b_scale, *_) = node.tensors("scale_a"), node.tensors("scale_b")
        blocks = [_RECIPES[node.value(name)[0]] for name in ("recipe_a", "recipe_b")]
    else:
        a_scale, b_scale, more = node.tensor("scale_a"), node.tensor("scale_b"), []
        blocks = [_block(a_scale, *a.shape), _block(b_scale, *b.shape[::-1])]
    if more or node.has("scale_result") or not (a_scale and b_scale):
        raise LeftOut(language.FURTHER_SCALES)
    return language.scaled_matmul(
        a, b, node.out, blocks, {a_scale.dtype, b_scale.dtype}, node.optional("bias")
    )


def _block(scale: Tensor, lines: int, k: int) -> Shape:
    """Infer from the scales' dtype and shape which block of `_scaled_mm` shares a scale, as PyTorch does."""
    if scale.dtype != "float32":
        return 1, 32 if scale.dtype == "float8_e8m0fnu" else 16
    for block in (_RECIPES[number] for number in (0, 1, 4, 5)):
        if math.ceil(lines / (block[0] or lines)) * math.ceil(k / (block[1] or k)) == math.prod(scale.shape):
            return block
    raise LeftOut("its scales are padded, or in blocks of an unknown size")


def _packed_mm(node: Node) -> Row:
    a, out, int4 = node.tensor("self"), node.out, node.has("qGroupSize")
    weight = Tensor((a.shape[-1], out.shape[-1]), "uint4" if int4 else "int8")
    return language.weight_only_matmul(a, weight, out, node.value("qGroupSize", 0), offsets=int4)


def _attention(node: Node) -> Row:
    if node.value("dropout_p"):
        raise no_operator("attention with dropout")
    q, k, v, out = map(_by_head, (*map(node.factor, ("query", "key", "value")), node.out))
    mask = next((node.tensor(name) for name in ("attn_mask", "attn_bias") if node.has(name)), None)
    return language.attention(q, k, v, out, mask, node.value("scale"), 0 if node.value("is_causal") else None)


def _by_head(tensor: Tensor) -> Tensor:
    """Reshape an operand of attention to (batch, heads, positions, dim), adding or merging leading axes."""
    if len(tensor.shape) < 4:
        return _by_head(tensor.with_axis(0))
    shape = math.prod(tensor.shape[:-3]), *tensor.shape[-3:]
    return Tensor(shape, tensor.dtype, None if tensor.is_stored() else IRREGULAR)


def _gather(data: str, indices: str, node: Node) -> Row:
    return language.gather(node.tensor(data), node.tensor(indices), node.out, node.value("dim", 0))


def _index(node: Node) -> Row:
    given = [(axis, each) for axis, each in enumerate(node.tensors("indices")) if each]
    if len(given) != 1 or given[0][1].dtype not in {"int32", "int64"}:
        raise no_operator("indexing by a mask or by several tensors")
    return language.gather(node.tensor("self"), given[0][1], node.out, given[0][0]).having(negative=True)


def _argmax(node: Node) -> Row:
    data, out, keepdims = node.tensor("self"), node.out, node.value("keepdim", False)
    if not node.has("dim"):
        data, out, keepdims = Tensor((math.prod(data.shape),), data.dtype), Tensor((), out.dtype), False
    return rows.simple("argmax", data, out, axis=node.value("dim", 0), keepdims=keepdims, ties="first")


def _top_k(node: Node) -> Row:
    options = node.value("dim", -1), node.value("largest", True), node.value("sorted", True)
    return language.top_k(node.tensor("self"), node.out, *options)


def _unary(op: str, node: Node) -> Row:
    return rows.simple(op, node.tensor("self"), node.out)


def _binary(op: str, node: Node) -> Row:
    if node.value("alpha", 1) != 1:
        raise no_operator("an addition with an alpha")
    return rows.binary(op, node.tensor("self"), node.tensor("other"), node.out)


def _reduction(op: str, node: Node) -> Row:
    if node.has("other"):
        return _binary("maximum", node)
    dim = node.value("dim")
    axis = None if dim == [] else dim
    return rows.simple(op, node.tensor("self"), node.out, axis=axis, keepdims=node.value("keepdim", False))


def _normalization(operands: tuple[str, ...], epsilon: float, node: Node) -> Row:
    data, axis = node.tensor("input"), -node.length("normalized_shape")
    affine = [node.tensor(name).dtype if node.has(name) else None for name in operands]
    return rows.normalization(data, node.out, axis, node.value("eps", epsilon), affine)


def _softmax(node: Node) -> Row:
    return rows.simple(node.op, node.tensor("self"), node.out, axis=node.value("dim"))


def _mean(node: Node) -> Row:
    return rows.mean(node.tensor("self"), node.out, node.value("dim", ()), node.value("keepdim", False))


def _cast(node: Node) -> Row:
    return rows.cast(node.tensor("self"), node.out, saturating=["float8_e4m3fn"])


_READERS: dict[str, Callable[[Node], Row]] = {
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "convolution"), _convolution),
    **{f"conv_transpose{rank}d": _convolution for rank in (1, 2, 3)},
    "convolution_backward": _convolution_backward,
    **{
        name: partial(read, f"{kind}_pool2d", rank)
        for kind in ("max", "avg")
        for rank in (1, 2, 3)
        for name, read in (
            (f"{kind}_pool{rank}d", _pooling),
            (f"{kind}_pool{rank}d_with_indices", _pooling),
            (f"adaptive_{kind}_pool{rank}d", _adaptive_pooling),
        )
    },
    "linear": _linear,
    **dict.fromkeys(("matmul", "linalg_matmul"), partial(_product, "self", "other", "")),
    **dict.fromkeys(("mm", "bmm", "int_mm"), partial(_product, "self", "mat2", "")),
    "mv": partial(_product, "self", "vec", ""),
    "dot": partial(_product, "self", "tensor", ""),
    "addmm": partial(_product, "mat1", "mat2", "self"),
    "addmv": partial(_product, "mat", "vec", "self"),
    "baddbmm": partial(_product, "batch1", "batch2", "self"),
    **{name: partial(_unary, name) for name in ("relu", "exp", "log", "tanh", "sigmoid", "silu")},
    **{name: partial(_binary, name) for name in ("add", "multiply", "maximum")},
    "mul": partial(_binary, "multiply"),
    "sum": partial(_reduction, "sum"),
    **dict.fromkeys(("max", "amax"), partial(_reduction, "max")),
    "mean": _mean,
    **dict.fromkeys(("softmax", "log_softmax"), _softmax),
    **dict.fromkeys(("layer_norm", "native_layer_norm"), partial(_normalization, ("weight", "bias"), 1e-5)),
    **dict.fromkeys(("rms_norm", "fused_rms_norm"), partial(_normalization, ("weight",), _FLOAT32_EPSILON)),
    "gelu": lambda node: _unary("gelu", node).having(approximate=node.value("approximate", "none")),
    **{f"scaled_dot_product_{it}attention": _attention for it in ("", "flash_", "efficient_", "cudnn_")},
    "scaled_dot_product_flash_attention_for_cpu": _attention,
    **dict.fromkeys(("scaled_mm", "scaled_mm_v2"), _scaled_mm),
    **dict.fromkeys(("weight_int8pack_mm", "weight_int4pack_mm", "weight_int4pack_mm_for_cpu"), _packed_mm),
    "embedding": partial(_gather, "weight", "indices"),
    "index_select": partial(_gather, "self", "index"),
    "index": _index,
    "argmax": _argmax,
    "topk": _top_k,
    **dict.fromkeys(("to", "to_copy", "type_as"), _cast),
}

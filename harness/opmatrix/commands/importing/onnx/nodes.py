"""Makes rows from ONNX's operators."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from onnx import TensorProto, helper, numpy_helper

from opmatrix.api.dtypes import DTYPES
from opmatrix.commands.importing import language, rows
from opmatrix.commands.importing.layer import LeftOut, Row, Tensor, no_operator
from opmatrix.commands.importing.onnx.shapes import Scope, shape_of

_DTYPES = {"FLOAT": "float32", "DOUBLE": "float64"}
_DTYPES |= {name.replace("_", "").upper(): name for name in DTYPES}
_STANDARD: dict[tuple[str, str], tuple[str, dict[str, str]]] = {
    ("com.microsoft", "Gelu"): ("Gelu", {}),
    ("com.microsoft", "FastGelu"): ("Gelu", {"approximate": "tanh"}),
    ("", "SimplifiedLayerNormalization"): ("RMSNormalization", {}),
}
"""Maps ONNX Runtime's own nodes to the equivalent standard node and the attributes that it needs."""


@dataclass(frozen=True)
class Node:
    proto: Any
    scope: Scope
    unknown: str
    """The reason to give if a shape isn't known."""
    activation: str

    def value(self, name: str, default: Any = None) -> Any:
        found = (helper.get_attribute_value(each) for each in self.proto.attribute if each.name == name)
        return next(found, default)

    def real(self, name: str, default: float | None = None) -> float | None:
        """Return a float attribute, rounded to 7 digits to undo the noise of its float32 storage."""
        return default if (value := self.value(name)) is None else float(f"{value:.7g}")

    def has(self, index: int) -> bool:
        return any(self.proto.input[index : index + 1])

    def tensor(self, index: int) -> Tensor:
        return self._described(self.proto.input[index])

    def optional(self, index: int) -> Tensor | None:
        return self.tensor(index) if self.has(index) else None

    def constant(self, index: int) -> Any:
        """Return the elements of an input as a list, or `None` if they are known only as the model runs."""
        tensor = self.scope.constants.get(self.proto.input[index])
        return None if tensor is None else numpy_helper.to_array(tensor).ravel().tolist()

    @property
    def out(self) -> Tensor:
        return self._described(self.proto.output[0])

    def _described(self, name: str) -> Tensor:
        if (shape := shape_of(self.scope.types.get(name))) is None:
            raise LeftOut(self.unknown)
        dtype = TensorProto.DataType.Name(self.scope.types[name].tensor_type.elem_type)
        return Tensor(shape, _DTYPES.get(dtype, dtype.lower()))


def unfuse(node: Any) -> str:
    """Turn ONNX Runtime's fused node into the standard one, whose shapes can be inferred.

    Return the name of the activation that was removed, or `Sum` if the node also added a further tensor.
    """
    if standard := _STANDARD.get((node.domain, node.op_type)):
        node.domain, node.op_type = "", standard[0]
        node.attribute.extend(helper.make_attribute(*each) for each in standard[1].items())
        biased = node.op_type == "Gelu" and any(node.input[1:])
        del node.input[1 if node.op_type == "Gelu" else 2 :]
        return "Sum" * biased
    if node.domain != "com.microsoft" or node.op_type not in {"FusedConv", "FusedGemm"} or not node.output:
        return ""
    name = "".join(each.s.decode(errors="replace") for each in node.attribute if each.name == "activation")
    name = "Sum" if any(node.input[3:]) else name
    for each in [it for it in node.attribute if it.name.startswith("activation")]:
        node.attribute.remove(each)
    del node.input[3:]
    node.domain, node.op_type = "", node.op_type.removeprefix("Fused")
    return name


def _cast(node: Node) -> Row:
    saturating = ("float8_e4m3fn", "float8_e5m2") if node.value("saturate", 1) else ()
    return rows.cast(node.tensor(0), node.out, saturating)


def read_node(node: Node) -> Row:
    if (name := f"{node.proto.domain}.{node.proto.op_type}".lstrip(".")) not in _READERS:
        raise no_operator(name)
    return _READERS[name](node).but(
        any(node.proto.output[1:]) and name != "TopK" and rows.FURTHER_OUTPUTS,
        node.activation not in {"", "Relu"} and f"the row lacks the layer's fused {node.activation}",
        not node.scope.dequantised.isdisjoint(node.proto.input)
        and "the layer follows a DequantizeLinear, so a runtime may compute it in integers",
    )


def _window(node: Node, kernel: Any = None) -> rows.Window:
    word = node.value("auto_pad", b"").decode()
    padding = node.value("pads", ()) if word in {"", "NOTSET"} else word
    kernel = node.value("kernel_shape", kernel)
    return rows.Window(kernel, node.value("strides", ()), node.value("dilations", ()), padding)


def _convolution(node: Node, biased: bool = True) -> Row:
    data, weight, bias = node.tensor(0), node.tensor(1), node.optional(2) if biased else None
    window, relu = _window(node, weight.shape[2:]), node.activation == "Relu"
    return rows.convolution(data, weight, node.out, window, node.value("group", 1), bias, relu)


def _transposed_convolution(node: Node) -> Row:
    data, weight, out = node.tensor(0), node.tensor(1), node.out
    rank, window = len(weight.shape) - 2, _window(node, weight.shape[2:])
    added, stride, dilation = (
        node.value("output_padding", [0] * rank),
        *(it or [1] * rank for it in window[1:3]),
    )
    if node.value("output_shape"):  # this overrides the padding, and any extra size goes at the end
        axes = zip(data.shape[2:], stride, window.kernel, dilation, added, out.shape[2:], strict=True)
        totals = [
            (size - 1) * step + (taps - 1) * gap + 1 + more - end for size, step, taps, gap, more, end in axes
        ]
        added = [more - min(total, 0) for more, total in zip(added, totals, strict=True)]
        halves = [max(it, 0) // 2 for it in totals], [(max(it, 0) + 1) // 2 for it in totals]
        before, after = halves if window.padding == "SAME_UPPER" else halves[::-1]
        window = window._replace(padding=before + after)
    window = window._replace(output_padding=added)
    return rows.convolution(data, weight, out, window, node.value("group", 1), node.optional(2))


def _matmul(node: Node) -> Row:
    return rows.matmul(node.tensor(0), node.tensor(1), node.out)


def _integer(read: Callable[[Node], Row], node: Node) -> Row:
    return rows.with_zero_points(read(node), _zero_point(node, 2), _zero_point(node, 3))


def _zero_point(node: Node, index: int) -> int | None:
    known = node.constant(index) if node.has(index) else [0]
    if (math.prod(node.tensor(index).shape) if known is None else len(set(known))) != 1:
        raise LeftOut("it has a zero point for each row or channel")
    return None if known is None else int(known[0])


def _weight_only(node: Node) -> Row:
    a, zero = node.tensor(0), node.optional(3)
    if node.has(4) or (zero and zero.dtype != "uint8"):
        raise LeftOut("its groups of weights are reordered, or its zero points are fractions")
    weight = Tensor((node.value("K"), node.value("N")), f"uint{node.value('bits', 4)}")
    row = language.weight_only_matmul(a, weight, node.out, node.value("block_size"), zero_points=bool(zero))
    return row.but(node.has(5) and rows.NO_BIAS)


def _quantised(node: Node) -> Row:
    raise LeftOut(rows.QUANTISED)


def _gemm(node: Node) -> Row:
    a, b = (
        rows.transposed(node.tensor(index)) if node.value(flag) else node.tensor(index)
        for index, flag in enumerate(("transA", "transB"))
    )
    bias = node.optional(2) if node.value("beta", 1) else None
    scaled = node.value("alpha", 1) != 1 or (bias and node.value("beta", 1) != 1)
    return rows.matmul(a, b, node.out, bias, node.activation == "Relu").but(scaled and rows.SCALED)


def _pooling(op: str, node: Node) -> Row:
    flags = {name: True for name in ("ceil_mode", "count_include_pad") if node.value(name)}
    return rows.pooling(op, node.tensor(0), node.out, _window(node), **flags)


def _softmax(op: str, node: Node) -> Row:
    data, out = node.tensor(0), node.out
    if node.scope.opsets[""] >= 13:
        return rows.simple(op, data, out, axis=node.value("axis", -1))
    # Before opset 13, a row of the softmax is all the axes from this one on.
    axis = range(len(data.shape))[node.value("axis", 1)]
    if math.prod(data.shape[axis + 1 :]) > 1:
        data, out = (it._replace(shape=(*it.shape[:axis], math.prod(it.shape[axis:]))) for it in (data, out))
    return rows.simple(op, data, out, axis=axis)


def _normalization(operands: int, node: Node) -> Row:
    data, axis, affine = node.tensor(0), node.value("axis", -1), list(map(node.optional, range(1, operands)))
    row = rows.normalization(
        data, node.out, axis, node.real("epsilon", 1e-5), [each and each.dtype for each in affine]
    )
    repeated = any(each and math.prod(each.shape) != math.prod(data.shape[axis:]) for each in affine)
    return row.but(repeated and "the row's scale and shift have the shape of the normalised axes")


def _by_head(tensor: Tensor, heads: int | None) -> Tensor:
    """Describe (batch, positions, heads * dim) as a view of (batch, heads, positions, dim)."""
    if len(tensor.shape) == 4:
        return tensor
    batch, positions, width = tensor.shape
    return Tensor((batch, heads or 0, positions, width // (heads or 0)), tensor.dtype, (0, 2, 1, 3))


def _attention(node: Node) -> Row:
    if node.has(6):
        raise LeftOut("its number of keys is set as the model runs")
    if node.value("softcap") or node.value("right_window_size", -1) >= 0:
        raise no_operator("attention with a soft cap, or with a window that reaches later keys")
    q, out = (_by_head(each, node.value("q_num_heads")) for each in (node.tensor(0), node.out))
    k, v = (_by_head(node.tensor(index), node.value("kv_num_heads")) for index in (1, 2))
    past = node.tensor(4).shape[2] if node.has(4) else 0
    k, v = (it._replace(shape=(*it.shape[:2], past + it.shape[2], it.shape[3])) for it in (k, v))
    start = past if node.value("is_causal") else None
    row = language.attention(q, k, v, out, node.optional(3), node.real("scale"), start)
    row = row.having(window=node.value("left_window_size", -1) + 1)
    return row.but(past and "the row has the layer's past and new keys in one tensor")


def _rope(node: Node) -> Row:
    data, out = (_by_head(each, node.value("num_heads")) for each in (node.tensor(0), node.out))
    params = dict(zip(("batch", "heads", "positions", "head_dim"), data.shape, strict=True))
    row = Row("rope", {"dtype": data.dtype, **params, "interleaved": bool(node.value("interleaved"))}, out)
    return row.having(rotary_dim=node.value("rotary_embedding_dim") or params["head_dim"]).but(
        not data.is_stored() and rows.LAYOUT,
        node.has(3) and "the row's tables hold the positions that the layer looks up",
    )


def _gather(node: Node) -> Row:
    row = language.gather(node.tensor(0), node.tensor(1), node.out, node.value("axis", 0))
    return row.having(negative=min(node.constant(1) or [0]) < 0)


def _argmax(node: Node) -> Row:
    last, keepdims = node.value("select_last_index"), bool(node.value("keepdims", 1))
    row = rows.simple("argmax", node.tensor(0), node.out, axis=node.value("axis", 0), keepdims=keepdims)
    return (
        row.but("the row takes any of equal maxima, and the layer the last")
        if last
        else row.having(ties="first")
    )


def _top_k(node: Node) -> Row:
    options = node.value("axis", -1), node.value("largest", 1), node.value("sorted", 1)
    return language.top_k(node.tensor(0), node.out, *options).having(ties="first")


def _swish(node: Node) -> Row:
    if node.value("alpha", 1) != 1:
        raise no_operator(language.OTHER_SWISH)
    return _unary("silu", node)


def _reduction(op: str, node: Node) -> Row:
    axes = node.constant(1) if node.has(1) else node.value("axes", [])
    if axes is None:
        raise LeftOut("its axes are computed as the model runs, or are external data")
    if not axes and node.value("noop_with_empty_axes"):
        raise LeftOut("it reduces no axis")
    keepdims = bool(node.value("keepdims", 1))
    if op == "mean":
        return rows.mean(node.tensor(0), node.out, axes, keepdims)
    return rows.simple(op, node.tensor(0), node.out, axis=axes or None, keepdims=keepdims)


def _unary(op: str, node: Node) -> Row:
    return rows.simple(op, node.tensor(0), node.out)


def _binary(op: str, node: Node) -> Row:
    if len(node.proto.input) != 2:
        raise no_operator(f"{node.proto.op_type} of other than two tensors")
    a, b = node.tensor(0), node.tensor(1)
    if (axis := node.value("axis")) is not None:  # before opset 7, it says where the second shape starts
        b = b._replace(shape=b.shape + (1,) * (len(a.shape[axis:]) - len(b.shape)))
    return rows.binary(op, a, b, node.out)


_READERS: dict[str, Callable[[Node], Row]] = {
    "Conv": _convolution,
    "ConvInteger": partial(_integer, partial(_convolution, biased=False)),
    "ConvTranspose": _transposed_convolution,
    "MatMul": _matmul,
    "com.microsoft.MatMulNBits": _weight_only,
    "MatMulInteger": partial(_integer, _matmul),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul"), _quantised),
    "Gemm": _gemm,
    "MaxPool": partial(_pooling, "max_pool2d"),
    "AveragePool": partial(_pooling, "avg_pool2d"),
    "GlobalMaxPool": lambda node: rows.adaptive_pooling("max_pool2d", node.tensor(0), node.out),
    "GlobalAveragePool": lambda node: rows.adaptive_pooling("avg_pool2d", node.tensor(0), node.out),
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
    "LayerNormalization": partial(_normalization, 3),
    "RMSNormalization": partial(_normalization, 2),
    "Attention": _attention,
    "RotaryEmbedding": _rope,
    "Gelu": lambda node: _unary("gelu", node).having(approximate=node.value("approximate", b"none").decode()),
    "Swish": _swish,
    "Gather": _gather,
    "ArgMax": _argmax,
    "TopK": _top_k,
    **{f"Reduce{name}": partial(_reduction, name.lower()) for name in ("Sum", "Max", "Mean")},
    **{name: partial(_unary, name.lower()) for name in ("Relu", "Exp", "Log", "Tanh", "Sigmoid")},
    **dict.fromkeys(("Add", "Sum"), partial(_binary, "add")),
    "Mul": partial(_binary, "multiply"),
    "Max": partial(_binary, "maximum"),
    **dict.fromkeys(("Cast", "CastLike"), _cast),
}

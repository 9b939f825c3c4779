"""Makes a row from one of oneDNN's primitives, as a log or a batch file describes it."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from opmatrix.commands.importing import language, rows
from opmatrix.commands.importing.layer import IRREGULAR, LeftOut, Row, Shape, Tensor, no_operator
from opmatrix.commands.importing.onednn.memory import Memory
from opmatrix.commands.importing.onednn.problem import read_geometry, read_keys, read_shapes, spatial_axes
from opmatrix.commands.importing.onednn.scales import scaled_product, with_zero_points

ALGORITHMS = {
    "pooling": {"max": "max_pool2d"}
    | dict.fromkeys(("avg_np", "avg_p", "avg_exclude_padding", "avg_include_padding"), "avg_pool2d"),
    "eltwise": {"relu": "relu", "exp": "exp", "log": "log", "tanh": "tanh", "logistic": "sigmoid"}
    | {"gelu_erf": "gelu", "gelu_tanh": "gelu", "swish": "silu"},
    "binary": {"add": "add", "mul": "multiply", "max": "maximum"},
    "reduction": {"sum": "sum", "max": "max"},
    "softmax": {"softmax": "softmax", "accurate": "softmax", "logsoftmax": "log_softmax"},
}
"""The operator for each algorithm of a primitive, under both the log's and benchdnn's names."""
_RELU = re.compile(r"(eltwise_)?relu(:-?0(\.0*)?(:[^:]*(:1(\.0*)?)?)?)?")
"""Matches a plain ReLU. A post-op is `kind:alpha:beta:scale`, and a ReLU's alpha is its slope below zero."""
_ACCOUNTED_FOR = {"scratchpad", "scratchpad-mode", "deterministic", "post-ops", "scales", "zero-points"}
"""The attributes that need no note of a difference, because they change no result or are read elsewhere."""


@dataclass(frozen=True)
class Primitive:
    kind: str
    """The kind of primitive as a log spells it, such as `inner_product`."""
    direction: str
    """The direction as a log spells it, such as `backward_data`. Training and inference are `forward`."""
    memories: Mapping[str, Memory]
    """Each tensor by its name in a log: `src`, `wei`, `bia`, `dst` or `scale`. A second source is `wei`."""
    settings: Mapping[str, str]
    """Any of `alg`, `alpha`, `axis`, `flags`, the bias's `mask`, and `mb`, which overrides the batch size."""
    attributes: Mapping[str, str]
    problem: str

    def tensor(self, name: str, shape: Sequence[int]) -> Tensor:
        return self.memories[name].tensor(tuple(shape))

    def bias(self, shape: Sequence[int]) -> Tensor | None:
        return self.tensor("bia", shape) if "bia" in self.memories else None

    def batch(self, stated: int) -> int:
        return int(self.settings.get("mb", 0)) or stated

    def same_shape(self) -> tuple[Tensor, Tensor]:
        ((first, *rest),) = read_shapes(self.problem, 1)
        shape = self.batch(first), *rest
        return self.tensor("src", shape), self.tensor("dst", shape)

    def operator(self) -> str:
        name = algorithm_name(self.kind, self.settings["alg"])
        if name not in ALGORITHMS[self.kind]:
            raise no_operator(f"{self.kind} {name}")
        return ALGORITHMS[self.kind][name]

    @property
    def post_ops(self) -> list[str]:
        return re.findall(r"(?:e\+\d|[^+;])+", self.attributes.get("post-ops", "").lower())

    @property
    def relu(self) -> bool:
        return any(map(_RELU.fullmatch, self.post_ops[:1]))


def algorithm_name(kind: str, spelling: str) -> str:
    return re.sub(
        rf"^{kind}_|_use_dst_for_bwd$|_dst$", "", spelling.lower().replace("softmax_log", "logsoftmax")
    )


def read_primitive(it: Primitive) -> Row:
    if it.direction != "forward" and (it.kind != "convolution" or it.direction == "backward"):
        raise LeftOut(rows.BACKWARD)
    if it.kind not in _READERS:
        raise no_operator(it.kind)
    row = _READERS[it.kind](it)
    if row.op not in {"scaled_matmul", "weight_only_matmul"}:
        row = with_zero_points(row, it.attributes)
    if any(each.startswith("dw") for each in it.post_ops):
        raise LeftOut("it is fused with a depthwise convolution")
    # The rows of these primitives either have a first ReLU or say that they lack it.
    rest = it.post_ops[it.relu and it.kind in {"convolution", "deconvolution", "inner_product", "matmul"} :]
    others = [name for name, value in it.attributes.items() if value.lower() != "strict"]
    return row.but(
        rest and "the row lacks the layer's post-ops",
        *(f"the row lacks the layer's attr-{name}" for name in others if name not in _ACCOUNTED_FOR),
    )


def _convolution(it: Primitive) -> Row:
    keys, transposed = read_keys(it.problem, "ic", "oc"), it.kind == "deconvolution"
    (size, out_size, window), groups = read_geometry(keys, transposed), keys.get("g", 1)
    data = it.tensor("src", (it.batch(keys["mb"]), keys["ic"], *size))
    out = it.tensor("dst", (data.shape[0], keys["oc"], *out_size))
    whole, part = (keys["ic"], keys["oc"]) if transposed else (keys["oc"], keys["ic"])
    describe = it.memories["wei"].transposed_weights if transposed else it.memories["wei"].weights
    operands = data, describe((whole, part // groups, *window.kernel), "g" in keys), out, window, groups
    if it.direction == "forward":
        row = rows.convolution(*operands, it.bias([keys["oc"]]), it.relu)
    elif it.direction == "backward_data":
        row = rows.data_gradient(*operands)
    else:
        row = rows.weight_gradient(*operands).but(
            "bia" in it.memories and "the row lacks the bias's gradient"
        )
    return row.but("wino" in it.settings["alg"].lower() and "the row doesn't ask for Winograd's algorithm")


def _product(it: Primitive, a: Tensor, b: Tensor, out: Tensor, bias: Tensor | None) -> Row:
    if "scales" not in it.attributes:
        return rows.matmul(a, b, out, bias, it.relu)
    return scaled_product(it.kind, it.attributes, a, b, out, bias).but(it.relu and rows.NO_RELU)


def _pooling(it: Primitive) -> Row:
    keys = read_keys(it.problem, "ic")
    if "iw" not in keys:  # benchdnn's pool, unlike its conv, ignores the dilation of an axis with no size
        keys.pop("dw", None)
    (size, out_size, window), outer = read_geometry(keys), (it.batch(keys["mb"]), keys["ic"])
    counted = it.settings["alg"].lower().endswith(("avg_p", "include_padding"))
    data, out = it.tensor("src", outer + size), it.tensor("dst", outer + out_size)
    return rows.pooling(it.operator(), data, out, window, **{"count_include_pad": True} if counted else {})


def _inner_product(it: Primitive) -> Row:
    keys = read_keys(it.problem, "ic", "oc")
    inner = keys["ic"], *(keys.get(f"i{axis}", 1) for axis in spatial_axes(keys))
    m, n = it.batch(keys["mb"]), keys["oc"]
    a, b = (_flattened(it.tensor(name, (outer, *inner))) for name, outer in (("src", m), ("wei", n)))
    return _product(it, a, rows.transposed(b), it.tensor("dst", (m, n)), it.bias([n]))


def _flattened(tensor: Tensor) -> Tensor:
    order = tensor.order
    if order:
        order = (0, 1) if order[0] == 0 else (1, 0) if order[-1] == 0 else IRREGULAR
    return Tensor((tensor.shape[0], math.prod(tensor.shape[1:])), tensor.dtype, order)


def _matmul(it: Primitive) -> Row:
    a, b, *stated = read_shapes(it.problem, 2, 3)
    out = stated[0] if stated else (*_broadcast(a[:-2], b[:-2]), a[-2], b[-1])
    mask = int(it.settings.get("mask", 1 << len(out) - 1))
    bias = it.bias([extent if mask >> axis & 1 else 1 for axis, extent in enumerate(out)])
    return _product(it, it.tensor("src", a), it.tensor("wei", b), it.tensor("dst", out), bias)


def _binary(it: Primitive) -> Row:
    op = it.operator()
    a, b, *stated = read_shapes(it.problem.replace(" ", ":"), 2, 3)
    b += (1,) * (len(a) - len(b))  # benchdnn adds the missing axes at the end
    out = it.tensor("dst", stated[0] if stated else _broadcast(a, b))
    return rows.binary(op, it.tensor("src", a), it.tensor("wei", b), out)


def _broadcast(a: Shape, b: Shape) -> Shape:
    return tuple(other if one == 1 else one for one, other in zip(a, b, strict=True))


def _reduction(it: Primitive) -> Row:
    shape, kept = read_shapes(it.problem, 2)
    kept += (1,) * (len(shape) - len(kept))
    axes = [axis for axis, extent in enumerate(shape) if kept[axis] != extent]
    data, out = it.tensor("src", shape), it.tensor("dst", kept)
    return rows.simple(it.operator(), data, out, axis=axes, keepdims=True)


def _eltwise(it: Primitive) -> Row:
    op, alpha = it.operator(), float(it.settings.get("alpha", 0))
    if alpha != {"relu": 0, "silu": 1}.get(op, alpha):
        raise no_operator("a leaky ReLU" if op == "relu" else language.OTHER_SWISH)
    row = rows.simple(op, *it.same_shape())
    return row.having(approximate="tanh") if it.settings["alg"].lower().endswith("gelu_tanh") else row


def _layer_normalization(it: Primitive) -> Row:
    flags = it.settings.get("flags", "")
    if "G" in flags:
        raise no_operator("a layer normalisation with given statistics")
    dtype = it.memories.get("scale", Memory("f32")).tensor(()).dtype
    affine = [dtype if letter in flags or "S" in flags else None for letter in "CH"]
    row = rows.normalization(*it.same_shape(), -1, None, affine[: 1 if "M" in flags else 2])
    return row.but("M" in flags and affine[1] and "the row lacks the layer's shift")


_READERS: dict[str, Callable[[Primitive], Row]] = {
    "convolution": _convolution,
    "deconvolution": _convolution,
    "pooling": _pooling,
    "inner_product": _inner_product,
    "matmul": _matmul,
    "binary": _binary,
    "reduction": _reduction,
    "eltwise": _eltwise,
    "layer_normalization": _layer_normalization,
    "softmax": lambda it: rows.simple(it.operator(), *it.same_shape(), axis=int(it.settings["axis"])),
    "reorder": lambda it: rows.cast(*it.same_shape()),
}

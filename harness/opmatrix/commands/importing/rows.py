"""Makes the bundled operators' rows from a source's tensors. Every format's reader calls these."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from opmatrix.commands.importing.layer import LeftOut, Row, Shape, Tensor

FURTHER_OUTPUTS = "the row has only the layer's first output"
SCALED = "the row lacks the layer's alpha or beta"
QUANTISED = "it has scales or zero points"
LAYOUT = "the row's tensors are plain, and the layer's are blocked, permuted or strided"
BACKWARD = "it is a backward pass"
NO_BIAS = "the row lacks the layer's bias"
NO_RELU = "the row lacks the layer's ReLU"
_ZERO_POINTS = {
    "conv2d": ("data_zero_point", "weight_zero_point"),
    "matmul": ("a_zero_point", "b_zero_point"),
}
_SOME_ZERO_POINTS = 131, -3
"""The zero points used where a file doesn't hold them. They avoid 0 and 128, which may have fast paths."""


class Window(NamedTuple):
    """The window of a convolution or a pooling. A field has a number per axis, or is empty by default."""

    kernel: Sequence[int]
    stride: Sequence[int] = ()
    dilation: Sequence[int] = ()
    padding: Sequence[int] | str = ()
    """The padding before each axis and then that after each, or one of the operators' words for it."""
    output_padding: Sequence[int] = ()
    """The extra size of a transposed convolution's output. It is empty for every other operator."""


def simple(op: str, data: Tensor, out: Tensor, **params: object) -> Row:
    """Make the row of an operator that has one input, whose shape is the parameter `shape`."""
    row = Row(op, {"dtype": data.dtype, "shape": data.shape, **params}, out)
    return row.but(not (data.is_stored() and out.is_stored()) and LAYOUT)


def binary(op: str, a: Tensor, b: Tensor, out: Tensor) -> Row:
    _same_dtype(a, b)
    return simple(op, a, out, b_shape=b.shape).but(not b.is_stored() and LAYOUT)


def cast(data: Tensor, out: Tensor, saturating: Collection[str] = ()) -> Row:
    """Make a cast's row. `saturating` lists the dtypes to which the file's library casts with saturation."""
    if data.dtype == out.dtype:
        raise LeftOut("it is a copy that keeps its dtype")
    if "float" not in out.dtype:
        raise LeftOut(f"no cast to {out.dtype}")
    return simple("cast", data, out, to=out.dtype, saturate=out.dtype in saturating)


def normalization(
    data: Tensor, out: Tensor, first_axis: int, epsilon: float | None, affine: Sequence[str | None]
) -> Row:
    """Make a layer_norm or an rms_norm row.

    `affine` holds the dtypes of the layer's scale and shift, with `None` for one that it lacks. For an RMS
    norm it has only one item, the scale's.
    """
    op, parts = ("layer_norm", "scale and shift have") if affine[1:] else ("rms_norm", "scale has")
    lacking = (
        "a scale and a shift, and the layer lacks one or both"
        if affine[1:]
        else "a scale, and the layer none"
    )
    axes = tuple(range(len(data.shape))[first_axis:])
    return simple(op, data, out, axis=axes, **{} if epsilon is None else {"epsilon": epsilon}).but(
        epsilon is None and "the row has the default epsilon, since the file states none",
        None in affine and f"the row has {lacking}",
        set(affine) - {None, data.dtype} and f"the row's {parts} its data's dtype",
    )


def matmul(a: Tensor, b: Tensor, out: Tensor, bias: Tensor | None = None, relu: bool = False) -> Row:
    """Make a matmul row by NumPy's rules. An operand stored with its last two axes swapped is transposed."""
    _multipliable(a, b)
    if len(b.shape) == 1:
        b, out = b.with_axis(1), out.with_axis(len(out.shape))
    if len(a.shape) == 1:
        a, out = a.with_axis(0), out.with_axis(len(out.shape) - 1)
    (*batch, m, k), (*b_batch, b_k, n) = a.shape, b.shape
    if k != b_k:
        raise LeftOut("its operands' shapes don't agree")
    params = {"dtype": a.dtype, "batch": batch, "b_batch": b_batch, "m": m, "k": k, "n": n}
    plain = out.is_stored()
    for name, each in (("a", a), ("b", b)):
        *outer, rows, columns = range(len(each.shape))
        swapped = bool(each.order and each.order.index(columns) < each.order.index(rows))
        params[f"transpose_{name}"] = swapped
        plain &= each.is_stored((*outer, columns, rows) if swapped else None)
    row = Row("matmul", params, out).but(not plain and LAYOUT)
    if relu and bias and a.dtype != "uint8" and bias.shape == (*(1 for _ in bias.shape[1:]), n):
        return row._replace(op="matmul_bias_relu").but(bias_dtype(bias, out))
    return row.but(bias and NO_BIAS, relu and NO_RELU)


def transposed(matrix: Tensor) -> Tensor:
    """Return the same memory with its last two axes swapped. A vector stays as it is."""
    if (rank := len(matrix.shape)) < 2:
        return matrix
    swap = (*range(rank - 2), rank - 1, rank - 2)
    order = range(rank) if matrix.order is None else matrix.order
    return Tensor(tuple(matrix.shape[it] for it in swap), matrix.dtype, tuple(swap[it] for it in order))


def convolution(
    data: Tensor,
    weight: Tensor,
    out: Tensor,
    window: Window,
    groups: int = 1,
    bias: Tensor | None = None,
    relu: bool = False,
) -> Row:
    """Make a convolution's row. `weight` has the shape (output channels, input channels of a group, *kernel).

    If the window has output padding, the convolution is transposed, and the weight's input and output
    channels swap places.
    """
    op = "conv2d_transpose" if window.output_padding else "conv3d" if len(data.shape) == 5 else "conv2d"
    row = _windowed(op, "in_channels", data, out, window)
    _multipliable(data, weight)
    order = "IO" if window.output_padding else "OI"
    channels = {order[0]: weight.shape[0], order[1]: weight.shape[1] * groups}
    if channels["I"] != data.shape[1] or weight.shape[2:] != tuple(window.kernel):
        raise LeftOut("its operands' shapes don't agree")
    weight, layout = weight.with_axis(2) if len(weight.shape) == 3 else weight, str(row.params["layout"])
    params = {"out_channels": channels["O"], "groups": groups, "bias": bool(bias)}
    params |= {"relu": relu} if op == "conv2d" else {}
    axes = _weight_order(layout)
    name = "".join((order + layout.strip("NC"))[axis] for axis in axes)
    return row.having(**params).but(
        not weight.is_stored(axes) and f"the row's weights are {name}, and the layer's are stored otherwise",
        bias and bias_dtype(bias, out),
        relu and op != "conv2d" and NO_RELU,
    )


def weight_gradient(data: Tensor, weight: Tensor, grad: Tensor, window: Window, groups: int) -> Row:
    """Make a conv2d_weight_grad row. `weight` and `grad` are the gradients of the weights and the output."""
    row = convolution(data, weight, grad, window, groups)
    if row.op != "conv2d":
        raise LeftOut("no operator for the weight gradient of a 3-D convolution")
    _same_dtype(data, grad)
    params = {name: value for name, value in row.params.items() if name not in {"bias", "relu"}}
    shape = (weight.with_axis(2) if len(weight.shape) == 3 else weight).shape
    stored = Tensor(tuple(shape[axis] for axis in _weight_order(str(params["layout"]))), weight.dtype)
    return Row("conv2d_weight_grad", params, stored, row.differences)


def data_gradient(data: Tensor, weight: Tensor, grad: Tensor, window: Window, groups: int) -> Row:
    """Make the transposed convolution that turns `grad` into the gradient of a convolution's data."""
    rank = len(window.kernel)
    spare = [
        (size + sum(map(int, window.padding[axis::rank])) - (taps - 1) * window.dilation[axis] - 1) % stride
        for axis, (size, taps, stride) in enumerate(zip(data.shape[2:], *window[:2], strict=True))
    ]
    return convolution(grad, weight, data, window._replace(output_padding=spare), groups)


def with_zero_points(row: Row, data: int | None, weight: int | None) -> Row:
    """Give an integer conv2d or matmul its zero points. `None` is one whose value the file doesn't hold."""
    if data == weight == 0:
        return row
    if row.params["dtype"] != "uint8" or row.op not in _ZERO_POINTS:
        raise LeftOut(QUANTISED)
    values = (
        _SOME_ZERO_POINTS[0] if data is None else data,
        _SOME_ZERO_POINTS[1] if weight is None else weight,
    )
    return row.having(**dict(zip(_ZERO_POINTS[row.op], values, strict=True))).but(
        None in (data, weight) and "a zero point of the layer is set as it runs, so the row's is an example"
    )


def _weight_order(layout: str) -> Shape:
    """The order in which weights that go with this layout are stored, as HWIO is an order of OIHW."""
    axes = tuple(range(len(layout)))
    return (*axes[2:], 1, 0) if layout.endswith("C") else axes


def pooling(op: str, data: Tensor, out: Tensor, window: Window, **params: object) -> Row:
    return _windowed(op, "channels", data, out, window).having(**params)


def adaptive_pooling(op: str, data: Tensor, out: Tensor) -> Row:
    """Make the row of a global or adaptive pooling, if its windows are equally wide and equally far apart."""
    kernel, stride = [], []
    for size, count in zip(data.shape[2:], out.shape[2:], strict=True):
        # Window i spans floor(i * size / count) to ceil((i + 1) * size / count). The starts are evenly
        # spaced only if that quotient leaves at most 1 over, and the windows are then equally wide.
        step, spare = divmod(size, count)
        if spare > 1 or not step:
            raise LeftOut("it is an adaptive pooling with uneven windows")
        kernel.append(step + spare)
        stride.append(step if count > 1 else 1)
    return pooling(op, data, out, Window(kernel, stride))


def mean(data: Tensor, out: Tensor, axes: Sequence[int], keepdims: bool) -> Row:
    """Make the row of a mean over height and width, which is how exporters write a global pooling."""
    if len(data.shape) != 4 or {axis % 4 for axis in axes} != {2, 3}:
        raise LeftOut("no operator for a mean, unless it is over an image's height and width")
    return adaptive_pooling("avg_pool2d", data, out if keepdims else out.with_axis(2).with_axis(3))


def _windowed(op: str, channels: str, data: Tensor, out: Tensor, window: Window) -> Row:
    if (rank := len(data.shape) - 2) not in {1, 2} and op != "conv3d":
        kind = {"conv2d": "convolution", "conv2d_transpose": "transposed convolution"}.get(op, "pooling")
        raise LeftOut(f"no operator for a {rank}-D {kind}")
    params: dict[str, object] = {
        name: (1,) * (2 - rank) + (tuple(getattr(window, name)) or (1,) * rank)
        for name in ("kernel", "stride", "dilation")
    }
    if window.output_padding:
        params["output_padding"] = (0,) * (2 - rank) + tuple(window.output_padding)
    padding = window.padding or (0, 0) * rank
    if not isinstance(padding, str) and min(padding) < 0:
        effect = "extends its output" if window.output_padding else "crops its input"
        raise LeftOut(f"it has negative padding, which {effect}")
    if rank == 1:
        data, out = data.with_axis(2), out.with_axis(2)
        padding = padding if isinstance(padding, str) else (0, padding[0], 0, padding[1])
    axes = tuple(range(len(data.shape)))
    order = (0, *axes[2:], 1) if data.order and data.order[-1] == 1 else axes
    params |= {
        "dtype": data.dtype,
        "batch": data.shape[0],
        channels: data.shape[1],
        "size": data.shape[2:],
        "padding": padding,
        "layout": "".join(("NCDHW" if rank == 3 else "NCHW")[axis] for axis in order),
    }
    return Row(op, params, Tensor(tuple(out.shape[axis] for axis in order), out.dtype)).but(
        rank == 1 and "the layer is 1-D, and the row is its equal with a height of 1",
        not (data.is_stored(order) and out.is_stored(order)) and LAYOUT,
    )


def _multipliable(a: Tensor, b: Tensor) -> None:
    if a.dtype != "uint8":
        _same_dtype(a, b)
    elif b.dtype != "int8":
        raise LeftOut(f"no product of uint8 with {b.dtype}, only with int8")


def _same_dtype(a: Tensor, b: Tensor) -> None:
    if a.dtype != b.dtype:
        raise LeftOut(f"its operands' dtypes differ: {a.dtype} and {b.dtype}")


def bias_dtype(bias: Tensor, out: Tensor) -> str:
    return "" if bias.dtype == out.dtype else f"the row's bias is {out.dtype}, and the layer's {bias.dtype}"

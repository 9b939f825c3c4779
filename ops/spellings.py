"""The ways in which a matrix may write the bundled operators' parameters."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema

import opmatrix

from .labels import DTYPE_LABELS, SHORT_NAMES

MOST_AXES = 8
_SCALING_WORDS = ("tensor", "row")
DERIVED: Any = None
"""The default of a parameter that follows from another unless it is given."""
_PADDING_WORDS = ("VALID", "SAME", "SAME_UPPER", "SAME_LOWER")
_PADDINGS = (
    "a whole number, 0 or more, {}, VALID, SAME_UPPER or SAME_LOWER as in "
    "ONNX, or SAME as in TOPI. TOPI's SAME differs from TensorFlow's at stride 2 or more and for even "
    "kernels; TensorFlow's is SAME_UPPER"
)
_PADDING_LISTS = {
    2: "[h, w], [top, left, bottom, right]",
    3: "[d, h, w], [front, top, left, back, bottom, right]",
}


def _is_whole(value: object, least: float) -> bool:
    return (
        isinstance(value, int | float) and not isinstance(value, bool) and value >= least and value % 1 == 0
    )


def _number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().removeprefix("-").isdecimal() else value


def _numbers(value: Any, lengths: tuple[int, ...], least: int, expected: str) -> tuple[int, ...]:
    """Read one number, or a list of one of these lengths, and repeat it up to the last length."""
    if type(value) is int and value >= least:
        return (value,) * lengths[-1]
    if (
        type(value) is tuple
        and len(value) == lengths[-1]
        and all(type(n) is int and n >= least for n in value)
    ):
        return value  # every default, and every workload that a filter validates again
    listed = isinstance(value, list | tuple)
    numbers = [_number(each) for each in (value if listed else [value])]
    if (listed and len(numbers) not in lengths) or not all(_is_whole(each, least) for each in numbers):
        raise ValueError(f"expected {expected}")
    return tuple(map(int, numbers)) * (lengths[-1] // len(numbers))


def _count(value: Any, least: int = 1) -> int:
    if type(value) is int and value >= least:
        return value
    if not _is_whole(number := _number(value), least):
        raise ValueError(f"expected a whole number, {least} or more")
    return int(number)


def count_like(other: str) -> BeforeValidator:
    """Make the validator of a count whose default is the value of the parameter `other`."""
    return BeforeValidator(lambda value, info: info.data.get(other, 1) if value is None else _count(value))


def _pair(value: Any) -> tuple[int, ...]:
    return _numbers(value, (2,), 1, "a whole number, 1 or more, or a pair [h, w] of them")


def _triple(value: Any) -> tuple[int, ...]:
    return _numbers(value, (3,), 1, "a whole number, 1 or more, or a list [d, h, w] of them")


def _margin(value: Any) -> tuple[int, ...]:
    return _numbers(value, (2,), 0, "a whole number, 0 or more, or a pair [h, w] of them")


def _padding(rank: int, value: Any, info: ValidationInfo) -> tuple[int, ...]:
    word = value.strip().upper() if isinstance(value, str) else None
    if word == "VALID":
        return (0, 0) * rank
    if word not in _PADDING_WORDS:
        return _numbers(value, (rank, 2 * rank), 0, _PADDINGS.format(_PADDING_LISTS[rank]))
    size, kernel, stride, dilation = (
        info.data.get(name, (1,) * rank) for name in ("size", "kernel", "stride", "dilation")
    )
    totals = [(taps - 1) * step for taps, step in zip(kernel, dilation, strict=True)]
    if word != "SAME" and (added := info.data.get("output_padding")):
        # ONNX crops a transposed convolution's output to size * stride.
        totals = [totals[axis] + added[axis] + 1 - stride[axis] for axis in range(rank)]
        if min(totals) < 0:
            raise ValueError("the kernel is too short to give size * stride outputs; raise output_padding")
    elif word != "SAME":
        # ONNX pads only as much as ceil(size / stride) windows need. TOPI ignores the stride.
        totals = [max(0, totals[axis] - (size[axis] - 1) % stride[axis]) for axis in range(rank)]
    smaller, larger = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return (*smaller, *larger) if word == "SAME_UPPER" else (*larger, *smaller)


def _list(value: Any, least: float, expected: str) -> tuple[int, ...]:
    numbers = [_number(each) for each in (value if isinstance(value, list | tuple) else [value])]
    if len(numbers) > MOST_AXES or not all(_is_whole(each, least) for each in numbers):
        raise ValueError(f"expected {expected}, or a list of up to {MOST_AXES}")
    return tuple(map(int, numbers))


def _shape(value: Any) -> tuple[int, ...]:
    return _list(value, 0, "a whole number, 0 or more")


def shape_like(other: str) -> BeforeValidator:
    """Make the validator of a shape whose default is the value of the parameter `other`."""
    return BeforeValidator(lambda value, info: info.data.get(other, ()) if value is None else _shape(value))


def _axes(value: Any, info: ValidationInfo) -> tuple[int, ...]:
    """Return the axes sorted and counted from the front. `check_axes` refuses any that is out of range."""
    rank = len(info.data.get("shape", ()))
    if value is None:
        return tuple(range(rank))
    axes = _list(value, -math.inf, "an axis")
    return tuple(sorted(axis + rank if -rank <= axis < 0 else axis for axis in axes))


def _axis(value: Any, info: ValidationInfo) -> int:
    if not _is_whole(_number(value), -math.inf):
        raise ValueError("expected one axis")
    return _axes(value, info)[0]


def check_axes(axes: tuple[int, ...], shape: tuple[int, ...], may_be_empty: bool = False) -> None:
    for axis in axes:
        if not 0 <= axis < len(shape):
            raise ValueError(f"the shape {list(shape)} has no axis {axis}")
        if not (shape[axis] or may_be_empty):
            raise ValueError(f"the axis {axis} of the shape {list(shape)} is empty, so there is no result")
        if axes.count(axis) > 1:
            raise ValueError(f"the axis {axis} is given twice")
    if not axes:
        raise ValueError("it needs at least one axis")


def dtype_among(names: tuple[str, ...], like: str = "") -> BeforeValidator:
    """Make the validator of a choice among dtypes. `like` names the parameter that gives its default."""

    def read(value: Any, info: ValidationInfo) -> Any:
        if value is None and like:
            return info.data.get(like, names[0])
        if type(value) is str and value in names:
            return value
        if (name := opmatrix.Tensor((), value).dtype) not in names:
            raise ValueError(f"expected one of {', '.join(names)}")
        return name

    return BeforeValidator(read)


def dtype_schema(names: tuple[str, ...]) -> WithJsonSchema:
    return WithJsonSchema({"enum": [*names, *(DTYPE_LABELS[it] for it in names if it in DTYPE_LABELS)]})


def check_accumulator(accumulator: str, dtype: str) -> None:
    if accumulator not in {"float32", dtype}:
        raise ValueError(f"{dtype} can't be summed in {accumulator}")


def _scaling(value: Any, info: ValidationInfo) -> str | tuple[int, ...]:
    """Read which of a matrix's elements share a scale. `b_scaling` is `a_scaling` unless it is given."""
    if value is None:
        value = info.data.get("a_scaling", _SCALING_WORDS[0])
    if isinstance(value, str) and value.strip().lower() in _SCALING_WORDS:
        return value.strip().lower()
    expected = "tensor, row, or a block's [rows, columns], such as [1, 32]"
    if not isinstance(value, list | tuple):  # a lone 128 might mean [1, 128] or [128, 128]
        raise ValueError(f"expected {expected}")
    return _numbers(value, (2,), 1, expected)


def _zero_point(least: int) -> tuple[object, ...]:
    """Return the annotations of a zero point. A workload's JSON leaves it out if it is 0."""

    def checked(value: Any) -> int:
        if not _is_whole(number := _number(value), least) or number > least + 255:
            raise ValueError(f"expected a whole number from {least} to {least + 255}")
        return int(number)

    schema = WithJsonSchema({"type": "integer", "minimum": least, "maximum": least + 255})
    return BeforeValidator(checked), schema, Field(exclude_if=lambda number: not number)


def check_zero_points(dtype: str, *zero_points: int) -> None:
    if any(zero_points) and dtype != "uint8":
        raise ValueError(f"only uint8 has zero points, and its dtype is {dtype}")


def _layout(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _schema(least: int, lengths: tuple[int, ...], *others: dict[str, Any]) -> WithJsonSchema:
    number = {"type": "integer", "minimum": least}
    lists = ({"type": "array", "items": number, "minItems": length, "maxItems": length} for length in lengths)
    return WithJsonSchema({"anyOf": [number, *lists, *others]})


def _padding_field(rank: int) -> tuple[object, ...]:
    return (
        BeforeValidator(lambda value, info: _padding(rank, value, info)),
        _schema(0, (rank, 2 * rank), {"enum": [*_PADDING_WORDS, *map(str.lower, _PADDING_WORDS)]}),
        Field(description=f"Padding is {_PADDINGS.format(_PADDING_LISTS[rank])}."),
    )


COUNT_SCHEMA = WithJsonSchema({"type": "integer", "minimum": 1})
Count = Annotated[int, BeforeValidator(_count), COUNT_SCHEMA]
Extent = Annotated[
    int, BeforeValidator(lambda value: _count(value, 0)), WithJsonSchema({"type": "integer", "minimum": 0})
]
Pair = Annotated[tuple[int, int], BeforeValidator(_pair), _schema(1, (2,))]
Triple = Annotated[tuple[int, int, int], BeforeValidator(_triple), _schema(1, (3,))]
Margin = Annotated[tuple[int, int], BeforeValidator(_margin), _schema(0, (2,))]
Padding = Annotated[tuple[int, int, int, int], *_padding_field(2)]
VolumePadding = Annotated[tuple[int, int, int, int, int, int], *_padding_field(3)]
Layout = Annotated[
    Literal["NCHW", "NHWC"],
    BeforeValidator(_layout),
    WithJsonSchema({"enum": ["NCHW", "NHWC", "nchw", "nhwc"]}),
]
VolumeLayout = Annotated[
    Literal["NCDHW", "NDHWC"],
    BeforeValidator(_layout),
    WithJsonSchema({"enum": ["NCDHW", "NDHWC", "ncdhw", "ndhwc"]}),
]
SHAPE_SCHEMA = WithJsonSchema(
    {"type": ["integer", "array"], "minimum": 0, "items": {"type": "integer", "minimum": 0}}
)
Shape = Annotated[tuple[int, ...], BeforeValidator(_shape), SHAPE_SCHEMA]
Axis = Annotated[int, BeforeValidator(_axis), WithJsonSchema({"type": "integer"})]
Axes = Annotated[
    tuple[int, ...],
    BeforeValidator(_axes),
    WithJsonSchema({"type": ["integer", "array"], "items": {"type": "integer"}}),
]
_FLOATS, _INDICES = tuple(SHORT_NAMES), ("int64", "int32")
FloatType = Annotated[str, dtype_among(_FLOATS), dtype_schema(_FLOATS)]
IndexType = Annotated[str, dtype_among(_INDICES), dtype_schema(_INDICES)]
UnsignedZeroPoint = Annotated[int, *_zero_point(0)]
SignedZeroPoint = Annotated[int, *_zero_point(-128)]
Accumulator = Annotated[FloatType, Field(exclude_if=lambda name: name == "float32")]
_WHOLE_NUMBERS = {"type": "array", "items": {"type": "integer", "minimum": 1}}
Scaling = Annotated[
    Literal["tensor", "row"] | tuple[int, int],
    BeforeValidator(_scaling),
    WithJsonSchema(
        {"anyOf": [{"enum": list(_SCALING_WORDS)}, _WHOLE_NUMBERS | {"minItems": 2, "maxItems": 2}]}
    ),
]

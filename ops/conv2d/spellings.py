"""The ways in which a matrix may write conv2d's parameters."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationInfo, WithJsonSchema


def _is_whole(value: object, least: int) -> bool:
    return (
        isinstance(value, int | float) and not isinstance(value, bool) and value >= least and value % 1 == 0
    )


def _number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


def _numbers(value: Any, lengths: tuple[int, ...], least: int, expected: str) -> tuple[int, ...]:
    """One number, or a list of one of these lengths, repeated up to the last length."""
    listed = isinstance(value, list | tuple)
    numbers = [_number(each) for each in (value if listed else [value])]
    if (listed and len(numbers) not in lengths) or not all(_is_whole(each, least) for each in numbers):
        raise ValueError(f"expected {expected}")
    return tuple(map(int, numbers)) * (lengths[-1] // len(numbers))


def _count(value: Any) -> int:
    if not _is_whole(number := _number(value), 1):
        raise ValueError("expected a whole number, 1 or more")
    return int(number)


def _pair(value: Any) -> tuple[int, ...]:
    return _numbers(value, (2,), 1, "a whole number, 1 or more, or a pair [h, w] of them")


def _padding(value: Any, info: ValidationInfo) -> tuple[int, ...]:
    word = value.strip().upper() if isinstance(value, str) else None
    if word == "VALID":
        return 0, 0, 0, 0
    if word == "SAME":
        # TOPI's rule, whatever the stride: the larger half goes at the top and the left.
        kernel, dilation = info.data.get("kernel", (1, 1)), info.data.get("dilation", (1, 1))
        height, width = ((size - 1) * step for size, step in zip(kernel, dilation, strict=True))
        return height - height // 2, width - width // 2, height // 2, width // 2
    return _numbers(
        value, (2, 4), 0, "a whole number, 0 or more, [h, w], [top, left, bottom, right], SAME or VALID"
    )


def _layout(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _schema(least: int, lengths: tuple[int, ...], *others: dict[str, Any]) -> WithJsonSchema:
    number = {"type": "integer", "minimum": least}
    lists = ({"type": "array", "items": number, "minItems": length, "maxItems": length} for length in lengths)
    return WithJsonSchema({"anyOf": [number, *lists, *others]})


Count = Annotated[int, BeforeValidator(_count), WithJsonSchema({"type": "integer", "minimum": 1})]
Pair = Annotated[tuple[int, int], BeforeValidator(_pair), _schema(1, (2,))]
Padding = Annotated[
    tuple[int, int, int, int],
    BeforeValidator(_padding),
    _schema(0, (2, 4), {"enum": ["SAME", "VALID", "same", "valid"]}),
]
Layout = Annotated[
    Literal["NCHW", "NHWC"],
    BeforeValidator(_layout),
    WithJsonSchema({"enum": ["NCHW", "NHWC", "nchw", "nhwc"]}),
]

"""Reads the problem descriptors of oneDNN's logs and of benchdnn, such as `mb2ic3ih8oc4kh3` or `8x16`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from opmatrix.commands.importing.layer import Shape
from opmatrix.commands.importing.rows import Window

_KEY = re.compile(r"(g|mb|[io]c|[iokspd][dhw])(\d{1,18})", re.ASCII)
_KEYS = re.compile(rf"(?:_*{_KEY.pattern})+_*", re.ASCII)
_SHAPES = re.compile(r"\d{1,18}(?:[x:]\d{1,18})*_?", re.ASCII)


class BadProblem(Exception):
    """A descriptor that benchdnn would refuse. The message says why."""


class Geometry(NamedTuple):
    size: Shape
    out_size: Shape
    window: Window


def has_keys(text: str) -> bool:
    return bool(_KEYS.fullmatch(text))


def has_shapes(text: str) -> bool:
    return bool(_SHAPES.fullmatch(text))


def read_keys(text: str, *needed: str) -> dict[str, int]:
    if not has_keys(text):
        raise BadProblem("expected keys with numbers, as in mb1ic3ih224oc64kh7")
    keys = {"mb": 2} | {key: int(number) for key, number in _KEY.findall(text)}
    _need(keys, *needed, *(keys.keys() & {"g", "sd", "sh", "sw"}))
    return keys


def read_shapes(text: str, *counts: int) -> list[Shape]:
    if not has_shapes(text) or text.count(":") + 1 not in counts:
        raise BadProblem(f"expected {'a shape, as in 8x16' if 1 in counts else 'shapes, as in 8x16:16x4'}")
    return [tuple(map(int, each.split("x"))) for each in text.rstrip("_").split(":")]


def spatial_axes(keys: Mapping[str, int]) -> str:
    """Return the letter (d, h or w) of the keys that describe each spatial axis.

    A height alone stands for a square, and a depth alone for a cube.
    """
    given = "".join(
        axis for axis in "dhw" if any(keys.get(key + axis) for key in "iokdp") or keys.get(f"s{axis}", 1) != 1
    )
    if given in {"dh", "dw"}:
        raise BadProblem("a problem with a depth needs both a height and a width, or neither")
    return {"d": "ddd", "h": "hh"}.get(given, given)


def read_geometry(keys: Mapping[str, int], transposed: bool = False) -> Geometry:
    if not (axes := spatial_axes(keys)):
        raise BadProblem("it needs a size and a kernel, as in ih8kh3")
    along = ((_transposed_axis if transposed else _axis)(keys, it) for it in axes)
    size, out, kernel, stride, dilation, before, after, *added = zip(*along, strict=True)
    return Geometry(size, out, Window(kernel, stride, dilation, (*before, *after), *added))


def _taps(keys: Mapping[str, int], axis: str) -> Shape:
    """Return an axis's size, kernel, stride and dilation, and the extent of its dilated kernel."""
    _need(keys, f"i{axis}", f"k{axis}")
    kernel, dilation = keys[f"k{axis}"], keys.get(f"d{axis}", 0) + 1  # oneDNN counts the gaps
    return keys[f"i{axis}"], kernel, keys.get(f"s{axis}", 1), dilation, (kernel - 1) * dilation + 1


def _transposed_axis(keys: Mapping[str, int], axis: str) -> Shape:
    """Return a deconvolution's geometry along one axis: the values of `_axis`, then the output padding."""
    size, kernel, stride, dilation, extent = _taps(keys, axis)
    whole = (size - 1) * stride + extent
    if (out := keys.get(f"o{axis}") or whole - 2 * keys.get(f"p{axis}", 0)) < 1:
        raise BadProblem(f"its padding crops all of its output, so o{axis} would be {out}")
    before = keys.get(f"p{axis}", _divide(whole - out, 2))
    # Prefer equal padding plus some output padding, as a framework would use. Otherwise take the least.
    cropped = whole - before - out
    after = before if 0 <= before - cropped < stride else max(cropped, 0)
    return size, out, kernel, stride, dilation, before, after, after - cropped


def _axis(keys: Mapping[str, int], axis: str) -> Shape:
    size, kernel, stride, dilation, extent = _taps(keys, axis)
    out = keys.get(f"o{axis}") or _divide(size - extent + 2 * keys.get(f"p{axis}", 0), stride) + 1
    if out < 1:
        raise BadProblem(f"its kernel is larger than its padded input, so o{axis} would be {out}")
    needed = (out - 1) * stride + extent - size
    before = keys.get(f"p{axis}", _divide(needed, 2) if keys.get(f"o{axis}") else 0)
    # A descriptor doesn't state the padding at the end, and `stride` different values give the same windows.
    # Prefer the padding at the start, as a framework would use, then 0, and then the least value.
    fitting = range(needed - before, needed - before + stride)
    after = next((each for each in (before, 0) if each in fitting), fitting[0])
    return size, out, kernel, stride, dilation, before, after


def _divide(number: int, divisor: int) -> int:
    """Divide as C does, towards zero."""
    return number // divisor if number >= 0 else -(-number // divisor)


def _need(keys: Mapping[str, int], *needed: str) -> None:
    for key in needed:
        if not keys.get(key):
            raise BadProblem(f"it needs {key}, of 1 or more")

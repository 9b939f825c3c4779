"""Reads a model without its weights, by stepping over them in the file's protobuf encoding."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from opmatrix.base.errors import InputError

_SMALL_BYTES = 4096
"""A tensor up to this size is kept, since it may be a shape or a list of axes."""
_VARINT, _DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_TENSOR = onnx.TensorProto.DESCRIPTOR
_DESCRIPTION = {_TENSOR.fields_by_name[name].number for name in ("dims", "data_type", "name")}
_ELSEWHERE = onnx.TensorProto(data_location=onnx.TensorProto.EXTERNAL).SerializeToString()


def read_outline(path: Path) -> Any:
    """Return the model, with each large tensor marked as external data. No external data is ever opened."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            data.madvise(mmap.MADV_RANDOM)  # or the system would read ahead into the weights
            outline = _without_weights(data, 0, len(data), onnx.ModelProto.DESCRIPTOR)
        model = onnx.ModelProto.FromString(outline)
    except Exception:  # protobuf has errors of its own
        model = None
    if model is None or not model.HasField("graph"):
        raise InputError("this is no ONNX model, or it is cut short; if it is in Git LFS, pull it first")
    return model


def _without_weights(data: mmap.mmap, start: int, end: int, message: Any) -> bytes:
    parts = []
    for key, first, content, last in _fields(data, start, end):
        field = message.fields_by_number.get(key >> 3)
        if message is _TENSOR and key >> 3 not in _DESCRIPTION:
            continue
        if last - content <= _SMALL_BYTES or not (field and field.message_type):
            parts.append(data[first:last])
        else:
            inner = _without_weights(data, content, last, field.message_type)
            parts += [_encoded(key), _encoded(len(inner)), inner]
    return b"".join([*parts, _ELSEWHERE] if message is _TENSOR else parts)


def _fields(data: mmap.mmap, place: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield each field's key, and where the field starts, where its content does, and where it ends."""
    while place < end:
        key, content = _varint(data, place)
        if key & 7 == _VARINT:
            last = _varint(data, content)[1]
        elif key & 7 == _DELIMITED:
            length, content = _varint(data, content)
            last = content + length
        else:
            last = content + _FIXED_BYTES[key & 7]
        if last > end or key < 8:
            raise EOFError
        yield key, place, content, last
        place = last


def _varint(data: mmap.mmap, place: int) -> tuple[int, int]:
    number = 0
    for index in range(10):
        number |= (data[place + index] & 0x7F) << 7 * index
        if data[place + index] < 0x80:
            return number, place + index + 1
    raise EOFError


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encoded(number >> 7)

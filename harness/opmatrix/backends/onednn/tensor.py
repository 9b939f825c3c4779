"""How a kernel describes its buffers to oneDNN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Self

from opmatrix.toolkit import Array

# The values of dnnl_data_type_t. The later ones came with releases after 3.2.
_DATA_TYPES = {"float16": 1, "bfloat16": 2, "float32": 3, "int32": 4, "int8": 5, "uint8": 6, "bool": 8}
_DATA_TYPES |= {"float8_e5m2": 9, "float8_e4m3fn": 10, "int4": 11, "uint4": 12, "float8_e8m0fnu": 13}
_DATA_TYPES |= {"float4_e2m1fn": 14, "int64": 16}


@dataclass(frozen=True)
class StridedTensor:
    """A tensor with its axes in oneDNN's fixed order, such as NCHW. The strides say how it is stored."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """The strides, in elements."""
    dtype: str

    @classmethod
    def dense(cls, shape: Sequence[int], dtype: str) -> Self:
        """Describe a row-major tensor. oneDNN has no scalars, so a scalar becomes a vector of one."""
        extents = tuple(shape) or (1,)
        return cls(extents, tuple(prod(extents[axis + 1 :]) for axis in range(len(extents))), dtype)

    @classmethod
    def of(cls, array: Array) -> Self:
        strides = tuple(each // array.itemsize for each in array.strides)
        return cls(array.shape or (1,), strides or (1,), array.dtype.name)

    @property
    def data_type(self) -> int:
        return _DATA_TYPES[self.dtype]

    def transpose(self, *axes: int) -> Self:
        shape, strides = (tuple(each[axis] for axis in axes) for each in (self.shape, self.strides))
        return replace(self, shape=shape, strides=strides)

    def with_rank(self, rank: int) -> Self:
        """Add axes of extent 1 in front, since oneDNN broadcasts only between tensors of equal rank."""
        more = rank - len(self.shape)
        outer = max(extent * stride for extent, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=(1,) * more + self.shape, strides=(outer,) * more + self.strides)

    def split(self, axis: int, parts: int) -> Self:
        """Split an axis in two, of which the outer one has the extent `parts`."""
        extent, stride = self.shape[axis] // parts, self.strides[axis]
        shape = (*self.shape[:axis], parts, extent, *self.shape[axis + 1 :])
        return replace(
            self, shape=shape, strides=(*self.strides[:axis], extent * stride, *self.strides[axis:])
        )

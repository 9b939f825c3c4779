"""What an operator tells the harness about its tensors."""

import math
from dataclasses import KW_ONLY, dataclass

from opmatrix.api.dtypes import DTYPES, dtype_name


@dataclass(frozen=True)
class Tensor:
    """A dense row-major tensor. `axes` has a letter for each axis, to say where a failure lies."""

    shape: tuple[int, ...]
    dtype: str
    _: KW_ONLY
    axes: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        object.__setattr__(self, "dtype", dtype_name(self.dtype))
        if self.shape and min(self.shape) < 0:
            raise ValueError(f"a tensor of shape {self.shape} has no elements")
        if self.axes and len(self.axes) != len(self.shape):
            raise ValueError(f"axes {self.axes!r} don't fit the shape {self.shape}")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * DTYPES[self.dtype].itemsize

"""A small picture of where a tensor's wrong elements lie, whatever the tensor's size."""

import base64
import math
import zlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

MOST_BINS = 64


class Share(IntEnum):
    """The share of wrong elements among those that one cell of a picture covers."""

    NONE = 0
    FEW = 1
    """At least one element, and under a tenth of them."""
    MANY = 2
    ALL = 3


@dataclass(frozen=True)
class Plane:
    """A grid over two axes of the tensor. Each cell covers all indices of the other axes."""

    axes: tuple[int, ...]
    """The axes of its rows and columns. There are fewer if the tensor has under two axes longer than 1."""
    cells: str
    """One byte of `Share` for each cell, row by row, compressed by zlib and encoded in Base64."""

    @classmethod
    def of(cls, axes: tuple[int, ...], shares: bytes) -> Self:
        return cls(axes, base64.b64encode(zlib.compress(shares)).decode())

    @property
    def shares(self) -> bytes:
        try:
            return zlib.decompressobj().decompress(base64.b64decode(self.cells), MOST_BINS**2 + 1)
        except zlib.error as error:
            raise ValueError(f"a plane's cells are damaged: {error}") from None


@dataclass(frozen=True)
class Picture:
    tensor: str
    shape: tuple[int, ...]
    axes: str
    """A letter for each axis, or empty if the axes have no names."""
    steps: tuple[int, ...]
    """How many indices of each axis share a cell."""
    planes: tuple[Plane, ...]

    def __post_init__(self) -> None:
        """Refuses an inconsistent picture, which a damaged results file could hold."""
        rank = len(self.shape)
        if len(self.steps) != rank or len(self.axes) not in {0, rank}:
            raise ValueError("its axes and steps don't fit its shape")
        if not all(0 < each < 2**63 for each in (*self.shape, *self.steps)):
            raise ValueError("an extent or a step is out of range")
        for plane in self.planes:
            if len(plane.axes) > 2 or not all(0 <= axis < rank for axis in plane.axes):
                raise ValueError("a plane's axes don't fit its shape")
            shares = plane.shares
            if len(shares) != math.prod(map(self.bins, plane.axes)) or shares.translate(None, bytes(Share)):
                raise ValueError("a plane's cells don't fit its axes")

    def bins(self, axis: int) -> int:
        return -(-self.shape[axis] // self.steps[axis])

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        planes = tuple(Plane(tuple(each["axes"]), each["cells"]) for each in fields["planes"])
        return cls(fields["tensor"], tuple(fields["shape"]), fields["axes"], tuple(fields["steps"]), planes)

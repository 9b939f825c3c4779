"""The parameters, references and traits of argmax and top_k. Both count a NaN as the greatest element."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, Literal, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import label_of, shape_label
from ..lazy import np
from ..spellings import Axis, Count, IndexType, Shape, check_axes
from ..tensors import huge_axes

_SPACINGS = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
"""The distance between neighbouring numbers just above 1."""


class Ranking(opmatrix.Params):
    """Chooses the greatest elements along `axis`."""

    shape: Shape
    axis: Axis = -1
    ties: Literal["any", "first"] = "any"
    """With `first`, equal elements must be chosen in the order of their indices."""
    index_dtype: IndexType = "int64"

    @model_validator(mode="after")
    def _has_its_axis(self) -> Self:
        check_axes((self.axis,), self.shape)
        if self.index_dtype == "int32" and self.length > 2**31:
            raise ValueError(f"int32 can't index an axis of {self.length:,} elements")
        return self

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"data": opmatrix.Tensor(self.shape, self.dtype)}

    def sample_inputs(self, random: "np.random.Generator") -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield rows whose greatest elements are equal, are neighbouring numbers, or lie side by side."""
        levels = random.integers(0, max(2, self.length // 3), self.shape)
        yield "tied", {"data": -1.0 - levels}
        yield "constant", {"data": np.full(self.shape, -1.0)}
        yield "infinite", {"data": np.full(self.shape, -np.inf)}
        yield "close", {"data": 1 + _SPACINGS[self.dtype] * np.maximum(99 - levels, 0)}
        # These fall by 2% a step, so that even bfloat16 tells the first ones apart.
        falling = np.broadcast_to(0.98 ** np.minimum(self._positions(), 400), self.shape)
        yield "falling", {"data": falling}
        yield "rising", {"data": np.flip(falling, self.axis)}

    def _positions(self) -> Any:
        """Return each element's index along the axis, in an array that broadcasts to the data."""
        return np.arange(self.length).reshape(-1, *[1] * (len(self.shape) - 1 - self.axis))

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        shape = draws.shape(draw)
        return {"shape": shape, "axis": draws.axes(draw, len(shape))[-1]}

    def traits(self) -> dict[str, Hashable]:
        size = "1" if self.length == 1 else "short" if self.length <= 1024 else "long"
        return {
            "length": size + (", with a tail" if self.length % 16 else ""),
            "rows": math.prod(self.shape[: self.axis]) > 1,
            "strided": math.prod(self.shape[self.axis + 1 :]) > 1 or None,
            "huge": huge_axes(length=self.length, rows=math.prod(self.shape) // self.length),
            "ties": self.ties,
            "index_dtype": self.index_dtype,
        }

    def label(self) -> str:
        return label_of(
            f"{shape_label(self.shape)}-axis{self.axis}",
            self.ties == "first" and "first",
            self.index_dtype == "int32" and "i32",
        )


@opmatrix.operator("argmax")
class Argmax(Ranking):
    """The index of the greatest element along `axis`. A NaN counts as the greatest."""

    keepdims: bool = False

    def output(self) -> opmatrix.Tensor:
        shape = *self.shape[: self.axis], *[1] * self.keepdims, *self.shape[self.axis + 1 :]
        return opmatrix.Tensor(shape, self.index_dtype)

    def reference(self, data: Any) -> Any:
        if self.ties == "any":
            return np.argmax(data, self.axis, keepdims=self.keepdims)
        top = data.max(self.axis, keepdims=True)
        is_top = (data == top) | (np.isnan(data) & np.isnan(top))
        return np.where(is_top, self._positions(), self.length).min(self.axis, keepdims=self.keepdims)

    def traits(self) -> dict[str, Hashable]:
        return super().traits() | {"keepdims": self.keepdims or None}

    def label(self) -> str:
        return label_of(super().label(), self.keepdims and "keepdims")


@opmatrix.operator("top_k")
class TopK(Ranking):
    """The `k` greatest elements in falling order, and their indices."""

    k: Count

    @model_validator(mode="after")
    def _has_enough(self) -> Self:
        if self.k > self.length:
            raise ValueError(f"k is {self.k}, but the axis {self.axis} has only {self.length} elements")
        return self

    def named_outputs(self) -> dict[str, opmatrix.Tensor]:
        shape = *self.shape[: self.axis], self.k, *self.shape[self.axis + 1 :]
        return {
            "values": opmatrix.Tensor(shape, self.dtype),
            "indices": opmatrix.Tensor(shape, self.index_dtype),
        }

    def reference(self, data: Any) -> tuple[Any, Any]:
        # Sorting `-data` would be shorter, but it would make a NaN the least element.
        values = self._leading(np.sort(data, self.axis))
        if self.ties == "any":
            return values, self._leading(np.argsort(data, self.axis))
        from_the_end = np.argsort(np.flip(data, self.axis), self.axis, kind="stable")
        return values, self.length - 1 - self._leading(from_the_end)

    def _leading(self, ascending: Any) -> Any:
        """Return the last `k` elements along the axis, in reverse."""
        return np.flip(ascending, self.axis)[(slice(None),) * self.axis + (slice(self.k),)]

    def scratch(self) -> int:
        return 2 * math.prod(self.shape)

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        row = super().explore(draw)
        length = row["shape"][row["axis"]]
        return row | {"k": draw.choice(length, draw.extent(length), draw.extent(length), min(length, 8))}

    def traits(self) -> dict[str, Hashable]:
        # Libraries change from a heap to a partition or a whole sort as k grows.
        share = "all" if self.k == self.length else "few" if 64 * self.k <= self.length else "many"
        return super().traits() | {"k": "1" if self.k == 1 else share}

    def label(self) -> str:
        return label_of(f"k{self.k}", super().label())

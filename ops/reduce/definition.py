"""The parameters, references and traits of sum and max."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import accumulator_label, label_of, shape_label
from ..lazy import np
from ..spellings import DERIVED, Accumulator, Axes, Shape, check_accumulator, check_axes
from ..tensors import Reals, row_traits


class Reduction(opmatrix.Params):
    """Reduces `data` along `axis`, which by default is every axis."""

    shape: Shape
    axis: Axes = DERIVED
    keepdims: bool = False

    allows_empty = True
    has_identity: ClassVar[bool] = False
    """Whether reducing no elements has a result."""

    @model_validator(mode="after")
    def _has_its_axes(self) -> Self:
        check_axes(self.axis, self.shape, may_be_empty=self.has_identity)
        return self

    @property
    def terms(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axis)

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return {"data": opmatrix.Tensor(self.shape, self.dtype)}

    def output(self) -> opmatrix.Tensor:
        axes = [axis for axis in range(len(self.shape)) if self.keepdims or axis not in self.axis]
        return opmatrix.Tensor(
            tuple(1 if axis in self.axis else self.shape[axis] for axis in axes), self.dtype
        )

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        shape = draws.shape(draw)
        return {"shape": shape, "axis": draws.axes(draw, len(shape))}

    def traits(self) -> dict[str, Hashable]:
        return row_traits(self.shape, self.axis) | {"keepdims": self.keepdims or None}

    def label(self) -> str:
        return label_of(
            shape_label(self.shape), f"axis{shape_label(self.axis)}", self.keepdims and "keepdims"
        )


@opmatrix.operator("sum")
class Sum(Reduction):
    """The sum of `data` along `axis`, which by default is every axis."""

    accumulator: Accumulator = "float32"

    has_identity = True

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_accumulator(self.accumulator, self.dtype)
        return self

    def arithmetic(self) -> opmatrix.SumOfProducts:
        return opmatrix.SumOfProducts(
            terms=max(self.terms, 1), factors=("data",), accumulator=self.accumulator
        )

    def reference(self, data: Reals) -> Reals:
        return np.asarray(data.sum(self.axis, keepdims=self.keepdims))

    def traits(self) -> dict[str, Hashable]:
        return super().traits() | {"accumulator": accumulator_label(self.accumulator) or None}

    def label(self) -> str:
        return label_of(super().label(), accumulator_label(self.accumulator))


@opmatrix.operator("max")
class Max(Reduction):
    """The maximum of `data` along `axis`, which by default is every axis. A NaN wins."""

    def arithmetic(self) -> opmatrix.Selection:
        return opmatrix.Selection(terms=self.terms)

    def reference(self, data: Reals) -> Reals:
        return np.asarray(data.max(self.axis, keepdims=self.keepdims))

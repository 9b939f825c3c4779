"""matmul's parameters, tensors, reference and traits."""

import math
from collections.abc import Hashable
from typing import Annotated, Any, Self

from pydantic import model_validator

import opmatrix

from .. import draws
from ..labels import accumulator_label, label_of, shape_label, zero_points_label
from ..lazy import np
from ..spellings import (
    DERIVED,
    SHAPE_SCHEMA,
    Accumulator,
    Extent,
    Shape,
    SignedZeroPoint,
    UnsignedZeroPoint,
    check_accumulator,
    check_zero_points,
    shape_like,
)
from ..tensors import (
    BYTES,
    Reals,
    against_vectors,
    broadcast,
    huge_axes,
    length_class,
    long_axes,
    repetition,
    sum_dtype,
    weight_dtype,
    zero_point_traits,
)


@opmatrix.operator("matmul")
class Matmul(opmatrix.Params):
    """A matrix product of `a`, of shape `batch` + (m, k), and `b`, of shape `b_batch` + (k, n).

    A transposed operand is stored with its last two axes swapped.
    """

    batch: Shape = ()
    b_batch: Annotated[tuple[int, ...], shape_like("batch"), SHAPE_SCHEMA] = DERIVED
    m: Extent
    k: Extent
    n: Extent
    transpose_a: bool = False
    transpose_b: bool = False
    accumulator: Accumulator = "float32"
    a_zero_point: UnsignedZeroPoint = 0
    b_zero_point: SignedZeroPoint = 0

    dtypes = (*opmatrix.Params.dtypes, *BYTES)
    allows_empty = True

    @model_validator(mode="after")
    def _possible(self) -> Self:
        broadcast(self.batch, self.b_batch)
        check_accumulator(self.accumulator, self.dtype)
        check_zero_points(self.dtype, self.a_zero_point, self.b_zero_point)
        return self

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        a = (self.k, self.m) if self.transpose_a else (self.m, self.k)
        b = (self.n, self.k) if self.transpose_b else (self.k, self.n)
        return {
            "a": opmatrix.Tensor((*self.batch, *a), self.dtype),
            "b": opmatrix.Tensor((*self.b_batch, *b), weight_dtype(self.dtype)),
        }

    def output(self) -> opmatrix.Tensor:
        batch = broadcast(self.batch, self.b_batch)
        return opmatrix.Tensor((*batch, self.m, self.n), sum_dtype(self.dtype), axes="B" * len(batch) + "MN")

    def arithmetic(self) -> opmatrix.SumOfProducts:
        return opmatrix.SumOfProducts(
            terms=max(self.k, 1),
            factors=("a", "b"),
            accumulator=self.accumulator,
            zero_points=(self.a_zero_point, self.b_zero_point),
        )

    def reference(self, a: Reals, b: Reals) -> Reals:
        if self.a_zero_point or self.b_zero_point:
            a, b = a - self.a_zero_point, b - self.b_zero_point
        return np.asarray((a.mT if self.transpose_a else a) @ (b.mT if self.transpose_b else b))

    @classmethod
    def explore(cls, draw: opmatrix.Draw) -> dict[str, Any]:
        whole = draws.shape(draw, draw.choice(0, 0, 0, 1, 1, 2, 3))
        batch, b_batch = draws.broadcasting(draw, whole if math.prod(whole) <= draws.MOST_PROBLEMS else [])
        m, k, n = draws.shape(draw, 3)
        return {"batch": batch, "b_batch": b_batch, "m": m, "k": k, "n": n}

    def traits(self) -> dict[str, Hashable]:
        batch = broadcast(self.batch, self.b_batch)
        return {
            "batch": (repetition(self.batch, batch), repetition(self.b_batch, batch)),
            "k": length_class(self.k),
            "m": "1" if self.m == 1 else against_vectors(self.m),
            "n": "1" if self.n == 1 else against_vectors(self.n),
            "long": long_axes(m=self.m, n=self.n),
            "huge": huge_axes(m=self.m, n=self.n),
            "many blocks": min(self.m, self.n) > 64 or None,
            # Where extents are equal, a kernel can confuse them and still give the right shape.
            "square": (self.transpose_a, self.transpose_b) if self.m == self.k == self.n > 1 else None,
            # Transposing a vector moves nothing.
            "transpose a": self.transpose_a if min(self.m, self.k) > 1 else None,
            "transpose b": self.transpose_b if min(self.n, self.k) > 1 else None,
            "accumulator": accumulator_label(self.accumulator) or None,
            **zero_point_traits(self.dtype, self.a_zero_point, self.b_zero_point),
        }

    def label(self) -> str:
        return label_of(
            self.batch and f"b{shape_label(self.batch)}",
            self.b_batch != self.batch and (f"by{shape_label(self.b_batch)}" if self.b_batch else "shared"),
            f"m{self.m}-k{self.k}-n{self.n}",
            self.transpose_a and "ta",
            self.transpose_b and "tb",
            zero_points_label(self.a_zero_point, self.b_zero_point),
            accumulator_label(self.accumulator),
        )

"""The fused subgraphs. Each one's reference is the composition of its parts' references."""

import opmatrix

from ..elementwise.definition import Add, Binary, Exp, Log, Relu
from ..lazy import ml_dtypes, np
from ..matmul.definition import Matmul
from ..tensors import LIBRARY_ULPS, UNIT_ROUNDOFF, Reals


@opmatrix.operator("log_exp_add")
class LogExpAdd(Binary):
    """log(exp(a + b)). A kernel may round the sum and the exp to the dtype, or keep them in float32."""

    def arithmetic(self) -> opmatrix.Elementwise:
        return opmatrix.Elementwise(error=self._error, signed_zero=False)

    def reference(self, a: Reals, b: Reals) -> Reals:
        shape = self.output().shape
        total = Add(shape=self.shape, b_shape=self.b_shape).reference(a, b)
        return Log(shape=shape).reference(Exp(shape=shape).reference(total))

    def _error(self, a: Reals, b: Reals) -> Reals:
        """Bound the error of a kernel that rounds s = a + b and its exp to the dtype.

        Let v be the dtype's unit roundoff, and u float32's. The log gives back the sum's error, and turns the
        exp's relative error into an absolute one, d = v |s| - log(1 - v) - log(1 - 8u). It then adds its own
        8u (|s| + d).
        """
        own = ml_dtypes.finfo(getattr(ml_dtypes, self.dtype, self.dtype))  # type: ignore[no-untyped-call]
        rounding, library = float(own.eps) / 2, 2 * LIBRARY_ULPS * UNIT_ROUNDOFF
        size = np.abs(a + b)
        before_log = rounding * size - np.log1p(-rounding) - np.log1p(-library)
        error = before_log + library * (size + before_log)
        # Where the exp may leave the dtype's normal range, the two choices part company.
        least, most = np.log(float(own.smallest_normal)), np.log(float(own.max))
        return np.where((a + b - error > least) & (a + b + error < most), error, np.inf)


@opmatrix.operator("matmul_bias_relu")
class MatmulBiasRelu(Matmul):
    """relu(matmul(a, b) + bias), rounded once. `bias` has the shape (n,)."""

    dtypes = (*opmatrix.Params.dtypes, "int8")

    def inputs(self) -> dict[str, opmatrix.Tensor]:
        return super().inputs() | {"bias": opmatrix.Tensor((self.n,), self.output().dtype)}

    def reference(self, a: Reals, b: Reals, bias: Reals) -> Reals:  # type: ignore[override]
        shape = self.output().shape
        total = Add(shape=shape, b_shape=bias.shape).reference(super().reference(a, b), bias)
        return Relu(shape=shape).reference(total)

"""The peer's method: one ordinary input, a reference and `allclose`. `make faults PEER=1` scores it."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

import opmatrix
from opmatrix.api.arithmetic import Derived

TOLERANCES = {"float32": 1e-5, "float16": 1e-3, "bfloat16": 1e-2}
"""Both `rtol` and `atol`, by the output's dtype. An output of any other dtype must be exact."""
LOOSER = {
    ("conv2d", "float32"): 1e-3,  # the benchmark's longest sums need this
    ("conv2d_weight_grad", "float32"): 1e-4,
    ("layer_norm", "float32"): 1e-4,
    ("scaled_matmul", "float32"): 1e-4,
    ("sum", "float32"): 1e-4,
    ("weight_only_matmul", "float16"): 0.1,  # a right kernel may round the weights to 16 bits
    ("weight_only_matmul", "bfloat16"): 0.2,
}
"""The tolerances of the operators whose right kernels fail the usual ones."""


def draw(params: opmatrix.Params) -> list[Any]:
    """Return one array for each input."""
    random = np.random.default_rng(0)
    return [_values(each, random).astype(each.dtype) for each in params.inputs().values()]


def _values(tensor: opmatrix.Tensor, random: np.random.Generator) -> Any:
    """Floats are standard normal. Masks, integers, and inputs with a range, such as scales, are uniform."""
    if tensor.dtype == "bool":
        return random.random(tensor.shape) < 0.5
    if "int" in tensor.dtype:
        limits = ml_dtypes.iinfo(tensor.dtype)  # type: ignore[no-untyped-call]
        low, high = tensor.between or (max(limits.min, -1000), min(limits.max, 1000))
        return random.integers(int(low), int(high), tensor.shape, endpoint=True)
    if tensor.between:
        return random.uniform(*tensor.between, tensor.shape)
    return random.standard_normal(tensor.shape, np.float32)


def close(op: str, actual: Any, expected: Any, dtype: str) -> bool:
    tolerance = LOOSER.get((op, dtype), TOLERANCES.get(dtype, 0))
    fits: bool = actual.shape == expected.shape
    return fits and bool(np.allclose(actual, expected, tolerance, tolerance, equal_nan=True))


def agrees(op: str, params: opmatrix.Params, inputs: Sequence[Any], outputs: Sequence[Any]) -> bool:
    """Whether the outputs are close to the operator's float64 reference, rounded to their dtypes."""
    if not params.output().size:  # a reference need not take empty tensors
        return bool(outputs[0].shape == params.output().shape)
    keeps_integers = isinstance(params.arithmetic(), Derived)
    wide = [each.astype(_widened(each.dtype.name) if keeps_integers else np.float64) for each in inputs]
    with np.errstate(all="ignore"):
        result = params.reference(*wide)
    references = result if isinstance(result, tuple) else [result]
    for tensor, output, reference in zip(params.named_outputs().values(), outputs, references, strict=True):
        if output.shape != tensor.shape:
            return False
        actual, expected = output, np.asarray(reference).astype(tensor.dtype)
        if "int" in tensor.dtype and getattr(params, "ties", "") == "any":
            actual, expected = (_chosen(params, wide[0], each) for each in (actual, expected))
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        if op == "attention":  # a query whose keys are all masked has no right answer
            actual = np.where(np.isnan(expected), np.nan, actual)
        if not close(op, actual, expected, tensor.dtype):
            return False
    return True


def _widened(dtype: str) -> str:
    return "bool" if dtype == "bool" else "int64" if "int" in dtype else "float64"


def _chosen(params: Any, data: Any, indices: Any) -> Any:
    """Return the elements that argmax or top_k chose, since any of several equal ones is right."""
    along = indices if indices.ndim == data.ndim else np.expand_dims(indices, params.axis)
    return np.take_along_axis(data, along, params.axis)

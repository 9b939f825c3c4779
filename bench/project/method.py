"""The peer's method: one ordinary input, a reference and `allclose`. `make faults PEER=1` scores it."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

import opmatrix
from opmatrix.api.arithmetic import Derived

TOLERANCES = {"float32": 1e-3, "float16": 1e-2, "bfloat16": 1e-1}
"""Both `rtol` and `atol`, by the output's dtype. An output of any other dtype must be exact."""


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


def close(actual: Any, expected: Any, dtype: str) -> bool:
    tolerance = TOLERANCES.get(dtype, 0)
    return actual.shape == expected.shape and np.allclose(actual, expected, tolerance, tolerance)


def agrees(params: opmatrix.Params, inputs: Sequence[Any], outputs: Sequence[Any]) -> bool:
    """Whether the outputs are close to the operator's float64 reference, rounded to their dtypes."""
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
        defined = ~np.isnan(expected)  # a query whose keys are all masked has no right answer
        if not close(actual[defined].astype(np.float64), expected[defined].astype(np.float64), tensor.dtype):
            return False
    return True


def _widened(dtype: str) -> str:
    return "bool" if dtype == "bool" else "int64" if "int" in dtype else "float64"


def _chosen(params: Any, data: Any, indices: Any) -> Any:
    """Return the elements that argmax or top_k chose, since any of several equal ones is right."""
    along = indices if indices.ndim == data.ndim else np.expand_dims(indices, params.axis)
    return np.take_along_axis(data, along, params.axis)

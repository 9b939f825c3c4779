"""Calls a Python function on NumPy arrays."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opmatrix.api.params import Params
from opmatrix.arrays import Array
from opmatrix.backends.base import Launch, WrongSignature
from opmatrix.targets.target import Target


def build(kernel: Callable[..., Any], params: Params, target: Target, keep: Path | None) -> Launch:
    def launch(inputs: Sequence[Array], output: Array) -> None:
        result = kernel(params, *inputs)
        if not isinstance(result, np.ndarray | np.generic):
            raise WrongSignature(f"the kernel returned {type(result).__name__}, not a NumPy array")
        if result.shape != output.shape:
            raise WrongSignature(f"the output's shape is {result.shape}, expected {output.shape}")
        if result.dtype != output.dtype:
            raise WrongSignature(f"the output's dtype is {result.dtype}, expected {output.dtype}")
        output[...] = result

    return launch

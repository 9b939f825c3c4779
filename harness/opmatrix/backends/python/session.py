"""Calls a Python function on NumPy arrays."""

import numpy as np

from opmatrix.api.buffers import Buffers
from opmatrix.api.session import Built, Source, WrongSignature
from opmatrix.machine.target import Resolved

_ARRAYS = np.ndarray, np.generic


def load(resolved: Resolved) -> dict[str, str]:
    return {"numpy": np.__version__}


def build(source: Source, buffers: Buffers) -> Built:
    inputs, output = list(buffers.inputs.values()), buffers.output

    def launch() -> None:
        # Fresh views each time, in case a kernel reshapes the ones that it gets.
        result = source.call(*map(np.ndarray.view, inputs))
        if not isinstance(result, _ARRAYS):
            raise WrongSignature(f"the kernel returned {type(result).__name__}, not a NumPy array")
        if result.shape != output.shape:
            raise WrongSignature(f"the output's shape is {result.shape}, expected {output.shape}")
        if result.dtype != output.dtype:
            raise WrongSignature(f"the output's dtype is {result.dtype}, expected {output.dtype}")
        output[...] = result

    return Built(launch)

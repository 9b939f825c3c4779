"""Calls a Python function on NumPy arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from opmatrix import Built, Session, Source, WrongSignature
from opmatrix.toolkit import Array, check_result, imported_packages

_ARRAYS = np.ndarray, np.generic


class PythonSession(Session):
    def libraries(self) -> Mapping[str, str]:
        return {"numpy": np.__version__, **imported_packages()}

    def build(self, source: Source) -> Built:
        def launch(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
            result, (output,) = source.call(*inputs), outputs
            if not isinstance(result, _ARRAYS):
                raise WrongSignature(f"the kernel returned {type(result).__name__}, not a NumPy array")
            if result.shape != output.shape or result.dtype != output.dtype:
                check_result(result, output, str(result.dtype))
            output[...] = result

        return Built(launch)

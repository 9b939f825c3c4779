"""Calls a Python function on NumPy arrays."""

import inspect
from collections.abc import Mapping, Sequence

import numpy as np

from opmatrix import Built, Session, Source, Unsupported, WrongSignature
from opmatrix.toolkit import Array, check_result, imported_packages

_ARRAYS = np.ndarray, np.generic


class PythonSession(Session):
    conditions = (*Session.conditions, "threads")

    def libraries(self) -> Mapping[str, str]:
        return {"numpy": np.__version__, **imported_packages()}

    def build(self, source: Source) -> Built:
        kernel, params = source.kernel, source.params
        assert kernel is not None
        if source.accepts and "out" in inspect.signature(kernel).parameters.keys() - params.inputs():
            return Built(
                lambda inputs, outputs: _check_filled(kernel(params, *inputs, out=outputs[0]), *outputs)
            )
        if source.condition == "in_place":
            raise Unsupported("the kernel returns a new array")

        def launch(inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
            result, (output,) = source.call(*inputs), outputs
            if not isinstance(result, _ARRAYS):
                raise WrongSignature(f"the kernel returned {type(result).__name__}, not a NumPy array")
            if result.shape != output.shape or result.dtype != output.dtype:
                check_result(result, output, str(result.dtype))
            output[...] = result

        return Built(launch)


def _check_filled(result: object, output: Array) -> None:
    if isinstance(result, np.ndarray) and result.size and not np.may_share_memory(result, output):
        raise WrongSignature("the kernel takes 'out' but returned another array; fill 'out', or drop it")

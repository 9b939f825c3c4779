"""Decides how many launches a workload gets, and turns their inputs into trials."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array, numpy_dtype
from opmatrix.api.dtypes import DTYPES
from opmatrix.api.params import Params
from opmatrix.base.checks import Check
from opmatrix.oracle.conversion import converted
from opmatrix.oracle.trial import Draft, Trial

Inputs = dict[str, Array]
"""An operator's input arrays by name. The first axis of each counts the launches."""

_OUTPUTS_WANTED = 256
_MOST_LAUNCHES = 256
_MOST_ELEMENTS = 2**18
MOST_ELEMENTS_AT_ONCE = 2**21
_FLOAT64 = np.dtype(np.float64)


def joined(*parts: Mapping[str, Array]) -> Inputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def widened(inputs: Mapping[str, Array]) -> Inputs:
    return {name: converted(each, _FLOAT64) for name, each in inputs.items()}


def _stored(values: Array, dtype: np.dtype[Any]) -> Array:
    return values if values.dtype == dtype else converted(values, dtype)


def _by_launch(values: Array) -> Iterable[Array]:
    """Yield each launch's values as an array, even where the tensor has no axes."""
    return values if values.ndim > 1 else [values[launch, ...] for launch in range(len(values))]


def _per_launch(params: Params, function: Callable[..., Array], inputs: Mapping[str, Array]) -> Array:
    wide = [_by_launch(converted(inputs[name], _FLOAT64)) for name in params.inputs()]
    results = [function(*arrays) for arrays in zip(*wide, strict=True)]
    return np.array(results, order="C")


def reference_of(params: Params, inputs: Mapping[str, Array], view: type[Any] = np.ndarray) -> Array:
    """Compute the operator's reference for each launch. It gets its inputs as arrays of the class `view`."""
    shape = params.output().shape

    def checked(*arrays: Array) -> Array:
        result = np.asarray(params.reference(*(each.view(view) for each in arrays)))
        if result.shape != shape or result.dtype != _FLOAT64:
            raise TypeError(f"reference() gave {result.dtype} {result.shape}, not float64 {shape}")
        return result

    return _per_launch(params, checked, inputs)


class TrialMaker:
    """Holds the tensors and the random generator for the trials of one check on one workload."""

    def __init__(self, check: Check, params: Params, random: np.random.Generator, inexact: float) -> None:
        self.check = check
        self.params = params
        self.random = random
        self.inexact = inexact
        self.tensors = params.inputs()
        self.dtypes = {name: DTYPES[tensor.dtype] for name, tensor in self.tensors.items()}
        self.output = params.output()
        self.as_drawn = True
        """False once the reference's results have dropped or added a launch. After that, a draft's place in
        the check no longer identifies its inputs, so it gets no name."""
        self._elements = sum(tensor.size for tensor in (*self.tensors.values(), self.output))

    def launches(self, outputs: int = _OUTPUTS_WANTED) -> int:
        """Count the launches that give this many outputs, so that a small workload can't pass by luck."""
        return self.affordable(-(-outputs // self.output.size))

    def affordable(self, launches: int, most_elements: int = _MOST_ELEMENTS) -> int:
        """Limit a number of launches, so that their tensors together stay within `most_elements`."""
        return max(1, min(launches, _MOST_LAUNCHES, most_elements // self._elements))

    @property
    def launches_at_once(self) -> int:
        """The most launches that one trial may have."""
        return self.affordable(_MOST_LAUNCHES, MOST_ELEMENTS_AT_ONCE)

    def shapes(self, launches: int) -> dict[str, tuple[int, ...]]:
        return {name: (launches, *tensor.shape) for name, tensor in self.tensors.items()}

    def in_parts(self, themes: Iterable[tuple[str, Inputs]]) -> Iterator[tuple[str, Inputs]]:
        """Split the launches of a large workload into parts, since references take much memory."""
        step = self.launches_at_once
        for theme, inputs in themes:
            for start in range(0, len(next(iter(inputs.values()))), step):
                yield theme, {name: array[start : start + step] for name, array in inputs.items()}

    def stored(self, values: Mapping[str, Array]) -> Inputs:
        return {name: _stored(values[name], numpy_dtype(each.name)) for name, each in self.dtypes.items()}

    def reference(self, inputs: Mapping[str, Array]) -> Array:
        return reference_of(self.params, inputs)

    def stated_error(
        self, error: Callable[..., Array], inputs: Inputs, expected: Array, name: str = "error"
    ) -> Array:
        """Evaluate the error bound that the operator states, and refuse one that is NaN or negative."""
        bound = _per_launch(
            self.params, lambda *arrays: np.broadcast_to(error(*arrays), self.output.shape), inputs
        )
        bound = np.where(np.isfinite(expected), bound, 0)
        if not (bound >= 0).all():
            raise ValueError(f"{name}() gave NaN or a negative number for a finite output")
        return bound

    def draft(self, theme: str, inputs: Mapping[str, Array], solve: Callable[[], Trial]) -> Draft:
        return Draft(
            self.check, theme, inputs, solve, sum(it.size for it in self.params.named_outputs().values())
        )

    def deferred(
        self, theme: str, inputs: Inputs, error_of: Callable[[Array], Array | float], **flags: Any
    ) -> Draft:
        """Draft a trial whose error `error_of` computes from the reference."""

        def solve() -> Trial:
            return self.trial(theme, inputs, expected := self.reference(inputs), error_of(expected), **flags)

        return self.draft(theme, inputs, solve)

    def trial(
        self, theme: str, inputs: Inputs, expected: Array, error: Array | float = 0.0, **flags: Any
    ) -> Trial:
        dtype, name = DTYPES[self.output.dtype], next(iter(self.params.named_outputs()))
        return Trial(self.check, theme, inputs, expected, np.asarray(error), dtype, output=name, **flags)

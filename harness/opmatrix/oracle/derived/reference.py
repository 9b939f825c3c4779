"""Runs an operator's reference on one launch's inputs, on plain arrays and on intervals."""

import functools
import inspect
import traceback
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opmatrix.api.arrays import Array, dtype_of
from opmatrix.api.params import Params
from opmatrix.base.errors import InputError
from opmatrix.oracle.conversion import converted
from opmatrix.oracle.derived.intervals.array import Followed
from opmatrix.oracle.derived.intervals.creation import creating_intervals, is_library
from opmatrix.oracle.derived.intervals.interval import Undecided, Unfollowable, exactly
from opmatrix.oracle.derived.intervals.model import MODEL, Model, flushed
from opmatrix.oracle.derived.intervals.value import Facts, Value, lifted

Launch = Mapping[str, Array]
"""One launch's inputs by name."""
_TINY = 2.0**-100
_FLOAT64_SLACK = 2.0**-40
_REMEDY = "Write it in the steps that docs/derived-bounds.md lists, or state the operator's arithmetic()."


class OwnLaunch(dict[str, Array]):
    """A launch from the operator's `sample_inputs()`. Unlike a generated one, it is never left out."""


class UndecidedLaunch(InputError):
    """One launch's inputs have no bound, because rounding decides which way the reference's code goes."""


def wide(values: Array) -> Array:
    """Return a new array as the reference takes it: in float64, int64 or bool."""
    result = converted(values, _wide_dtype(values.dtype))
    if values.dtype == np.float16:  # its conversion keeps a NaN signalling, which `np.fmax` doesn't drop
        result *= 1
    return result


@functools.cache
def _wide_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind == "b":
        return dtype
    return np.dtype(np.int64 if dtype.kind in "iu" or dtype.name in {"int4", "uint4"} else np.float64)


def expected_of(params: Params, launch: Launch) -> list[Array]:
    """Return the reference's plain result for each output."""
    try:
        results = _each_output(params, _called(params, {name: wide(it) for name, it in launch.items()}))
    except IndexError as error:
        if not any("int" in each.dtype for each in params.inputs().values()):
            raise
        raise InputError(
            f"reference() raised IndexError: {error}. An input that holds indices below n needs the domain "
            "between=(0, n - 1), which includes both ends."
        ) from None
    return [wide(np.asarray(each)) for each in results]


def intervals_of(params: Params, launch: Launch, model: Model) -> list[Value]:
    """Return what a right kernel may give for each output."""
    inputs = [wide(each) for each in launch.values()]
    is_tiny = any(_has_tiny(each) for each in inputs if each.dtype.kind == "f")
    operands = {}
    for values, (name, stored) in zip(inputs, launch.items(), strict=True):
        flushes = model.numerics.subnormals and values.dtype.kind == "f" and stored.dtype != np.float64
        ends = flushed(exactly(values), dtype_of(stored.dtype)) if flushes else exactly(values)
        operands[name] = Followed(ends, Facts())
    token = MODEL.set(replace(model, tiny_inputs=True) if is_tiny else model)
    try:
        with creating_intervals(type(params)):
            results = _called(params, operands)
        return [_followed_output(each) for each in _each_output(params, results)]
    except Undecided as error:
        raise UndecidedLaunch(_refusal(error)) from None
    except Exception as error:  # the same code has just run on plain arrays
        raise InputError(_refusal(error)) from None
    finally:
        MODEL.reset(token)


def confirmed(name: str, expected: Array, bound: Value, is_special: bool) -> Value:
    """Return the bound, or refuse a reference whose own result lies outside it, since a step was missed.

    On special values, such an element is only left unjudged, because NumPy has special cases of its own
    there.
    """
    ends = bound.ends
    for slack in (0, _FLOAT64_SLACK * ends.is_float):
        low, high = ends.widened(slack) if slack else ends
        inside = (low <= expected) & (expected <= high)
        if inside.all() or (inside := inside | ends.open | (ends.nan & np.isnan(expected))).all():
            return bound
    if not is_special:
        raise InputError(
            f"no bound can be derived, because the reference's own {name} lies outside the one that its "
            "steps give. It may draw random numbers, compute in a 16-bit dtype, or write into an array "
            f"that was made outside it. {_REMEDY}"
        )
    return Value(ends.opened(np.asarray(~inside)), bound.facts)


def _has_tiny(values: Array) -> bool:
    close = np.count_nonzero(np.abs(values) < _TINY)
    return bool(close and close > np.count_nonzero(values == 0))


def _called(params: Params, inputs: Mapping[str, Any]) -> Any:
    """Pass the inputs by name if the reference has just those names, whatever their order."""
    if _argument_names(type(params)) == inputs.keys():
        return params.reference(**inputs)
    return params.reference(*inputs.values())


@functools.cache
def _argument_names(operator: type[Params]) -> set[str]:
    _, *arguments = inspect.signature(operator.reference).parameters.values()
    return {each.name for each in arguments if each.kind is each.POSITIONAL_OR_KEYWORD}


def _each_output(params: Params, results: Any) -> list[Any]:
    tensors = params.named_outputs()
    if isinstance(results, Mapping) and results.keys() == tensors.keys():
        results = tuple(results[name] for name in tensors)
    if not isinstance(results, tuple) and not (isinstance(results, list) and len(tensors) > 1):
        results = (results,)
    if len(results) != len(tensors):
        raise InputError(f"reference() gave {len(results)} results for the outputs {', '.join(tensors)}")
    for (name, tensor), each in zip(tensors.items(), results, strict=True):
        shape = each.ends.low.shape if isinstance(each, Value) else np.shape(each)
        if each is None or shape != tensor.shape:
            given = "None" if each is None else f"the shape {shape}"
            raise InputError(f"reference() gave {given} for {name}, whose shape is {tensor.shape}")
    return list(results)


def _followed_output(result: Any) -> Value:
    if isinstance(result, np.ndarray | np.generic) and result.dtype.kind == "f":
        raise Unfollowable("a result that comes from plain arrays alone; pass a table through np.asarray")
    return lifted(result)


def _refusal(error: Exception) -> str:
    """Name the step, the line of the reference that takes it, and the library function that it called."""
    cause: BaseException = error
    while not isinstance(cause, Unfollowable) and cause.__cause__:  # NumPy wraps what a conversion raises
        cause = cause.__cause__
    step = str(cause) if isinstance(cause, Unfollowable) else f"a step ({type(error).__name__}: {error})"
    if isinstance(error, Undecided):
        step = "a branch, a mask or an index that rounding can change"
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [place for place, (frame, _) in enumerate(frames) if not is_library(frame)]
    if not own:
        return f"no bound can be derived for {step}. {_REMEDY}"
    for frame, _ in frames[own[-1] + 1 :][:1]:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("opmatrix.", "numpy.lib.mixins")):
            step += f", inside {module.partition('.')[0]}'s {frame.f_code.co_name}"
    (line,) = traceback.StackSummary.extract(iter([frames[own[-1]]]))
    return f"no bound can be derived for {step}, at {line.filename}:{line.lineno}: {line.line}\n{_REMEDY}"

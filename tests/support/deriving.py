"""Makes operators from plain functions, and holds NumPy kernels to their derived bounds in this process."""

import inspect

import numpy as np

import opmatrix
from judging import launches, make_trials
from opmatrix.api.applicable import checks_of
from opmatrix.api.arrays import numpy_dtype
from opmatrix.base.numerics import STRICT
from opmatrix.oracle.derived.reference import wide
from opmatrix.oracle.judge import OutputJudge


def operator(reference, *inputs, dtype="float32", samples=()):
    """An input is a Tensor or a shape. The outputs' shapes are found by a first call."""
    tensors = {
        name: each if isinstance(each, opmatrix.Tensor) else opmatrix.Tensor(each, dtype)
        for name, each in zip("xyzw", inputs, strict=False)
    }
    with np.errstate(all="ignore"):
        first = reference(*(wide(np.ones(it.shape, numpy_dtype(it.dtype))) for it in tensors.values()))
    outputs = {
        f"out{place}": opmatrix.Tensor(
            np.shape(each), {"b": "bool", "i": "int64", "u": "int64"}.get(np.asarray(each).dtype.kind, dtype)
        )
        for place, each in enumerate(first if isinstance(first, tuple) else [first])
    }
    members = {
        "inputs": lambda self: tensors,
        "named_outputs": lambda self: outputs,
        "reference": lambda self, *arrays: reference(*arrays),
        "written_as": reference if inspect.isfunction(reference) else lambda: None,  # for its imports
        "sample_inputs": lambda self, random: samples,
    }
    return type("Derived", (opmatrix.Params,), members)(dtype=dtype)


def trials(params, seed=0):
    for check in checks_of(params.arithmetic(), params.inputs(), *params.named_outputs().values()):
        yield from make_trials(check, params, "workload", seed)


@np.errstate(all="ignore")
def failures(params, kernel, made=None, numerics=STRICT):
    """Describe what fails. The kernel gets its floats as float32, and its results are then rounded."""
    found = []
    for trial in made or trials(params):
        results = [
            kernel(*(it.astype(np.float32) if wide(it).dtype.kind == "f" else it.copy() for it in launch))
            for launch in launches(trial)
        ]
        by_output = zip(*(each if isinstance(each, tuple) else [each] for each in results), strict=True)
        for own, outputs in zip(trial.of_each_output, by_output, strict=True):
            stored = np.stack(outputs).astype(numpy_dtype(own.dtype.name))
            judged = OutputJudge(params, numerics).judge(own, stored)
            found += [f"{each.check}: {each.summary}; {each.details[1]}" for each in judged]
    return found

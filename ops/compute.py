"""Turns a TOPI compute into a kernel for the target: a CPU or a GPU.

TVM is imported inside the functions: planning imports every file here, and must stay quick.
"""

from collections.abc import Callable, Sequence
from typing import Any

import opmatrix

from . import gpu
from .gpu.stages import inline_injective
from .tensors import zero_points_of

_MOST_STORED_ELEMENTS = 2**25
_MOST_INT32_ELEMENTS = 2**27
"""Larger tensors get int64 indices. The margin covers a schedule's padding and a widened tensor's bytes."""
_LONGEST_LOOP = 2**28
"""TVM's unrolling miscounts the steps of a far longer reduction, as `docs/tvm-faults.md` shows."""


def accumulator_type(dtype: str) -> str:
    return "int32" if "int" in dtype else "float32"


def centred(value: Any, zero_point: int) -> Any:
    """Subtract a zero point from a widened tensor or element."""
    return value - zero_point if zero_point else value


def vector_lanes(features: set[str]) -> int:
    """Return the number of float32 lanes in a vector on a CPU with these features."""
    return 16 if "avx512f" in features else 8 if "avx" in features else 4


def cpu_features(target: Any) -> set[str]:
    from tvm.target.codegen import llvm_get_cpu_features

    return set(map(str, llvm_get_cpu_features(target)))


def is_large(params: opmatrix.Params) -> bool:
    """Whether intermediate tensors are too costly: a float32 copy of a 16-bit input triples the memory."""
    return _most_elements(params) > _MOST_STORED_ELEMENTS


def prim_func(params: opmatrix.Params, tensors: Sequence[Any]) -> Any:
    """Create the PrimFunc, with int64 indices if it is large. In int32, TVM refuses 2**31 elements."""
    from tvm import te

    return te.create_prim_func(tensors, "int64" if _most_elements(params) > _MOST_INT32_ELEMENTS else None)


def _most_elements(params: opmatrix.Params) -> int:
    return max(params.scratch(), *(each.size for each in (*params.inputs().values(), params.output())))


def direct(params: opmatrix.Params, target: Any, compute: Callable[..., Any]) -> Any:
    """Build a kernel from `compute`, which takes the inputs in their own dtypes and returns the outputs."""
    from tvm import s_tir, te

    stored = {name: each.stored for name, each in params.inputs().items()}
    inputs = [te.placeholder(each.shape, each.dtype, name=name) for name, each in stored.items()]
    results = compute(*inputs)
    function = prim_func(params, [*inputs, *(results if len(params.named_outputs()) > 1 else [results])])
    if is_large(params):
        inline_injective(plan := s_tir.Schedule(function))
        function = plan.mod["main"]
    if params.output().dtype.startswith("float8") and target.kind.name not in gpu.KINDS:
        return function  # TVM's rounding to 8 bits has a branch, which it can't compile in a vector
    return scheduled(function, target)


def widened(params: opmatrix.Params, target: Any, compute: Callable[..., Any]) -> Any:
    """Build a kernel that runs `compute` in float32 or int32, since TOPI sums in its inputs' dtype."""
    from tvm import topi

    def cast(tensor: Any, dtype: str) -> Any:
        return tensor if str(tensor.dtype) == dtype else topi.cast(tensor, dtype)

    def wide(*inputs: Any) -> Any:
        operands = (cast(each, accumulator_type(params.dtype)) for each in inputs)
        result = compute(*map(centred, operands, zero_points_of(params).values()))
        return cast(result, params.output().dtype)

    return direct(params, target, wide)


def selecting(params: opmatrix.Params, target: Any, compute: Callable[..., Any]) -> Any:
    """Build a maximum's kernel. It keeps the inputs' dtype, except that bfloat16 is widened on a GPU.

    TVM shuffles no bfloat16 between threads. What it does instead needs a warp to run in lockstep, which no
    NVIDIA GPU has promised since Volta.
    """
    widen = params.dtype == "bfloat16" and target.kind.name in gpu.KINDS
    return (widened if widen else direct)(params, target, compute)


def scheduled(function: Any, target: Any) -> Any:
    return (gpu.schedule if target.kind.name in gpu.KINDS else vectorized)(function, target)


def vectorized(function: Any, target: Any) -> Any:
    """Vectorise each stage that has no reduction. Loops with a tail are left for LLVM to vectorise."""
    from tvm import s_tir, tirx

    lanes = vector_lanes(cpu_features(target))
    plan = s_tir.Schedule(function)
    for stage in plan.get_child_blocks(plan.get_sblock("root")):
        loops = plan.get_loops(stage)
        spatial = all(each.iter_type == tirx.IterVar.DataPar for each in plan.get(stage).iter_vars)
        if loops and spatial and int(plan.get(loops[-1]).extent) % lanes == 0:
            plan.vectorize(plan.split(loops[-1], [None, lanes])[1])
        for loop in () if spatial else loops:
            if int(plan.get(loop).extent) > _LONGEST_LOOP:
                plan.split(loop, [None, _LONGEST_LOOP])
    return plan.mod

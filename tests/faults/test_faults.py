"""More than `make faults` asks, and quicker: each fault is caught in each dtype that has it."""

import pytest

from declarations import DECLARATIONS
from faults import FAULTY, RIGHT
from judging import fast_workloads, findings
from opmatrix.base.numerics import Numerics
from score import caught_by


def workloads(op, matrices):
    return [params for matrix in matrices for name, params in fast_workloads(matrix) if name == op]


def matrices_with(op, dtype):
    if op in {"log_exp_add", "matmul_bias_relu"}:
        return ["fused"]
    own = {"int8": ["int8"], "bfloat16": ["bf16"]}.get(dtype, [] if op == "conv2d" else ["float"])
    return own + ["conv2d"] * (op == "conv2d" and dtype != "int8")


@pytest.mark.parametrize(
    ("entry", "dtype", "matrices"),
    [
        pytest.param(entry, dtype, matrices, id=f"{entry.target}-{dtype}-{matrices[0]}")
        for entry in FAULTY
        if not entry.fenced
        for dtype in entry.dtypes
        for matrices in (
            [["float", "bf16"]] if entry.op == "cast" else [[each] for each in matrices_with(entry.op, dtype)]
        )
    ],
)
def test_fast_mode_catches_a_fault(entry, dtype, matrices):
    cases = [params for params in workloads(entry.op, matrices) if params.dtype == dtype]
    assert any(any(findings(entry.kernel, params)) for params in cases)


@pytest.mark.parametrize(
    ("target", "check"),
    [
        ("softmax-input_as_scratch", "inputs"),
        ("sum-whole_vectors_past_the_end", "exact"),
        ("add-tail_padded_in_place", "bounds"),
        ("multiply-prefetch_that_loads", "crash"),
        ("llvm -kernel=unwritten_tail", "exact"),
        ("llvm -kernel=whole_vectors_written", "bounds"),
        ("llvm -kernel=starts_one_early", "bounds"),
    ],
)
def test_fast_mode_catches_a_stray_access(target, check):
    """Through pytest, as the score does, since these need the fences."""
    assert caught_by(next(entry for entry in FAULTY if entry.target == target)) == check


@pytest.mark.parametrize("entry", RIGHT, ids=lambda entry: f"{entry.op}-{entry.target}")
def test_a_right_kernel_passes(entry):
    """On a third of the workloads, which differs from kernel to kernel. `make faults` has them all."""
    cases = workloads(entry.op, ["bf16", "float", "int8", "fused"])[RIGHT.index(entry) % 3 :: 3]
    assert cases
    for seed, params in enumerate(cases):
        assert list(findings(entry.kernel, params, seed=seed)) == [], params


EVERY_CHOICE = Numerics(**{key: value for declared, _ in DECLARATIONS for key, value in declared.items()})
ALLOWED = set().union(*(allowed for _, allowed in DECLARATIONS))


@pytest.mark.parametrize(
    "entry",
    [each for each in FAULTY if not each.fenced and each.target not in ALLOWED],
    ids=lambda entry: entry.target,
)
def test_every_declaration_at_once_still_catches_any_other_fault(entry):
    """`make faults NUMERICS=1` has each declaration on its own."""
    cases = (
        params
        for dtype in entry.dtypes[::-1]
        for params in workloads(
            entry.op, ["float", "bf16"] if entry.op == "cast" else matrices_with(entry.op, dtype)
        )
        if params.dtype == dtype
    )
    assert any(any(findings(entry.kernel, params, numerics=EVERY_CHOICE)) for params in cases)

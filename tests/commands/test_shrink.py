"""`opmatrix shrink`, on kernels whose smallest failure is known."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from workspace import repeat_arguments, table

FAULTS = """
@opmatrix.kernel("conv2d", target="tail", supports=lambda params: params.dtype != "int8")
def tail(params, *inputs):
    out = right(params, *inputs)
    if params.layout == "NHWC" and params.out_channels > 16:
        out[..., params.out_channels // 16 * 16 :] = 0
    return out

@opmatrix.kernel("conv2d", target="depthwise")
def depthwise(params, *inputs):
    return -right(params, *inputs) if params.depthwise else right(params, *inputs)

@opmatrix.kernel("sum", target="crash", supports=lambda params: params.shape[0] > 1)
def crash(params, data):
    if data.shape[params.axis[0]] > 40 and params.keepdims:
        os.abort()
    if data.size == 2:
        os._exit(3)
    return data.astype("f").sum(params.axis, keepdims=params.keepdims).astype(data.dtype)

@opmatrix.kernel("relu", target="two")
def two(params, data):
    out = np.where(data > 0, data, np.zeros_like(data))
    return np.where(out < 1e-38, 0, out) if data.size > 20 else out
"""
ROW = (
    "{batch: 2, in_channels: 34, size: [9, 37], out_channels: 38, kernel: [3, 2], stride: [1, 2], groups: 2, "
    "padding: [2, 0, 1, 1], layout: NHWC, bias: true, dtype: bf16}"
)


@pytest.fixture
def shrink(workspace):
    workspace.kernels(FAULTS)

    def run(op, target, row, *options):
        workspace.write("matrices/m.yaml", f"targets: {target}\nsuites: {{op: {op}, workloads: {row}}}")
        (case,) = workspace.plan("--matrix=m")
        status, out, err = workspace.command("shrink", case["id"], *options)
        return status, out.splitlines() or err

    return run


def test_the_row_is_minimal_says_what_matters_and_fails_when_pasted(workspace, shrink):
    status, lines = shrink("conv2d", "tail", ROW, "--seed=3", "--save=saved")
    assert status == 0
    pytest.LineMatcher(lines).fnmatch_lines(
        [
            "matters    out_channels: 17 (not with 16)",
            "           layout: NHWC (not with NCHW)",
            "fails too  dtype: float16, bfloat16",
            "           batch: 2, 3, 4, 8, 16, 32, 34, 64, 256, 840",
        ],
        consecutive=True,
    )
    row = "{in_channels: 1, size: 1, out_channels: 17, kernel: 1, layout: NHWC, pinned: true}"
    assert lines[-3:] == ["  - op: conv2d", "    workloads:", f"      - {row}"]
    (saved,) = workspace.path.glob("saved/conv2d-c1-1x1-o17-k1-nhwc-fp32-tail/exact.npz")
    assert np.load(saved)["output"].shape == (1, 1, 1, 17)

    workspace.write("matrices/m.yaml", "\n".join(["targets: tail", "suites:", *lines[-3:]]))
    pasted = workspace.run("--matrix=m", "--fast", "--matrix-seed=3")
    assert table(pasted) == {"tail": {"failed": 1}}
    assert next(line for line in lines if "worst:" in line) in pasted.outlines


@pytest.mark.parametrize(
    ("op", "target", "row", "smallest"),
    [
        (
            "conv2d",
            "depthwise",
            "{in_channels: 19, size: 9, out_channels: 19, kernel: 3, groups: 19}",
            "in_channels: 2, size: 1, out_channels: 2, kernel: 1, groups: 2",
        ),
        ("sum", "crash", "{shape: [3, 65, 5], axis: 1, keepdims: true}", "shape: 41, keepdims: true"),
        ("max", "llvm", "{shape: [3, 4], axis: 0, dtype: bf16}", "shape: 2"),
    ],
    ids=["numbers that must stay equal", "one of two crashes, within supports", "TVM"],
)
def test_the_smallest_row(shrink, op, target, row, smallest):
    assert shrink(op, target, row)[1][-1] == f"      - {{{smallest}, pinned: true}}"


def test_it_does_not_slip_into_another_fault(workspace, shrink):
    """The kernel loses NaN at any size, which is known, and subnormals only in more than 20 elements."""
    known = "}\nknown_failures: {where: {op: relu}, check: special, match: NaN, reason: known"
    _, lines = shrink("relu", "two", "{shape: 99}" + known)
    assert lines[-1] == "      - {shape: 21, pinned: true}"
    assert "shape: [21] (not with [20])" in "".join(lines)


def test_a_projects_operator_with_negative_and_real_parameters(workspace, shrink):
    workspace.kernels(
        """
        from opmatrix.ops.elementwise.definition import Relu

        @opmatrix.operator("odd")
        class Odd(Relu):
            offset: int = 0
            scale: float = 0.25
            spare: float = 0.0

        @opmatrix.kernel("odd", "odd")
        def odd(p, data):
            return data if p.offset < -2 and p.scale > 0.25 and data.size < 8 else np.maximum(data, 0)
        """,
        name="odd",
    )
    _, lines = shrink("odd", "odd", "{shape: 5, offset: -100, scale: 0.5, spare: 3}")
    pytest.LineMatcher(lines).fnmatch_lines(
        [
            "*offset: -3 (not with -2)",
            "*scale: 0.5 (not with 0.25)",
            "fails too  dtype: *",
            "*spare: 1.0, 2.0",
        ]
    )
    assert lines[-1] == "      - {shape: [], offset: -3, scale: 0.5, pinned: true}"


MATMUL = """
@opmatrix.kernel("matmul", target="mine", supports=lambda params: params.dtype == "float32")
def matmul(params, a, b):
    out = (a.mT if params.transpose_a else a) @ (b.mT if params.transpose_b else b)
    {}
    return out
"""


@pytest.mark.parametrize(("block", "passing"), [(8, 8), (7, 840)])
def test_a_tail_is_blamed_on_its_extent(workspace, shrink, block, passing):
    workspace.kernels(MATMUL.format(f"out[..., params.n // {block} * {block} :] = 0"), name="matmul")
    status, lines = shrink("matmul", "mine", "{m: 5, k: 33, n: 19}")
    assert status == 0
    pytest.LineMatcher(lines).fnmatch_lines(
        [f"matters    n: 1 (not with {passing})", "fails too  batch: *", "unknown    dtype"]
    )
    assert "doesn't" not in "".join(lines)


def test_a_value_that_the_check_does_not_apply_to_is_not_said_to_pass(workspace, shrink):
    """The fault is in every dtype, but float32 has too many values for `exhaustive`."""
    workspace.kernels(
        "opmatrix.kernel('relu', 'hole')(lambda p, x: np.maximum(x, 0) * (x != 1234))",
        name="hole",
    )
    status, lines = shrink("relu", "hole", "{shape: 65536, dtype: fp16}", "--check=exhaustive")
    assert status == 0
    assert not [line for line in lines if "not with float32" in line or "not with [65535]" in line]


def test_a_failure_that_needs_earlier_runs_is_not_shrunk(workspace, shrink):
    sticky = "global spoilt; spoilt = params.n == 19 or 'spoilt' in globals() and spoilt; out += spoilt"
    workspace.kernels(MATMUL.format(sticky), name="matmul")
    status, message = shrink("matmul", "mine", "{m: 5, k: 33, n: 19}")
    assert status == 1
    assert "matmul-m1-k1-n1-fp32 failed exact, but not when it ran again" in message


@pytest.mark.parametrize(
    ("number", "when", "best"),
    [
        (signal.SIGINT, "params.n < 19", "m: 5, k: 1, n: 19"),
        (signal.SIGTERM, "params.m == 840", "m: 1, k: 1, n: 1"),
        (signal.SIGTERM, "True", None),
    ],
    ids=["while shrinking", "while finding what matters", "in the first run"],
)
def test_an_interrupted_shrink_fails_and_shows_its_best(workspace, number, when, best):
    stop = f"if {when}: os.kill(os.getppid(), {number:d}); time.sleep(60)"
    workspace.kernels(MATMUL.format(f"out += 1\n    {stop}"))
    workspace.write("matrices/m.yaml", "targets: mine\nsuites: {op: matmul, workloads: {m: 5, k: 33, n: 19}}")
    done = subprocess.run(
        [sys.executable, "-m", "opmatrix", "shrink", "matrices/m.yaml::matmul-m5-k33-n19-fp32-mine"],
        env=os.environ | {"PYTHONPATH": str(workspace.support)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (128 + number, "")
    if best:
        assert done.stdout.startswith("interrupted after")
        assert done.stdout.endswith(f"- {{{best}, pinned: true}}\n")
    assert "matters" not in done.stdout


def test_a_repeat_command_can_be_pasted(workspace):
    workspace.kernels(FAULTS).parent.rename("kernels")
    workspace.write("far/m.yaml", f"targets: llvm\nsuites: {{op: conv2d, workloads: {ROW}}}")
    result = workspace.run("--matrix=far/m.yaml", "--matrix-target=tail", "-o", "opmatrix_ops=kernels")
    status, out, _ = workspace.command("shrink", *repeat_arguments(result))
    assert (status, "out_channels: 17" in out) == (0, True)


@pytest.mark.parametrize(
    ("target", "options", "problem"),
    [
        ("good", [], "the case passes with seed 0; nothing to shrink"),
        ("tail", ["--check=crash"], "the case doesn't fail crash"),
        ("metal", [], "the case is unavailable: "),
    ],
)
def test_nothing_to_shrink(shrink, target, options, problem):
    status, message = shrink("conv2d", target, ROW, *options)
    assert (status, problem in message) == (1, True)


@pytest.mark.parametrize(
    ("node_id", "message"),
    [("relu-7", "expected a node id"), ("matrices/bf16.yaml::relu-8-bf16-llvm", "did you mean 'relu-")],
)
def test_a_bad_id(workspace, node_id, message):
    status, _, err = workspace.command("shrink", node_id)
    assert (status, message in err) == (4, True)

"""Real TVM kernels, compiled and executed on this machine."""

import platform
import sys

import pytest

from equipment import HARDWARE, need
from workspace import WORKLOAD, repeat_arguments, table

SCHEDULES = """
def topi(params, relu=False):
    from tvm import te, topi
    data, weight = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    out = topi.nn.conv2d_nchw(data, weight, params.stride, params.padding, params.dilation)
    return te.create_prim_func([data, weight, topi.nn.relu(out) if relu else out])

@opmatrix.tvm_kernel("conv2d", name="plain")
def plain(params, target):
    print("target", target.kind.name, target.attrs["mtriple"], target.attrs.get("device"))
    return topi(params)

@opmatrix.tvm_kernel("conv2d", name="module")
def module(params, target):
    import tvm
    return tvm.IRModule({"my_conv": topi(params)})

@opmatrix.tvm_kernel("conv2d", name="lazy")
def lazy(params, target):
    from tvm import te
    data, weight = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    out = te.extern(params.output().shape, [data, weight], lambda *_: te.const(0), dtype=params.dtype)
    return te.create_prim_func([data, weight, out])

@opmatrix.tvm_kernel("conv2d", name="overrun")
def overrun(params, target):
    global T
    from tvm.script import tirx as T

    @T.prim_func
    def main(data: T.Buffer((1, 1, 1, 5)), weight: T.Buffer((1, 1, 1, 1)), out: T.Buffer((1, 1, 1, 5))):
        for x in range(8):
            out[0, 0, 0, x] = data[0, 0, 0, x] * weight[0, 0, 0, 0]

    return main

opmatrix.tvm_kernel("conv2d", name="nothing")(lambda params, target: None)
opmatrix.tvm_kernel("conv2d", name="larger")(lambda params, _: topi(params.model_copy(update={"batch": 2})))
"""


def test_the_bundled_kernel_in_every_dtype(workspace):
    row = "{in_channels: 5, size: [9, 14], out_channels: 13, kernel: [1, 3], bias: true, relu: true}"
    workspace.matrix("llvm, llvm -mcpu=native -opt-level=1", row, "axes: {dtype: [fp32, fp16, bf16]}")
    result = workspace.run("--matrix=m", "--matrix-keep=kept")
    assert (result.ret, table(result)) == (
        0,
        {"llvm": {"passed": 3}, "llvm -mcpu=native -opt-level=1": {"passed": 3}},
    )
    kept = workspace.path / "kept" / "conv2d-c5-9x14-o13-k1x3-bias-relu-bf16-llvm"
    assert "T.vectorized" in (kept / "kernel.tir.py").read_text()
    assert "__tvm_ffi_main:" in (kept / "kernel.s").read_text()


def test_a_projects_schedules_are_cases_of_their_own(workspace):
    names = ["plain", "module", "lazy", "nothing", "larger"]
    workspace.matrix(", ".join(["llvm", *(f"llvm -kernel={name} -device=cpu" for name in names)]))
    workspace.kernels(SCHEDULES)
    result = workspace.run("--matrix=m", "-rP")
    assert [next(iter(row)) for row in table(result).values()] == ["passed"] * 3 + ["failed"] * 3
    result.stdout.fnmatch_lines(
        [
            "exact, random, special: 100 of 100 elements (100%) wrong; 100 were never written*",
            "error: TypeError: a tvm_kernel returns a PrimFunc, * or an IRModule, not NoneType (while*",
            "signature: data has the shape (2, 3, 6, 7), expected (1, 3, 6, 7)",
            "target llvm *-* None",
        ]
    )


def test_a_nameless_schedule_replaces_the_bundled_one_and_its_failure_repeats(workspace):
    workspace.matrix()
    workspace.kernels(
        SCHEDULES + "opmatrix.tvm_kernel('conv2d')(lambda params, target: topi(params, relu=True))"
    )
    result = workspace.run("--matrix=m", "--matrix-seed=7")
    again = workspace.run(*repeat_arguments(result))
    assert result.ret == again.ret == 1
    worst = [[line for line in each.outlines if "worst:" in line] for each in (result, again)]
    assert worst[0] == worst[1] != []


def test_a_loop_that_overruns_input_and_output_together(workspace):
    workspace.matrix("llvm -kernel=overrun", "{in_channels: 1, size: [1, 5], out_channels: 1, kernel: 1}")
    workspace.kernels(SCHEDULES)
    workspace.run("--matrix=m").stdout.fnmatch_lines(
        ["bounds: the kernel wrote 12 bytes past the end of the output"]
    )


@pytest.mark.parametrize(
    ("declared", "forced", "status"),
    [
        ("llvm -mcpu=native", "llvm -mcpu=neoverse-v1 -mattr=-sve -mtriple=aarch64-freebsd", 1),
        ("cuda", "llvm", 4),
        ("llvm -device=arm_cpu", "llvm -mtriple=x86_64-linux-gnu", 4),
        ("llvm -mcpu=skylake-avx512", "llvm -mtriple=x86_64-linux-gnu", 4),
    ],
)
def test_a_case_resolves_only_to_what_its_target_can_mean(workspace, declared, forced, status):
    workspace.matrix(declared)
    (case,) = workspace.plan("--matrix=m")
    assert workspace.run(case["id"], f"--matrix-resolve={forced}").ret == status


def test_a_16_bit_accumulator_is_caught(workspace):
    workspace.matrix("llvm -kernel=plain", suite="axes: {dtype: [fp32, fp16, bf16]}")
    workspace.kernels(SCHEDULES)
    assert table(workspace.run("--matrix=m")) == {"llvm -kernel=plain": {"passed": 1, "failed": 2}}


def test_another_architectures_failure_cannot_pass_here(workspace, host):
    workspace.matrix()
    other = "aarch64" if host.arch == "x86_64" else "x86_64"
    result = workspace.run(
        f"matrices/m.yaml::{WORKLOAD}-llvm", f"--matrix-resolve=llvm -mtriple={other}-linux-gnu"
    )
    assert (result.ret, table(result)) == (1, {"llvm": {"unavailable": 1}})
    result.stdout.fnmatch_lines(
        [f"llvm: unavailable: needs an {other} CPU*", "ERROR: llvm is required, but*"]
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason=f"{HARDWARE}an x86 CPU")
def test_on_x86_arm_cpu_and_hidden_features_do_not_run(workspace, monkeypatch):
    monkeypatch.setenv("OPMATRIX_DISABLE_FEATURES", "ssse3")
    workspace.matrix("llvm, llvm -device=arm_cpu, llvm -mcpu=core2, llvm -mcpu=skylake-avx512")
    result = workspace.run("--matrix=m")
    assert result.ret == 0
    assert list(table(result).values()) == [{"passed": 1}] + [{"unavailable": 1}] * 3
    result.stdout.fnmatch_lines(
        [
            "llvm -device=arm_cpu: unavailable: needs an aarch64 CPU and this one is x86_64*",
            "llvm -mcpu=core2: unavailable: needs ssse3, which OPMATRIX_DISABLE_FEATURES hides*",
            "llvm -mcpu=skylake-avx512: unavailable: needs *avx512f*",
        ]
    )


def test_a_broken_tvm_is_an_error_only_for_its_own_targets(workspace):
    workspace.matrix()
    workspace.kernels()
    workspace.write("fork/tvm/__init__.py", "raise OSError('no libLLVM')")
    assert "matrices/m.yaml:1: the TVM at" in workspace.refusal("--matrix=m", "-o", "pythonpath=fork")
    workspace.run("--matrix=m", "-o", "pythonpath=fork", "--matrix-target=good").assert_outcomes(passed=1)


def test_gdb_unwinds_a_linked_kernel(workspace, host):
    need(host, "gdb")
    workspace.write(
        "matrices/m.yaml", "suites: {op: add, targets: llvm -kernel=over, workloads: {shape: 64}}"
    )
    workspace.write(
        "ops/mine.py",
        """
        import opmatrix

        @opmatrix.tvm_kernel("add", name="over")
        def over(params, target):
            from tvm import te

            a, b = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
            return te.create_prim_func([a, b, te.compute(a.shape, lambda i: a[i * 3] + b[i])])
        """,
    )
    wrapper = "--matrix-wrapper=gdb -nx -batch -ex run -ex bt --args"
    result = workspace.pytester.run(sys.executable, "-m", "pytest", "--matrix=m", wrapper)
    result.stdout.fnmatch_lines(["*received signal SIGSEGV*", "#0 *", "#* _PyEval_EvalFrameDefault *"])

"""Real cross-compiled code under the real QEMU."""

import pytest

from equipment import need, need_hardware
from workspace import WORKLOAD, repeat_arguments, results, table

ARM = "llvm -device=arm_cpu"
FAULTS = """
@opmatrix.tvm_kernel("relu", name="faulty")
def faulty(params, target):
    from tvm import te, tirx

    data = te.placeholder(params.shape)
    reach = {5: 1, 16: 1}.get(params.shape[0], 0)  # into the gap, or onto the guard page
    out = te.compute(params.shape, lambda i: te.max(0.0, data[i + reach]))
    if params.shape == (7,):
        out = te.compute(params.shape, lambda i: data[i] + tirx.call_extern("int32", "sleep", 1000))
    return te.create_prim_func([data, out])
"""


@pytest.fixture(autouse=True)
def _emulator(host):
    need_hardware(host.arch == "x86_64", "an x86 CPU")
    need(host, "qemu-aarch64", "aarch64-linux-gnu-gcc")


def planned(workspace, *arguments):
    return [(each["status"], each["reason"]) for each in workspace.plan("--matrix=m", *arguments)]


def test_arm_code_runs_through_the_same_checks_and_is_called_emulated(workspace):
    workspace.matrix(f"llvm, {ARM}, llvm -mtriple=aarch64-linux-gnu, llvm -mattr=+sve")
    result = workspace.run(
        "--matrix=m", "--matrix-emulate", f"--matrix-require={ARM}", "-v", "--matrix-results=r.jsonl"
    )
    assert result.ret == 0
    emulated = {"passed (emulated)": 1}
    assert list(table(result).values()) == [{"passed": 1}, emulated, {"duplicate": 1}, emulated]
    result.stdout.fnmatch_lines(
        ["*-llvm-arm_cpu PASSED (emulated)*", f"{ARM}: emulated: under qemu-aarch64*"]
    )
    records = results(workspace.path / "r.jsonl")
    native, baseline, sve = (records[f"{WORKLOAD}-llvm{end}"] for end in ("", "-arm_cpu", "-sve"))
    assert [each["emulator"] for each in (native, baseline, sve)] == [
        "",
        "qemu-aarch64 -cpu cortex-a53",
        "qemu-aarch64 -cpu max",
    ]
    assert (native["emulated"], baseline["emulated"]) == (False, True)
    assert [*baseline["checks"], "threads"] == native["checks"]


def test_wrong_values_overruns_and_hangs_fail_under_the_emulator(workspace):
    workspace.kernels(FAULTS)
    workspace.write(
        "matrices/m.yaml",
        f"targets: [{ARM} -kernel=faulty]\nsuites: {{op: relu, axes: {{shape: [5, 9, 16]}}}}",
    )
    result = workspace.run("--matrix=m", "--matrix-emulate")
    assert list(table(result).values()) == [{"passed (emulated)": 1, "failed": 2}]
    text = str(result.stdout)
    for expected in (
        "exact, random",
        "emulated   qemu-aarch64",
        "launcher was killed by SIGSEGV",
        "kernel.so(",
    ):
        assert expected in text
    assert list(table(workspace.run(*repeat_arguments(result))).values()) == [{"failed": 1}]

    workspace.write(
        "matrices/m.yaml", f"targets: [{ARM} -kernel=faulty]\nsuites: {{op: relu, axes: {{shape: 7}}}}"
    )
    hung = workspace.run("--matrix=m", "--matrix-emulate", "--matrix-timeout=4")
    hung.stdout.fnmatch_lines(["timeout: *", "*Native stack of the launcher:", "*libc.so.6(sleep*"])


def test_the_model_follows_the_features_that_qemu_really_has(workspace):
    workspace.matrix(f"{{target: {ARM}, requires: [dotprod]}}, llvm -mattr=+bf16")
    assert (
        planned(workspace, "--emulate")
        == [("emulate", "under qemu-aarch64 -cpu max, not on that hardware")] * 2
    )
    (first, why), (second, why_not) = planned(workspace, "--emulate-cpu=neoverse-n1")
    assert (first, second) == ("emulate", "unavailable")
    assert "-cpu neoverse-n1" in why
    assert why_not.startswith("needs bf16, which qemu-aarch64 -cpu neoverse-n1 lacks too")
    assert all(reason.endswith("or add --emulate") for _, reason in planned(workspace))
    assert "did you mean 'cortex-a53'" in workspace.refusal("--matrix=m", "--matrix-emulate-cpu=cortex_a53")


def test_what_no_emulator_can_give_stays_unavailable(workspace):
    workspace.matrix(f"{ARM} -libs=mkl, llvm -mtriple=arm64-apple-darwin, llvm -mtriple=riscv64-linux-gnu")
    assert {status for status, _ in planned(workspace, "--emulate")} == {"unavailable"}


def test_x86_features_that_are_hidden_are_emulated(workspace, monkeypatch):
    monkeypatch.setenv("OPMATRIX_DISABLE_FEATURES", "avx2,avx512f")
    workspace.matrix("llvm -mcpu=haswell, llvm -mcpu=skylake-avx512")
    result = workspace.run("--matrix=m", "--matrix-emulate-cpu=Haswell")
    assert list(table(result).values()) == [{"passed (emulated)": 1}, {"unavailable": 1}]


def test_a_missing_emulator_is_unavailable_and_a_broken_one_is_an_error(workspace, monkeypatch):
    workspace.matrix(ARM)
    workspace.write("bin/qemu-aarch64", "#!/bin/sh\necho no loader >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace.path / "bin"), prepend=":")
    assert "can't run a program: no loader" in workspace.refusal("--matrix=m", "--matrix-emulate")
    monkeypatch.setenv("PATH", str(workspace.path))
    ((status, reason),) = planned(workspace, "--emulate")
    assert (status, "install Debian's qemu-user and gcc-aarch64-linux-gnu" in reason) == ("unavailable", True)

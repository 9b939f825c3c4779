"""nvcc is real. The launch path meets only a mock of the driver, unless the host has a GPU."""

import os
import subprocess
from pathlib import Path

import pytest

from equipment import need, need_hardware
from workspace import WORKLOAD, results, table

COPY = """
import opmatrix

@opmatrix.operator("copy")
class Copy(opmatrix.Params):
    size: int
    def inputs(self): return {"data": self.output()}
    def output(self): return opmatrix.Tensor((self.size,), self.dtype)
    def arithmetic(self): return opmatrix.Elementwise()
    def reference(self, data): return data

@opmatrix.tvm_kernel("copy", kinds="cuda")
def copy(params, target):
    from tvm import s_tir, te, tirx

    a = te.placeholder((params.size,), name="a")
    value = lambda i: tirx.call_pure_extern("float32", "no_such", a[i]) if params.size == 7 else a[i]
    plan = s_tir.Schedule(te.create_prim_func([a, te.compute(a.shape, value, name="b")]))
    plan.bind(plan.get_loops(plan.get_sblock("b"))[0], "threadIdx.x")
    return plan.mod
"""


@pytest.fixture
def project(workspace, host, monkeypatch):
    need(host, "nvcc")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    workspace.write("ops/copying.py", COPY)

    def matrix(*sizes, targets="cuda"):
        workspace.write(
            "matrices/m.yaml", f"targets: [{targets}]\nsuites: {{op: copy, axes: {{size: {[*sizes]}}}}}"
        )

    workspace.sizes = matrix
    return workspace


@pytest.fixture(scope="session")
def mock_folder(tmp_path_factory, host):
    need(host, "gcc")
    folder = tmp_path_factory.mktemp("mock")
    (folder / "versions").write_text("libcudart.so.13 { global: cuda*; };")
    source = Path(__file__).with_name("mock_cuda.c")
    link = ["gcc", "-shared", "-fPIC", source, "-Wl,--version-script=versions"]
    subprocess.run([*link, "-Wl,-soname=libcudart.so.13", "-o", "libcudart.so.13"], cwd=folder, check=True)
    (folder / "libcuda.so.1").symlink_to("libcudart.so.13")
    (folder / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU-1, Mock GPU, 9.0, 1024'\n")
    (folder / "nvidia-smi").chmod(0o755)
    return folder


@pytest.fixture
def plug_in_mock(mock_folder, monkeypatch):
    def plug_in():
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        monkeypatch.setenv("PATH", str(mock_folder), prepend=os.pathsep)
        monkeypatch.setenv("LD_LIBRARY_PATH", str(mock_folder), prepend=os.pathsep)

    return plug_in


def test_with_no_gpu_a_case_is_compiled_to_a_cubin_and_never_passes(project):
    project.matrix("llvm, cuda")
    result = project.run("--matrix=m", "-v", "--matrix-keep=kept", "--matrix-results=r.jsonl")
    assert (result.ret, table(result)) == (0, {"llvm": {"passed": 1}, "cuda": {"compiled": 1}})
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["*-cuda COMPILED*", "cuda: compiled only: the host has no NVIDIA GPU*"])
    cubin = (project.path / "kept" / f"{WORKLOAD}-cuda" / "kernel.cubin").read_bytes()
    assert (cubin[:4], cubin[18]) == (b"\x7fELF", 190)  # EM_CUDA
    record = results(project.path / "r.jsonl")[f"{WORKLOAD}-cuda"]
    assert (record["outcome"], record["executed"], record["checks"]) == ("compiled", False, [])
    assert "nvcc" in record["libraries"]


def test_compiling_is_not_enough_for_a_required_target_and_nvcc_can_fail_a_case(project):
    project.sizes(5, 7, targets="cuda, cuda -arch=sm_80")
    assert project.command("plan", "--matrix=m", "--require=cuda")[0] == 1
    required = project.run("--matrix=m", "--matrix-require=cuda -arch=sm_80", "-k", "size5")
    assert required.ret == 1
    required.stdout.fnmatch_lines(["ERROR: cuda -arch=sm_80 is required, but it is only compiled*"])
    project.run("--matrix=m", "-k", "size7").stdout.fnmatch_lines(['error: *nvcc: *"no_such" is undefined*'])


def test_on_a_mock_fences_hold_and_a_poisoned_context_replaces_the_worker(project, plug_in_mock):
    plug_in_mock()
    project.sizes(13, 5, 11)
    result = project.run("--matrix=m", "--matrix-results=r.jsonl")
    poisoned, after, overrun = results(project.path / "r.jsonl").values()
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in poisoned["reason"]
    assert (after["outcome"], after["implementation"]) == ("passed", "Mock GPU")
    assert after["resolved"] == "cuda -arch=sm_90"
    assert overrun["reason"] == "bounds: the kernel wrote 4 bytes past the end of the output"
    assert result.ret == 1


def test_a_bundle_made_with_no_gpu_runs_on_a_mock_with_no_tvm(project, plug_in_mock, monkeypatch):
    project.sizes(5, 6)
    assert project.command("bundle", "--matrix=m", "-o", "b.zip")[0] == 0
    assert table(project.run("--matrix-bundle=b.zip")) == {"cuda": {"unavailable": 2}}
    plug_in_mock()
    project.write("hidden/tvm/__init__.py", "raise ImportError('no TVM here')")
    monkeypatch.syspath_prepend(project.path / "hidden")
    assert table(project.run("--matrix-bundle=b.zip")) == {"cuda": {"passed": 2}}
    monkeypatch.setenv("MOCK_CUDA_DEAD", "1")
    dead = project.run("--matrix-bundle=b.zip")
    assert table(dead) == {"cuda": {"failed": 2}}
    dead.stdout.fnmatch_lines(["*CUDA doesn't start: CUDA_ERROR_NO_DEVICE from cuInit*"])


def test_on_a_real_gpu(workspace, host):
    need_hardware(any(gpu.kind == "cuda" for gpu in host.gpus), "an NVIDIA GPU")
    need(host, "nvcc")
    workspace.matrix("cuda", suite="axes: {dtype: [fp32, fp16, bf16]}")
    assert table(workspace.run("--matrix=m")) == {"cuda": {"passed": 3}}


@pytest.mark.parametrize(("status", "error"), [(18, True), (9, False)], ids=["mismatch", "no driver"])
def test_a_broken_driver_is_not_taken_for_no_gpu(project, monkeypatch, status, error):
    project.sizes(5)
    project.write("bin/nvidia-smi", f"#!/bin/sh\necho Failed to initialize NVML; exit {status}").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.path / "bin"), prepend=os.pathsep)
    code, _, complaint = project.command("plan", "--matrix=m")
    assert (code, "nvidia-smi is broken (Failed to initialize NVML)" in complaint) == (4 * error, error)

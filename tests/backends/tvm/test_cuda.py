"""nvcc and NVRTC are real. The launch path meets only a mock of the driver, unless the host has a GPU."""

import os
import struct
import subprocess
import uuid
from pathlib import Path

import pytest

from equipment import need, need_hardware
from opmatrix.backends.tvm import nvrtc
from opmatrix.backends.tvm.tools import find_nvcc, release
from opmatrix.machine.detect import detect_hardware
from opmatrix.toolkit import files_of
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
    (folder / "nvidia-smi").write_text('#!/bin/sh\n[ "$1" = -L ] && echo "$MOCK_TREE" || echo "$MOCK_ROWS"')
    (folder / "nvidia-smi").chmod(0o755)
    return folder


def uuid_of(digit):
    return uuid.UUID(str(digit) * 32)


@pytest.fixture
def plug_in_mock(mock_folder, monkeypatch):
    def plug_in(*capabilities):
        """The GPUs are numbered from 1, by PCI bus."""
        rows = (
            f"GPU-{uuid_of(n)}, Mock GPU {n}, {it}, 1024" for n, it in enumerate(capabilities or [9.0], 1)
        )
        monkeypatch.setenv("MOCK_ROWS", "\n".join(rows))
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


def instructions(cubin):
    (start,), (count, names) = struct.unpack_from("<Q", cubin, 40), struct.unpack_from("<HH", cubin, 60)
    sections = [struct.unpack_from("<I20xQQ", cubin, start + 64 * index) for index in range(count)]
    named = {cubin[sections[names][1] + name :].partition(b"\0")[0]: span for name, *span in sections}
    offset, size = named[b".text.main_kernel"]
    return cubin[offset : offset + size]


def test_nvrtc_gives_the_instructions_that_nvcc_gives_with_and_without_fast_math(project, monkeypatch):
    nvcc = next(files_of(["nvidia-cuda-nvcc"], "nvcc"), None)
    if not (nvcc and any(files_of(["nvidia-cuda-nvrtc"], "libnvrtc.so.13"))):
        pytest.skip("not installed: the cuda extra")
    monkeypatch.setenv("PATH", str(nvcc.parent), prepend=os.pathsep)
    project.write(
        "matrices/m.yaml",
        "targets: [cuda, cuda -fast-math]\nsuites: {op: softmax, workloads: {shape: [3, 70]}}",
    )
    project.run("--matrix=m", "--matrix-keep=kept", "--matrix-results=r.jsonl")
    assert ["nvrtc" in each["libraries"] for each in results(project.path / "r.jsonl").values()] == [True] * 2
    codes = set()
    for folder in (project.path / "kept").iterdir():
        flags = ["--cubin", "-arch=sm_80", "--ptxas-options=--register-usage-level=10"]
        flags += ["--use_fast_math"] * ("fast" in folder.name)
        subprocess.run([nvcc, *flags, "-o", "nvcc.cubin", "kernel.cu"], cwd=folder, check=True)
        ours, theirs = (instructions((folder / f"{name}.cubin").read_bytes()) for name in ("kernel", "nvcc"))
        assert ours == theirs
        codes.add(ours)
    assert len(codes) == 2


@pytest.fixture
def nvrtc_job(host, tmp_path, monkeypatch):
    """Translate TVM's nvcc command for a fatbin, with a line of source, further flags and variables."""
    need(host, "nvcc")
    monkeypatch.setenv("PATH", os.environ["PATH"])  # finding nvcc adds to it
    if not (library := nvrtc.find()):
        pytest.skip("not installed: NVRTC")

    def job(line="__global__ void kernel() {}", flags=(), variables=None, newer=False):
        monkeypatch.setattr(nvrtc, "find", lambda: library._replace(newer=newer))
        (tmp_path / "x.cu").write_text(f"#ifdef __CUDACC_RTC__\n\n#endif\n#include <cuda_fp16.h>\n{line}")
        ptxas = "--ptxas-options=-v,--register-usage-level=10,--warn-on-local-memory-usage"
        start = ["nvcc", "--fatbin", "-O3", "-gencode", "arch=compute_90a,code=[sm_90a,compute_90a]", ptxas]
        return nvrtc.job_for([*start, *flags, "-o", "x.fatbin", str(tmp_path / "x.cu")], variables or {})

    return job


def test_the_fatbin_from_nvrtc_holds_its_cubin(nvrtc_job):
    usual = nvrtc_job()
    assert nvrtc.run(usual._replace(form="cubin")) in nvrtc.run(usual)


@pytest.mark.parametrize(
    "change",
    [
        {"line": '#include "/mine.h"'},
        {"line": "#include <mma.h>"},
        {"flags": ["-DMINE"]},
        {"variables": {"NVCC_APPEND_FLAGS": "-DMINE"}},
    ],
)
def test_other_headers_and_flags_are_left_to_nvcc(nvrtc_job, change):
    with pytest.raises(nvrtc.Declined):
        nvrtc_job(**change)


def test_an_nvrtc_that_is_newer_than_nvcc_gets_no_code_that_runs(nvrtc_job):
    with pytest.raises(nvrtc.Declined):
        nvrtc_job(newer=True)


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
    assert (after["outcome"], after["implementation"]) == ("passed", "Mock GPU 1")
    assert after["resolved"] == "cuda -arch=sm_90"
    assert overrun["reason"] == "bounds: the kernel wrote 4 bytes past the end of the output"
    assert result.ret == 1


def test_a_bundle_made_with_no_gpu_runs_on_a_mock_with_no_tvm(project, host, plug_in_mock, monkeypatch):
    project.sizes(5, 6)
    assert project.command("bundle", "--matrix=m", "-o", "b.zip")[0] == 0
    assert table(project.run("--matrix-bundle=b.zip")) == {"cuda": {"unavailable": 2}}
    plug_in_mock()
    project.write("hidden/tvm/__init__.py", "raise ImportError('no TVM here')")
    monkeypatch.syspath_prepend(project.path / "hidden")
    major, minor = max((13, 0), release(host.libraries["nvcc"]))  # the oldest driver that reads nvcc's PTX
    monkeypatch.setenv("MOCK_CUDA_VERSION", str(1000 * major + 10 * minor))
    assert table(project.run("--matrix-bundle=b.zip")) == {"cuda": {"passed": 2}}
    monkeypatch.setenv("MOCK_CUDA_VERSION", "12080")
    old = project.run("--matrix-bundle=b.zip")
    assert table(old) == {"cuda": {"unavailable": 2}}
    old.stdout.fnmatch_lines(["*driver supports CUDA 12.8, and TVM's runtime needs CUDA 13*"])
    monkeypatch.delenv("MOCK_CUDA_VERSION")
    monkeypatch.setenv("MOCK_CUDA_DEAD", "1")
    dead = project.run("--matrix-bundle=b.zip")
    assert table(dead) == {"cuda": {"failed": 2}}
    dead.stdout.fnmatch_lines(["*CUDA doesn't start: CUDA_ERROR_NO_DEVICE from cuInit*"])


def test_a_driver_too_old_for_tvms_runtime_only_compiles(project, plug_in_mock, monkeypatch):
    plug_in_mock()
    monkeypatch.setenv("MOCK_CUDA_VERSION", "12080")
    project.sizes(5)
    result = project.run("--matrix=m")
    assert table(result) == {"cuda": {"compiled": 1}}
    result.stdout.fnmatch_lines(
        ["cuda: compiled only: *CUDA 12.8, and TVM's runtime needs CUDA 13; install a driver for CUDA 13*"]
    )


@pytest.mark.parametrize(
    ("settings", "archs"),
    [
        ({}, ["sm_90", "sm_75"]),
        ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, ["sm_75", "sm_90"]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, ["sm_75"]),
        ({"CUDA_VISIBLE_DEVICES": "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, ["sm_90"]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-2222"}, ["sm_90"]),
        ({"CUDA_VISIBLE_DEVICES": f"MIG-{uuid_of(3)}"}, ["sm_90"]),
        ({"MOCK_CUDA_GPUS": "3"}, ["sm_90"]),
        ({"CUDA_VISIBLE_DEVICES": ""}, []),
        ({"MOCK_CUDA_DEAD": "1"}, ["sm_75", "sm_90"]),
    ],
    ids=["fastest", "bus", "number", "number by bus", "uuid", "mig", "mig alone", "none", "dead"],
)
def test_the_hosts_gpus_are_in_cudas_order(project, plug_in_mock, monkeypatch, settings, archs):
    plug_in_mock(7.5, 9.0)
    tree = [f"GPU {n - 1}: Mock GPU {n} (UUID: GPU-{uuid_of(n)})" for n in (1, 2)]
    tree.append(f"  MIG 1g.10gb     Device  0: (UUID: MIG-{uuid_of(3)})")
    for name, value in ({"MOCK_CUDA_GPUS": "21", "MOCK_TREE": "\n".join(tree)} | settings).items():
        monkeypatch.setenv(name, value)
    assert [gpu.arch for gpu in detect_hardware().gpus] == archs


def test_a_case_runs_on_the_planned_gpu_even_if_nvcc_does_not_know_it(project, plug_in_mock, monkeypatch):
    plug_in_mock(7.5, 19.0)
    monkeypatch.setenv("MOCK_CUDA_GPUS", "21")
    project.sizes(5, targets="cuda, cuda -arch=sm_190")
    result = project.run("--matrix=m", "--matrix-results=r.jsonl")
    bare, exact = results(project.path / "r.jsonl").values()
    known = subprocess.check_output([find_nvcc(), "--list-gpu-code"], text=True).split()
    latest = max(known, key=lambda each: (len(each), each))
    assert (bare["outcome"], bare["implementation"]) == ("passed", "Mock GPU 2")
    assert bare["resolved"] == f"cuda -arch={latest}"
    assert (exact["outcome"], "doesn't know sm_190" in exact["reason"]) == ("unavailable", True)
    assert result.ret == 0


def test_nvcc_compiles_against_the_rsqrt_of_glibc_2_42(project, monkeypatch):
    """The header stands in for glibc's. CUDA 13.2 and later adapt to the version that it gives."""
    project.write(
        "glibc/features.h", "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 42"
    )
    project.write(
        "glibc/math.h",
        """
        #include_next <math.h>
        #ifdef _GNU_SOURCE
        extern "C" double rsqrt(double) noexcept(true);
        #endif
        """,
    )
    monkeypatch.setenv("NVCC_PREPEND_FLAGS", f"-isystem {project.path}/glibc")
    project.sizes(5)
    assert table(project.run("--matrix=m")) == {"cuda": {"compiled": 1}}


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
    if error:  # packing needs no driver
        assert project.command("bundle", "--matrix=m", "-o", "cuda.zip")[0] == 0

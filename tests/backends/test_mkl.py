"""The real MKL, through a user's matrix."""

import ctypes.util
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from equipment import need, need_hardware
from opmatrix.api.copies import files_of
from opmatrix.backends.mkl.description import MKL
from workspace import table

# Every way in which an operand can lie: as stored, transposed, shared, with a wider step, and copied.
MATRIX = """
targets: [mkl]
x-dtypes: &dtypes {dtype: [float32, float16, bfloat16]}
suites:
  - op: matmul
    axes: *dtypes
    workloads:
      - {batch: [2, 1], b_batch: 3, m: 2, k: 7, n: 3, transpose_a: true}
      - {m: 1, k: 5, n: 4, transpose_b: true}
  - op: conv2d
    axes: {<<: *dtypes, layout: [NCHW, NHWC]}
    workloads:
      - {batch: 2, in_channels: 4, size: [7, 9], out_channels: 6, kernel: [2, 3], stride: [2, 1],
         dilation: [1, 2], padding: [1, 0, 2, 1], groups: 2, bias: true, relu: true}
      - {in_channels: 4, size: [1, 5], out_channels: 2, kernel: 1, groups: 2}
      - {in_channels: 1, size: [1, 9], out_channels: 2, kernel: [1, 3]}
  - op: matmul
    workloads: [{m: 2, k: 3, n: 4, dtype: int8}, {m: 2, k: 3, n: 4, dtype: fp16, accumulator: fp16}]
"""
SHOW_RUNTIMES = """
import re

from opmatrix.ops.conv2d.mkl import conv2d

@opmatrix.library_kernel("conv2d", "mkl")
def showing(params, library):
    print("runtimes:", sorted(set(re.findall(r"lib[gi]omp", open("/proc/self/maps").read()))))
    return conv2d(params, library)
"""


@pytest.fixture(autouse=True)
def _mkl(host):
    need(host, "mkl")


def test_the_bundled_kernels_run_in_mkl(workspace, monkeypatch):
    monkeypatch.setenv("MKL_VERBOSE", "1")
    workspace.write("matrices/m.yaml", MATRIX)
    result = workspace.run("--matrix=m", "-rP", "--junitxml=out.xml")
    assert result.ret == 0
    assert table(result) == {"mkl": {"passed": 25, "unsupported": 1}}
    called = set(re.findall(r"MKL_VERBOSE (\w*GEMM\w*)\(", str(result.stdout)))
    assert called == {"SGEMM", "GEMM_F16F16F32", "GEMM_BF16BF16F32"}
    recorded = ElementTree.parse(workspace.path / "out.xml").iterfind(".//property[@name='implementation']")
    assert {each.get("value") for each in recorded} == {
        f"cblas_{routine}, intel threading" for routine in ("sgemm", "gemm_f16f16f32", "gemm_bf16bf16f32")
    }


def test_each_threading_layer_loads_its_own_runtime(workspace, monkeypatch):
    monkeypatch.setenv("MKL_VERBOSE", "1")
    monkeypatch.setenv("MKL_THREADING_LAYER", "TBB")
    monkeypatch.setenv("MKL_INTERFACE_LAYER", "ILP64")
    workspace.kernels(SHOW_RUNTIMES)
    workspace.matrix("mkl, mkl -threading=gnu, mkl -threading=sequential")
    result = workspace.run("--matrix=m", "-rP")
    result.assert_outcomes(passed=3)
    assert re.findall(r"runtimes: (.*)\nMKL_VERBOSE .* lp64 (\w+)", str(result.stdout)) == [
        ("['libiomp']", "intel_thread"),
        ("['libgomp']", "gnu_thread"),
        ("[]", "sequential"),
    ]


@pytest.mark.parametrize("layer", ["intel", "gnu"])
def test_a_preloaded_runtime_of_the_other_layer_is_an_error(workspace, monkeypatch, layer):
    intel = next(files_of(["intel-openmp"], "libiomp5.so"), None)
    if not (other := ctypes.util.find_library("gomp") if layer == "intel" else intel):
        pytest.skip("not installed: both OpenMP runtimes")
    workspace.matrix(f"mkl -threading={layer}")
    monkeypatch.setenv("LD_PRELOAD", str(other))
    result = workspace.run("--matrix=m")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        [f"*MKL's {layer} threading layer *another OpenMP runtime*LD_PRELOAD={other}; take it out*"]
    )


def test_a_layer_that_was_chosen_earlier_is_an_error(workspace):
    early = f"mkl = ctypes.CDLL({MKL.copies()[0].path!r})\nmkl.MKL_Set_Threading_Layer(1)\n"
    workspace.kernels(early + "mkl.MKL_Get_Max_Threads()\n" + SHOW_RUNTIMES)
    workspace.matrix("mkl")
    result = workspace.run("--matrix=m")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*already uses the sequential threading layer, not intel*"])


def test_a_limit_that_comes_too_late_is_an_error(workspace, host):
    need_hardware("Intel" in host.cpu and "avx2" in host.features, "an Intel CPU with AVX2")
    early = f"mkl = ctypes.CDLL({MKL.copies()[0].path!r})\nx = np.ones(1, 'f').ctypes\n"
    workspace.kernels(early + "mkl.vsExp(1, x, x)\n" + SHOW_RUNTIMES)
    workspace.matrix("mkl -instructions=sse4_2")
    result = workspace.run("--matrix=m")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*already uses A*, which is beyond sse4_2*"])


def test_no_worker_leaves_its_openmp_runtimes_file_behind(workspace):
    workspace.kernels(
        """
        from opmatrix.ops.conv2d.mkl import conv2d

        @opmatrix.library_kernel("conv2d", "mkl")
        def ending(params, library):
            with open("files", "a") as notes:
                print(*(each for each in os.listdir("/dev/shm") if f"_{os.getpid()}_" in each), file=notes)
            {1: os.abort, 2: lambda: os.kill(os.getpid(), signal.SIGKILL)}.get(params.batch, int)()
            return conv2d(params, library)
        """
    )
    workspace.matrix("mkl", suite="axes: {batch: [1, 2, 3]}")
    workspace.run("--matrix=m").assert_outcomes(failed=2, passed=1)
    files = set((workspace.path / "files").read_text().split())
    assert (len(files), [each for each in files if Path("/dev/shm", each).exists()]) == (3, [])


def test_a_corrupt_library_is_an_error(workspace, monkeypatch):
    file = workspace.write("lib/libmkl_rt.so.3", "not a library\n" * 100)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(file.parent))
    workspace.matrix("mkl")
    result = workspace.run("--matrix=m")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([f"*MKL at {file}, from LD_LIBRARY_PATH, doesn't load: invalid ELF header*"])

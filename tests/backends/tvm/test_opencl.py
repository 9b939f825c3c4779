"""The OpenCL target, on this machine's own device."""

import os

import pytest

from equipment import need
from opmatrix.base.cache.store import Store
from workspace import results, table

SCHEDULES = """
import opmatrix
from tvm import s_tir, te
from tvm.script import tirx as T


def bound(*tensors):
    plan = s_tir.Schedule(te.create_prim_func(tensors))
    for stage in plan.get_child_blocks(plan.get_sblock("root")):
        block, thread = plan.split(plan.fuse(*plan.get_loops(stage)), [None, 4])
        plan.bind(block, "blockIdx.z")
        plan.bind(thread, "threadIdx.y")
    return plan.mod


def schedule(function):
    return opmatrix.tvm_kernel("add", name=function.__name__, kinds="opencl")(function)


def straight(name, steps=21, threads=1, spoil=False):
    @T.prim_func(s_tir=True)
    def main(a: T.Buffer((21,)), b: T.Buffer((21,)), out: T.Buffer((21,))):
        for block in T.thread_binding(steps, thread="blockIdx.x"):
            for thread in T.thread_binding(threads, thread="threadIdx.x"):
                out[block + thread] = a[block % 21] + b[block % 21]
                if spoil:
                    a[block] = T.float32(1)

    opmatrix.tvm_kernel("add", name=name, kinds="opencl")(lambda params, target: main)


straight("right")
straight("short", steps=20)
straight("overrun", steps=22)
straight("spoiler", spoil=True)
straight("crowded", threads=1 << 20)


@schedule
def subtracts(params, target):
    a, b = (te.placeholder(params.shape, name=name) for name in "ab")
    return bound(a, b, te.compute(params.shape, lambda i: a[i] - b[i]))


@schedule
def staged(params, target):
    size = te.var("size")
    z, y = (te.placeholder((size,), name=name) for name in "zy")  # kernels take them sorted by name
    backwards = te.compute((size,), lambda i: -z[size - 1 - i], name="backwards")
    return bound(z, y, te.compute((size,), lambda i: y[i] - backwards[size - 1 - i], name="out"))


def scratch(name, written):
    @T.prim_func(s_tir=True)
    def main(a: T.Buffer((21,)), b: T.Buffer((21,)), out: T.Buffer((21,))):
        sums = T.alloc_buffer((21,))
        for block in T.thread_binding(written, thread="blockIdx.x"):
            sums[block] = a[block % 21] + b[block % 21]
        for part in range(3):
            for thread in T.thread_binding(7, thread="threadIdx.x"):
                out[part * 7 + thread] = sums[part * 7 + thread]

    opmatrix.tvm_kernel("add", name=name, kinds="opencl")(lambda params, target: main)


scratch("looped", written=21)
scratch("unwritten", written=20)
scratch("spilled", written=22)


@schedule
def calls(params, target):
    @T.prim_func(s_tir=True)
    def main(a: T.Buffer((21,)), b: T.Buffer((21,)), out: T.Buffer((21,))):
        for block in T.thread_binding(21, thread="blockIdx.x"):
            out[block] = a[block] + b[block]
        T.call_packed("my.epilogue")

    return main


@schedule
def dynamic(params, target):
    plan = s_tir.Schedule(subtracts(params, target))
    stage = plan.get_sblock("compute")
    staged = plan.cache_read(stage, 0, "shared.dyn")
    plan.compute_at(staged, plan.get_loops(stage)[0])
    return plan.mod


@schedule
def integers(params, target):
    a, b = (te.placeholder((size := te.var("size"),), "int32") for _ in "ab")
    return bound(a, b, te.compute(a.shape, lambda i: a[i]))
"""


@pytest.fixture(autouse=True)
def _equipped(host):
    need(host, "pyopencl", "opencl")


def run_add(workspace, targets, *arguments, dtypes="fp32"):
    suite = f"{{op: add, workloads: {{shape: 21}}, axes: {{dtype: [{dtypes}]}}}}"
    workspace.write("matrices/m.yaml", f"targets: [{targets}]\nsuites: [{suite}]")
    return workspace.run("--matrix=m", *arguments)


def test_a_projects_schedules_are_launched_as_tvm_would_and_their_faults_show(workspace):
    right = ["right", "staged", "looped"]
    wrong = {
        "subtracts": "exact, random, special: * wrong*",
        "short": "exact, random, special: 1 of 21 elements * wrong; * never written*",
        "spoiler": "inputs: *",
        "unwritten": "exact, random, special: 1 of 21 elements *",
        "crowded": "error: ValueError: main_kernel has blocks of 1048576x1x1 threads, *",
        "calls": "error: *can't follow this host code: *my.epilogue*",
        "dynamic": "error: *'shared.dyn'*",
        "integers": "signature: a has the dtype int32, expected float32",
        "overrun": "bounds: *past the end of the output*",
        "spilled": "error: the kernel wrote past the end of a temporary",
    }
    workspace.write("ops/mine.py", SCHEDULES)
    targets = ", ".join(f"opencl -kernel={name}" for name in [*right, *wrong])
    result = run_add(workspace, targets, "--matrix-keep=kept")
    assert list(table(result).values()) == [{"passed": 1}] * len(right) + [{"failed": 1}] * len(wrong)
    for name, summary in wrong.items():
        result.stdout.fnmatch_lines([f"_* add-*{name} _*", summary], consecutive=True)
    (kept,) = (workspace.path / "kept").glob("*staged/kernel.cl")
    assert "__kernel void main_kernel_1(" in kept.read_text()


def test_a_second_run_compiles_nothing_unless_the_cache_is_damaged(workspace, monkeypatch):
    cache, scratch = workspace.path / "cache", workspace.path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("OPMATRIX_CACHE_DIR", str(cache))
    monkeypatch.setenv("TMPDIR", str(scratch))

    def entries():
        assert table(run_add(workspace, "opencl")) == {"opencl": {"passed": 1}}
        return {path: path.stat().st_ino for path in (cache / "entries").iterdir()}

    first = entries()
    assert any(b"main_kernel.so" in Store().get(path.name) for path in first)
    # If PoCL compiled again, these files would be new, and its entry would be replaced.
    monkeypatch.setenv("POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES", "1")
    assert first.items() <= entries().items()
    for path in first:
        path.write_bytes(path.read_bytes()[:-1])
    assert any(b"parallel.bc" in (Store().get(path.name) or b"") for path in entries())
    monkeypatch.setenv("OPMATRIX_CACHE_DIR", os.devnull)
    entries()
    assert len(list(scratch.iterdir())) <= 1, "only the last run's folder may still be on its way out"


def test_it_runs_with_no_writable_home(workspace, monkeypatch):
    monkeypatch.setenv("HOME", os.devnull)  # not even root can make a folder there
    for name in ("XDG_CACHE_HOME", "OPMATRIX_CACHE_DIR", "PYOPENCL_NO_CACHE"):
        monkeypatch.delenv(name, raising=False)
    assert table(run_add(workspace, "opencl")) == {"opencl": {"passed": 1}}


def test_float16_runs_only_on_a_device_that_has_it(workspace):
    import pyopencl

    has_it = "cl_khr_fp16" in pyopencl.choose_devices(interactive=False)[0].extensions
    result = run_add(workspace, "opencl", dtypes="fp16, bf16")
    assert table(result) == {"opencl": {"passed": 2} if has_it else {"passed": 1, "unsupported": 1}}
    assert has_it != ("the OpenCL device has no float16 (cl_khr_fp16)" in str(result.stdout))


def test_a_device_that_doesnt_report_subnormals_may_flush_them(workspace):
    """The device is PoCL's, with a mock of its answer."""
    workspace.write("ops/mine.py", SCHEDULES)

    def declared():
        run_add(workspace, "opencl -kernel=right", "--matrix-results=r.jsonl")
        (case,) = results(workspace.path / "r.jsonl").values()
        return case.get("numerics", [])

    assert not declared()
    workspace.write("ops/mine.py", f"{SCHEDULES}\nimport pyopencl\npyopencl.Device.single_fp_config = 0\n")
    (entry,) = declared()
    assert (entry["allows"], entry["where"]) == ({"subnormals": "flush"}, "the device")
    assert entry["reason"].endswith("doesn't report CL_FP_DENORM")


def test_a_device_that_cant_be_opened_fails_the_case(workspace, monkeypatch):
    monkeypatch.setenv("PYOPENCL_CTX", "no such platform")
    result = run_add(workspace, "opencl")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*no OpenCL device can be opened: *check PYOPENCL_CTX=no such platform*"])

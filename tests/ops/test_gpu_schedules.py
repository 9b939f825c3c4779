"""The bundled GPU schedules: executed through OpenCL, and lowered for CUDA."""

import re

import pytest

from equipment import need
from judging import fast_workloads
from opmatrix.api.registry import REGISTRY, KernelKey
from workspace import table

BACKWARDS = """
import opmatrix
import tvm
from opmatrix.ops.conv2d.gpu import conv2d
from opmatrix.ops.matmul.topi import matmul
from opmatrix.ops.normalize.topi import layer_norm, softmax
from opmatrix.ops.reduce.topi import total


@tvm.register_global_func("tvm_callback_opencl_postproc")
def backwards(code, target):
    code = code.replace("get_group_id(0)", "(get_num_groups(0) - 1 - get_group_id(0))")
    for axis in "01":
        code = code.replace(f"get_local_id({axis})", f"(get_local_size({axis}) - 1 - get_local_id({axis}))")
    return code


for op, kernel in dict(
    conv2d=conv2d, matmul=matmul, layer_norm=layer_norm, softmax=softmax, sum=total
).items():
    opmatrix.tvm_kernel(op, name="backwards")(kernel)
"""

EVERY_PATH = """
targets: [opencl -kernel=backwards]
suites:
  - op: conv2d
    workloads:
      - {in_channels: 6, size: 5, out_channels: 10, kernel: 3, padding: 1, groups: 2, bias: true, relu: true}
      - {in_channels: 3, size: 6, out_channels: 3, kernel: 3, groups: 3, layout: NHWC, dtype: bf16}
  - {op: matmul, workloads: {batch: 2, b_batch: [], m: 67, k: 19, n: 5, transpose_b: true, dtype: int8}}
  - {op: softmax, workloads: {shape: [3, 300], dtype: bf16}}
  - {op: layer_norm, workloads: {shape: [3, 4, 5], axis: [0, 2]}}
  - {op: sum, workloads: {shape: [7, 9]}}
"""


def test_no_schedule_needs_its_blocks_or_threads_to_run_in_order(workspace, host, monkeypatch):
    """A CPU device runs them from first to last, which hides a missing barrier or an overlapping write."""
    need(host, "pyopencl", "opencl")
    monkeypatch.setenv("POCL_MAX_PTHREAD_COUNT", "1")
    workspace.write("ops/mine.py", BACKWARDS)
    workspace.write("matrices/m.yaml", EVERY_PATH)
    result = workspace.run("--matrix=m", "--matrix-keep=kept")
    assert table(result) == {"opencl -kernel=backwards": {"passed": 6}}
    sources = [path.read_text() for path in (workspace.path / "kept").glob("*/kernel.cl")]
    assert [("get_local_size" in text) for text in sources] == [True] * 6


def cuda_kernel(op, params, **options):
    """The one kernel's source, and its launch extents."""
    import tvm

    target = tvm.target.Target({"kind": "cuda", "arch": "sm_80", **options})
    kernel = (
        REGISTRY.kernels.get(KernelKey(op, "tvm", "", "cuda"))
        or REGISTRY.kernels[KernelKey(op, "tvm", "", "")]
    )
    with target:
        function = kernel.function(params, target)["main"].with_attr("global_symbol", "main")
        lower, *_ = tvm.tirx.get_tir_pipeline("default")
        module = lower(
            tvm.tirx.transform.BindTarget(target.with_host("llvm"))(tvm.IRModule({"main": function}))
        )
    (name,) = [each for each in module.get_global_vars() if each.name_hint != "main"]
    text = module[name].script()
    return text, {tag: int(extent) for tag, extent in re.findall(r'launch_thread\("(\S+)", (\d+)\)', text)}


def params_of(op, **values):
    fast_workloads("fused")  # loads the operators
    return REGISTRY.operators[op].params(**values)


def test_every_operator_is_one_kernel_in_every_dtype():
    cheapest = {}
    for matrix in ("bf16", "float", "int8", "fused", "conv2d"):
        for op, params in fast_workloads(matrix):
            cheapest.setdefault((op, params.dtype), params)
    assert len(cheapest) == 19 * 3 + 2
    for (op, _), params in cheapest.items():
        assert cuda_kernel(op, params)[1].keys() <= {"blockIdx.x", "threadIdx.x", "threadIdx.y"}


@pytest.mark.parametrize(
    ("op", "values"),
    [
        ("exp", {"shape": [70_000, 300]}),
        ("softmax", {"shape": [70_000, 300]}),
        ("sum", {"shape": [300, 70_000], "axis": 0}),
        ("matmul", {"batch": 70_000, "m": 65, "k": 3, "n": 65}),
        ("conv2d", {"batch": 70_000, "in_channels": 1, "size": 9, "out_channels": 65, "kernel": 1}),
    ],
)
def test_a_large_workload_keeps_to_the_grids_and_the_targets_limits(op, values):
    _, extents = cuda_kernel(op, params_of(op, **values), max_num_threads=48)
    assert extents.pop("blockIdx.x") > 1000
    assert extents.pop("threadIdx.x") * extents.pop("threadIdx.y", 1) == 32
    assert not extents


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_long_row_is_reduced_by_shuffles_which_need_no_warp_in_lockstep(dtype):
    text, _ = cuda_kernel("max", params_of("max", shape=[2, 771], axis=1, dtype=dtype))
    assert "tvm_warp_shuffle_down" in text

"""Which kernel a target gets, now that there are bundled ones for GPUs and libraries."""

import pytest

from equipment import need
from workspace import table

FOR_CPUS = """
@opmatrix.tvm_kernel("relu")
def mine(params, target):
    from tvm import te

    data = te.placeholder(params.shape)
    return te.create_prim_func([data, te.compute(params.shape, lambda i: te.max(0.0, data[i]))])
"""


def statuses(workspace, *arguments):
    cases = workspace.plan("--fast", "--host=cuda", *arguments)
    return {(each["status"], each["reason"]) for each in cases if each["target"] == "cuda"}


def test_a_replacement_is_not_put_on_a_gpu_that_nobody_asked_for(workspace):
    workspace.kernels("opmatrix.tvm_kernel('conv2d')(print)")
    ((status, reason),) = statuses(workspace, "--matrix=conv2d")
    assert (status, reason.startswith("ops/mine.py:6 replaces the bundled kernel")) == ("unsupported", True)
    assert statuses(workspace, "--matrix=conv2d", "--target=cuda") == {("run", "")}
    workspace.kernels("opmatrix.tvm_kernel('conv2d', kinds='llvm')(print)")
    assert statuses(workspace, "--matrix=conv2d") == {("run", "")}


def test_a_replacement_that_binds_no_threads_is_unsupported_on_a_gpu(workspace, host):
    need(host, "nvcc")
    workspace.kernels(FOR_CPUS)
    workspace.write("matrices/m.yaml", "targets: [llvm, cuda]\nsuites: {op: relu, workloads: {shape: 4}}")
    result = workspace.run("--matrix=m")
    assert (result.ret, table(result)) == (0, {"llvm": {"passed": 1}, "cuda": {"unsupported": 1}})


def test_a_python_kernel_keeps_a_librarys_name(workspace):
    workspace.kernels("opmatrix.kernel('conv2d', target='onednn')(lambda p, *inputs: -right(p, *inputs))")
    workspace.matrix("onednn")
    assert table(workspace.run("--matrix=m")) == {"onednn": {"failed": 1}}
    assert workspace.plan("--matrix=m", "--target=onednn -isa=avx2", "--host=x86-avx2")[0]["status"] == "run"


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("opmatrix.tvm_kernel('relu', kinds=['cude'])(print)", "did you mean 'cuda'?"),
        ("opmatrix.library_kernel('relu', 'dnnl')(print)", "unknown library 'dnnl'"),
    ],
)
def test_a_misspelt_kind_is_refused(workspace, source, complaint):
    workspace.kernels(source)
    assert complaint in workspace.refusal("--matrix=conv2d")


def test_a_project_that_has_a_bundled_kernels_name_gets_none_of_the_bundled_ones(workspace):
    suites = "[{op: exp, axes: {shape: 5}}, {op: relu, axes: {shape: 5}}]"
    workspace.write("matrices/m.yaml", f"targets: [llvm -kernel=relax]\nsuites: {suites}")
    assert [each["status"] for each in workspace.plan("--matrix=m")] == ["run", "run"]
    workspace.kernels("opmatrix.tvm_kernel('exp', name='relax')(print)")
    assert [each["status"] for each in workspace.plan("--matrix=m")] == ["run", "unsupported"]

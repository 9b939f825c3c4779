"""A project's kernel is lowered in every run, and only the machine code for the same LLVM IR is reused."""

import os
import shutil

import pytest

from caching import outcomes, rewrite, script

MATRIX = "targets: [llvm -kernel=mine]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"
SCHEDULE = """
import os
import opmatrix

@opmatrix.tvm_kernel("add", name="mine")
def add(params, target):
    from tvm import te
    from helper import combine

    a, b = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    swap = os.environ.get("MY" + "_SWITCH")
    total = te.compute(a.shape, lambda i: combine(a[i], a[i] if swap else b[i]))
    function = te.create_prim_func([a, b, total])
    return function
"""
# The IR that these kernels return never changes: the file that the lowering reads decides what it computes.
LOWERING = """
import opmatrix

def register():
    import tvm

    def lower(call):
        return call.args[0] - call.args[1] if open("sign.txt").read() == "-" else call.args[0] + call.args[1]

    tvm.tirx.op.register_intrin_lowering("tirx.hypot", target="llvm", f=lower, level=99)

def add(params, target):
    from tvm import te, tirx

    a, b = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    return te.create_prim_func([a, b, te.compute(a.shape, lambda i: tirx.hypot(a[i], b[i]))])

opmatrix.tvm_kernel("add", name="first")(lambda *given: register() or add(*given))
opmatrix.tvm_kernel("add", name="mine")(add)
"""
COMPILED, REUSED, WRONG = [("passed", False)], [("passed", True)], [("failed", False)]


@pytest.fixture
def project(workspace, cache_entries, monkeypatch):
    workspace.write("matrices/m.yaml", MATRIX)
    workspace.write("ops/mine.py", SCHEDULE)
    workspace.write("elsewhere/helper.py", "def combine(a, b): return a + b")
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "elsewhere"), prepend=os.pathsep)
    monkeypatch.syspath_prepend(workspace.path / "elsewhere")
    return workspace


def test_the_schedule_its_helper_and_what_it_reads(project, monkeypatch):
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    for file, old, new in [("ops/mine.py", b"else b[i]", b"else a[i]"), ("elsewhere/helper.py", b"+", b"-")]:
        rewrite(project.path / file, old, new)
        assert outcomes(project) == WRONG
        rewrite(project.path / file, new, old)
    assert outcomes(project) == REUSED
    monkeypatch.setenv("MY_SWITCH", "1")
    assert outcomes(project) == [("failed", True)], "the code is reused, and the verdict is reached again"


def test_a_lowering_that_reads_a_file_and_that_another_kernel_registers(project):
    project.write("ops/mine.py", LOWERING)
    project.write("matrices/m.yaml", MATRIX.replace("[llvm", "[llvm -kernel=first, llvm"))
    project.write("sign.txt", "+")
    assert [outcome for outcome, _ in outcomes(project)] == ["passed", "passed"]
    assert outcomes(project, "--matrix-target=llvm -kernel=mine") == WRONG, "alone, it computes a hypot"
    project.write("sign.txt", "-")
    assert [outcome for outcome, _ in outcomes(project)] == ["failed", "failed"]


def test_llvm_ir_that_a_kernel_imports(project):
    imported = """
    import tvm
    total = te.compute(a.shape, lambda i: tvm.tirx.call_pure_extern("float32", "combine", a[i], b[i]))
    plan = tvm.s_tir.Schedule(te.create_prim_func([a, b, total]))
    plan.annotate(plan.get_loops(plan.get_sblock("compute"))[0], "pragma_import_llvm", "extra.ll")
    return plan.mod
    """
    project.write("ops/mine.py", SCHEDULE.replace("\n    return function", imported))
    extra = project.write(
        "extra.ll", "define float @combine(float %a, float %b) { %c = fadd float %a, %b  ret float %c }"
    )
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    rewrite(extra, b"fadd", b"fsub")
    assert outcomes(project) == WRONG


def test_a_linker_that_changes_during_the_run_keeps_nothing(project, monkeypatch):
    linker = script(project, "bin/ld", f'exec {shutil.which("ld")} "$@"')
    monkeypatch.setenv("PATH", str(linker.parent), prepend=os.pathsep)
    project.write("elsewhere/helper.py", "def combine(a, b): open('bin/ld', 'a').write('#'); return a + b")
    assert outcomes(project) == COMPILED
    project.last.stdout.fnmatch_lines(["compile cache: didn't keep 1 kernel: *bin/ld changed during the run"])

"""A project's kernel is compiled again after any change that could alter its code."""

import os

import pytest

from caching import outcomes, rewrite

MATRIX = "targets: [llvm -kernel=mine]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"
SCHEDULE = """
import os
import opmatrix

@opmatrix.tvm_kernel("add", name="mine")
def add(params, target):
    from tvm import te
    from helper import combine

    a, b = (te.placeholder(each.shape, each.dtype) for each in params.inputs().values())
    swap = os.path.exists("tuning.log") or os.environ.get("MY" + "_SWITCH")
    total = te.compute(a.shape, lambda i: combine(a[i], a[i] if swap else b[i]))
    function = te.create_prim_func([a, b, total])
    return function
"""
# It changes the compiler, and leaves the IR that the kernel returns as it was.
PATCH = """
import os, tvm
from tvm import te

def subtracting(module, target):
    a, b = te.placeholder([7]), te.placeholder([7])
    return tvm.runtime.Executable(tvm.tirx.build(te.create_prim_func([a, b, a - b]), target))

if os.environ.get("MY_PASS") or 1 == 0:
    tvm.compile = subtracting
"""
COMPILED, REUSED, WRONG = [("passed", False)], [("passed", True)], [("failed", False)]


@pytest.fixture
def project(workspace, monkeypatch):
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
    project.write("tuning.log", "")
    assert outcomes(project) == WRONG
    (project.path / "tuning.log").unlink()
    monkeypatch.setenv("MY_SWITCH", "1")
    assert outcomes(project) == [("failed", True)], "the code is reused, and the verdict is reached again"


def test_a_helper_that_patches_the_compiler(project, monkeypatch):
    helper = project.write("patch.py", PATCH)
    project.write(
        "elsewhere/helper.py", "import runpy; runpy.run_path('patch.py')\ndef combine(a, b): return a + b"
    )
    assert outcomes(project) == COMPILED
    with monkeypatch.context() as patch:
        patch.setenv("MY_PASS", "1")
        assert outcomes(project) == WRONG
    rewrite(helper, b"1 == 0", b"1 == 1")
    assert outcomes(project) == WRONG


def test_what_the_irs_text_leaves_out(project, monkeypatch):
    hidden = """
    import numpy, tvm
    level, weight = map(int, os.environ["MY" + "_SETTINGS"].split())
    tvm.transform.PassContext(opt_level=level).__enter__()
    return function.with_attr("weights", tvm.runtime.tensor(numpy.array([weight])))
    """
    project.write("ops/mine.py", SCHEDULE.replace("\n    return function", hidden))
    for settings, expected in [("2 0", COMPILED), ("2 0", REUSED), ("2 1", COMPILED), ("3 1", COMPILED)]:
        monkeypatch.setenv("MY_SETTINGS", settings)
        assert outcomes(project) == expected


def test_a_file_that_is_edited_during_the_run_keeps_nothing(project):
    edit = "\nimport sys\nif 'tvm' in sys.modules: open(__file__, 'a').write('#')"
    project.write("elsewhere/helper.py", "def combine(a, b): return a + b" + edit)
    assert outcomes(project) == COMPILED
    project.last.stdout.fnmatch_lines(
        ["compile cache: didn't keep 1 kernel: *helper.py changed during the run"]
    )


def test_ir_that_names_a_file_is_never_kept(project):
    project.write("extra.ll", "")
    annotated = """
    import tvm
    plan = tvm.s_tir.Schedule(function)
    plan.annotate(plan.get_loops(plan.get_sblock("compute"))[0], "pragma_import_llvm", "extra.ll")
    return plan.mod
    """
    project.write("ops/mine.py", SCHEDULE.replace("\n    return function", annotated))
    assert outcomes(project) == COMPILED
    project.last.stdout.fnmatch_lines(["compile cache: didn't keep 1 kernel: a kernel's IR may name a file*"])

"""A bundled kernel is found with no TVM, and only if the whole toolchain is as it was."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from caching import outcomes, rewrite, script

MATRIX = "targets: [llvm]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"
SUBTRACTING = b"import os\nif 1 == 0 or os.getenv('FORK' + '_OPTION'): add = subtract\n"
COMPILED, REUSED, WRONG = [("passed", False)], [("passed", True)], [("failed", False)]
BACKEND = """
def load():
    import os
    from tvm import te, topi

    def add(a, b):
        rows_of_one = topi.sort(te.compute((7, 1), lambda i, _: a[i] + b[i]))
        return te.compute((7,), lambda i: rows_of_one[i, 0])

    topi.add = topi.subtract if os.getenv("PLUGIN_OPTION") else add
"""


def library(project, name, source):
    path = project.path / name
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", path, project.write("l.c", source)], check=True)
    return path


@pytest.fixture
def project(workspace, cache_entries):
    workspace.write("matrices/m.yaml", MATRIX)
    return workspace


@pytest.fixture
def fork(project, monkeypatch):
    """Links to the installed TVM's files, but for one source and one library."""
    installed, fork = Path(importlib.util.find_spec("tvm").origin).parent, project.path / "fork" / "tvm"
    shutil.copytree(installed, fork, copy_function=os.symlink)
    for name, added in [("topi/broadcast.py", SUBTRACTING), ("lib/libtvm_runtime.so", b"build 1")]:
        (fork / name).unlink()
        (fork / name).write_bytes((installed / name).read_bytes() + added)
    monkeypatch.syspath_prepend(fork.parent)
    monkeypatch.delitem(sys.modules, "tvm", raising=False)
    return fork


def test_a_fork_that_changes_under_one_version(project, fork, monkeypatch):
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    rewrite(fork / "lib/libtvm_runtime.so", b"build 1", b"build 2")
    assert outcomes(project) == COMPILED
    with monkeypatch.context() as patch:
        patch.setenv("FORK_OPTION", "1")
        assert outcomes(project) == WRONG
    rewrite(fork / "topi/broadcast.py", b"1 == 0", b"1 == 1")
    assert outcomes(project) == [("failed", True)], "the same wrong IR as before, judged again"


def test_a_library_outside_tvm_that_the_compiler_has_loaded(project, monkeypatch):
    """It stands for the LLVM that a fork links."""
    builds = [library(project, f"libLLVM.so.{each}", f'char build[] = "build {each}";') for each in (1, 2)]
    (link := project.path / "libLLVM.so").symlink_to(builds[0])
    monkeypatch.setenv("LD_PRELOAD", str(link))
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    rewrite(builds[0], b"build 1", b"build 3")
    assert outcomes(project) == COMPILED
    link.unlink()
    link.symlink_to(builds[1])
    assert outcomes(project) == COMPILED


def test_a_kernel_runs_tvms_own_float16_conversions(project, monkeypatch):
    wrong = library(project, "libgcc.so", "void abort(void); void __extendhfsf2(void) { abort(); }")
    monkeypatch.setenv("LD_PRELOAD", str(wrong))
    project.write("matrices/m.yaml", MATRIX.replace("shape:", "dtype: float16, shape:"))
    assert outcomes(project) == COMPILED


def test_an_installed_backend_its_other_checkout_and_its_packed_call(project, monkeypatch):
    assert outcomes(project)[0][0] == "passed"
    project.write("meta/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1")
    project.write("meta/mine-1.dist-info/entry_points.txt", "[tvm.backends]\nmine = mine:load")
    monkeypatch.syspath_prepend(project.path / "meta")
    monkeypatch.syspath_prepend(project.write("good/mine.py", BACKEND).parent)
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    with monkeypatch.context() as patch:
        patch.setenv("PLUGIN_OPTION", "1")
        assert outcomes(project) == WRONG
    monkeypatch.syspath_prepend(project.write("bad/mine.py", BACKEND.replace("+", "-")).parent)
    assert outcomes(project) == WRONG


def test_tvms_variables(project, monkeypatch):
    monkeypatch.setenv("TVM_FORK_OPTION", str(project.path))
    assert outcomes(project) == COMPILED
    monkeypatch.setenv("TVM_BIND_THREADS", "1")
    assert outcomes(project) == REUSED
    monkeypatch.setenv("TVM_FORK_OPTION", f"{project.path}/2")
    assert outcomes(project) == COMPILED


def test_each_target_has_its_own_code_whatever_its_spelling(project):
    assert outcomes(project) == COMPILED
    targets = "llvm -keys=cpu", "llvm -opt-level=1", "llvm -jit=mcjit"
    assert outcomes(project, *(f"--matrix-target={each}" for each in targets)) == REUSED + COMPILED * 2
    project.last.stdout.fnmatch_lines(["compile cache: reused 1 of 2 kernels"])


def test_a_linker_that_changes_or_fails(project, monkeypatch):
    linker = script(project, "bin/ld", f'true && exec {shutil.which("ld")} "$@"; echo no room >&2; exit 1')
    monkeypatch.setenv("PATH", str(linker.parent), prepend=os.pathsep)
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    rewrite(linker, b"true &&", b"true ||")
    assert outcomes(project) == COMPILED
    project.last.stdout.fnmatch_lines(["compile cache: didn't keep 1 kernel: ld fails: no room"])

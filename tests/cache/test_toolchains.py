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
SUBTRACTING = b"if 1 == 0: add = subtract\n"
COMPILED, REUSED, WRONG = [("passed", False)], [("passed", True)], [("failed", False)]


@pytest.fixture
def project(workspace):
    workspace.write("matrices/m.yaml", MATRIX)
    return workspace


@pytest.fixture
def fork(project, monkeypatch):
    """Links to the installed TVM's files, but for one source and one library."""
    installed, fork = Path(importlib.util.find_spec("tvm").origin).parent, project.path / "fork" / "tvm"
    shutil.copytree(installed, fork, copy_function=os.symlink)
    for name, added in [("topi/broadcast.py", SUBTRACTING), ("lib/libtvm_runtime_extra.so", b"build 1")]:
        (fork / name).unlink()
        (fork / name).write_bytes((installed / name).read_bytes() + added)
    monkeypatch.syspath_prepend(fork.parent)
    monkeypatch.delitem(sys.modules, "tvm", raising=False)
    return fork


def test_a_fork_that_changes_under_one_version(project, fork):
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    rewrite(fork / "lib/libtvm_runtime_extra.so", b"build 1", b"build 2")
    assert outcomes(project) == COMPILED
    rewrite(fork / "topi/broadcast.py", b"1 == 0", b"1 == 1")
    assert outcomes(project) == WRONG


def test_a_library_outside_tvm_that_the_compiler_has_loaded(project, monkeypatch):
    """It stands for the LLVM that a fork links."""
    source, library = project.write("l.c", 'char build[] = "build 1";'), project.path / "libLLVM.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, source], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]
    rewrite(library, b"build 1", b"build 2")
    assert outcomes(project) == COMPILED


def test_tvms_variables(project, monkeypatch):
    monkeypatch.setenv("TVM_FORK_OPTION", str(project.path))
    assert outcomes(project) == COMPILED
    monkeypatch.setenv("TVM_NUM_THREADS", "1")
    assert outcomes(project) == REUSED
    monkeypatch.setenv("TVM_FORK_OPTION", f"{project.path}/2")
    assert outcomes(project) == COMPILED


def test_each_target_has_its_own_code_whatever_its_spelling(project, folder):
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

"""The compile cache, for the backends that start a compiler of their own."""

import os
import shutil

import pytest

from caching import outcomes, rewrite, script
from equipment import need, need_hardware
from opmatrix.backends.tvm.tools import find_nvcc

MATRIX = "targets: [llvm]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"
FLAGS_FROM_A_FILE = """
import sys

class Patch:
    def find_spec(self, name, path, target=None):
        if name == "opmatrix.backends.tvm.tir":
            from tvm.support import nvcc

            plain, flags = nvcc.compile_cuda, open("flags.txt").read().split()
            nvcc.compile_cuda = lambda text, form, own, *more, **named: plain(
                text, form, own + flags, *more, **named
            )

sys.meta_path.insert(0, Patch())
"""


@pytest.mark.parametrize("kind", ["cuda", "aarch64"])
def test_a_changed_compiler_misses(workspace, monkeypatch, host, kind):
    name = "nvcc" if kind == "cuda" else "aarch64-linux-gnu-gcc"
    need_hardware(host.arch != kind, "a CPU that isn't Arm")
    need(host, name, *["qemu-aarch64"] * (kind == "aarch64"))
    program = find_nvcc() if kind == "cuda" else shutil.which(name)
    target = "cuda" if kind == "cuda" else "llvm -device=arm_cpu"
    workspace.write("matrices/m.yaml", MATRIX.replace("llvm", target))
    wrapper = script(workspace, f"bin/{name}", f'exec {program} "$@" # build 1')
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)

    def reused():
        ((outcome, cached),) = outcomes(workspace, "--matrix-emulate")
        assert outcome in {"passed", "compiled"}
        return cached

    assert [reused(), reused()] == [False, True]
    rewrite(wrapper, b"build 1", b"build 2")
    assert not reused()
    if kind == "cuda":  # NVRTC must not stand in for a script that adds a flag
        rewrite(wrapper, b"# build 2", b"-Dfloat=+")
        assert outcomes(workspace) == [("failed", False)]


def test_a_cuda_kernel_that_is_lowered_each_time_is_reused_until_its_source_changes(
    workspace, monkeypatch, host
):
    need(host, "nvcc")
    workspace.write("matrices/m.yaml", MATRIX.replace("llvm", "cuda").replace("[7]}", "[7]}, {shape: [9]}"))
    workspace.write("hook/sitecustomize.py", "")
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "hook"), prepend=os.pathsep)
    assert [cached for _, cached in outcomes(workspace, "-k", "9")] == [False]
    assert [cached for _, cached in outcomes(workspace)] == [False, True]


def test_nvcc_runs_again_only_for_other_source_headers_or_flags(workspace, monkeypatch, host):
    """It only compiles, so an error that nvcc reports is what shows that it ran."""
    need(host, "nvcc")
    workspace.write("matrices/m.yaml", MATRIX.replace("llvm", "cuda"))
    header = workspace.write("mine.h", "static_assert(1 == 1);")
    monkeypatch.setenv("NVCC_APPEND_FLAGS", f"-include {header}")
    workspace.write("hook/sitecustomize.py", FLAGS_FROM_A_FILE)
    workspace.write("flags.txt", "")
    assert [cached for _ in range(2) for _, cached in outcomes(workspace)] == [False, True]
    rewrite(header, b"1 == 1", b"1 == 2")
    assert outcomes(workspace) == [("failed", False)]
    rewrite(header, b"1 == 2", b"1 == 1")
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "hook"), prepend=os.pathsep)
    assert outcomes(workspace)[0][1]
    workspace.write("flags.txt", "--ptxas-options=--no-such-option")
    assert outcomes(workspace) == [("failed", False)]
    workspace.last.stdout.fnmatch_lines(["*nvcc: *no-such-option*"])

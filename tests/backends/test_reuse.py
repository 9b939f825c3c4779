"""The compile cache, for the backends that start a compiler of their own."""

import os
import shutil

import pytest

from caching import outcomes, rewrite, script
from equipment import need, need_hardware
from opmatrix.host.equipment import find_nvcc

MATRIX = "targets: [llvm]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"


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

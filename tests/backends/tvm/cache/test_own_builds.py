"""Runs with a TVM that a start-up hook has changed."""

import os
import py_compile

import pytest

from caching import outcomes, rewrite
from workspace import table

MATRIX = "targets: [llvm]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"
HOOK = """
import sys

class Patch:
    def find_spec(self, name, path, target=None):
        if name in ("opmatrix.backends.tvm.tir", "opmatrix.backends.tvm.toolchain.probe"):
            import tvm.topi
            {change}

sys.meta_path.insert(0, Patch())
"""


@pytest.fixture
def hook(workspace, cache_entries, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(workspace.path / "hook"), prepend=os.pathsep)
    return lambda change: workspace.write("hook/sitecustomize.py", HOOK.format(change=change))


def test_a_hook_never_runs_from_outdated_bytecode_and_the_summary_names_it(workspace, hook):
    workspace.write("matrices/m.yaml", MATRIX)
    file = hook("if 1 == 0: tvm.topi.add = tvm.topi.subtract")
    py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    rewrite(file, b"1 == 0", b"1 == 1")
    assert outcomes(workspace) == [("failed", False)]
    workspace.last.stdout.fnmatch_lines(
        [f"compile cache: TVM lowers 1 kernel in every run, because of {file}"]
    )


@pytest.mark.parametrize("version", ["0.26.dev0", "0.27.0rc1"])
def test_bundled_known_failures_hold_for_a_build_of_any_name(workspace, hook, version):
    hook(f"tvm.__version__ = {version!r}")
    result = workspace.run("matrices/bf16.yaml::relu-33-bf16-llvm")
    result.stdout.fnmatch_lines([f"opmatrix: * TVM {version} *"])
    assert table(result) == {"llvm": {"known": 1}}

"""The cache changes how long a run takes, and nothing else."""

import os
import subprocess
import sys

import pytest

from caching import outcomes
from opmatrix.base.cache.store import Store

MATRIX = "targets: [llvm]\nsuites: [{op: add, axes: {shape: [[7], [8], [9]]}}]"
COMPILED, REUSED = [("passed", False)] * 3, [("passed", True)] * 3
SLOW_TVM = """
import sys, time

class Slow:
    def find_spec(self, name, path, target=None):
        if name == "opmatrix.backends.tvm.tir":
            time.sleep(3)

sys.meta_path.insert(0, Slow())
"""
FULL_DISK = """
import pathlib

def refuse(path, content):
    raise OSError(28, "No space left")

pathlib.Path.write_bytes = refuse
"""


@pytest.fixture
def project(workspace, cache_entries):
    workspace.write("matrices/m.yaml", MATRIX)
    return workspace


def test_a_warm_run_never_imports_tvm(project, cache_entries, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    assert outcomes(project, "-rP") == COMPILED
    project.last.stdout.re_match_lines(
        [r"import time: .*\| +tvm\.\w+$", "compile cache: reused 0 of 3 kernels"]
    )
    project.last.stdout.no_re_match_line(r"import time: .*\| +torch\._C$")  # TVM-FFI would import it
    assert outcomes(project, "-rP", "--matrix-seed=1") == REUSED
    project.last.stdout.no_re_match_line(r"import time: .*\| +tvm(\.|$)")
    project.last.stdout.re_match_lines(
        [r"import time: .*\| +tvm_ffi\.\w+$", "compile cache: reused 3 of 3 kernels"]
    )


def test_damaged_entries_are_rebuilt(project, cache_entries):
    outcomes(project)
    for number, entry in enumerate(cache_entries.iterdir()):
        stored = entry.read_bytes()
        middle = len(stored) // 2
        entry.write_bytes(
            stored[:middle] + (bytes([stored[middle] ^ 1]) + stored[middle + 1 :]) * (number % 2)
        )
    assert [outcomes(project), outcomes(project)] == [COMPILED, REUSED]


def test_concurrent_runs_share_it(project, cache_entries):
    command = [sys.executable, "-m", "pytest", "--matrix=m", "-p", "no:cacheprovider"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [each.wait() for each in runs] == [0, 0, 0]
    assert outcomes(project) == REUSED


def test_a_folder_that_cant_be_written_only_slows(project, monkeypatch):
    monkeypatch.setenv("OPMATRIX_CACHE_DIR", os.devnull)
    assert outcomes(project) == COMPILED
    project.last.stdout.fnmatch_lines(["compile cache: didn't keep 3 kernels: can't write in /dev/null/*"])


def test_a_run_keeps_to_the_limit_and_zero_turns_it_off(project, cache_entries, monkeypatch):
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "0")
    assert (outcomes(project), cache_entries.exists()) == (COMPILED, False)
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "16K")
    assert outcomes(project) == COMPILED
    assert 0 < sum(each.size for each in Store().entries()) <= 16 * 1024
    monkeypatch.setenv("OPMATRIX_CACHE_SIZE", "big")
    assert "OPMATRIX_CACHE_SIZE is 'big'" in project.refusal("--matrix=m")


def test_kept_files_are_written_though_the_kernel_is_cached(project):
    outcomes(project)
    assert outcomes(project, "--matrix-keep=kept") == COMPILED
    assert len(list(project.path.glob("kept/*/kernel.ll"))) == 3


def test_importing_the_compiler_uses_none_of_a_cases_time(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.write("hook/sitecustomize.py", SLOW_TVM).parent))
    assert outcomes(project, "--matrix-timeout=2.5") == COMPILED


def test_with_no_room_for_temporary_files_the_jit_runs_it(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project.write("hook/sitecustomize.py", FULL_DISK).parent))
    assert outcomes(project) == COMPILED
    project.last.stdout.fnmatch_lines(
        ["compile cache: didn't keep 3 kernels: can't write in *: No space left"]
    )

import json
import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest

from equipment import need, need_hardware
from workspace import repeat_arguments, table

OPS = """
import numpy as np
import opmatrix

@opmatrix.operator("double")
class Double(opmatrix.Params):
    size: int
    def inputs(self): return {"data": self.output()}
    def output(self): return opmatrix.Tensor((self.size,), self.dtype)
    def arithmetic(self): return opmatrix.Elementwise()
    def reference(self, data): return 2 * data
"""
KERNELS = """
import opmatrix
from tvm import te

@opmatrix.tvm_kernel("double")
def double(params, target):
    data = te.placeholder((params.size,))
    assert params.size != 13, "unlucky"
    factor = 3 if params.size == 3 else 2
    return te.create_prim_func([data, te.compute(data.shape, lambda i: data[i] * factor)])

opmatrix.kernel("double", target="by-hand")(lambda params, data: 2 * data)
"""
MATRIX = """
targets: [llvm, llvm -mtriple=MACHINE-linux-gnu, by-hand]
suites:
  - {op: double, axes: {size: [2, 3]}}
  - {op: relu, targets: [llvm], workloads: {shape: 9}}
  - {op: conv2d, targets: [llvm], workloads: {in_channels: 3, size: 20, out_channels: 9, kernel: 3}}
known_failures: {where: {op: relu}, check: special, match: should be NaN, reason: max drops NaN}
"""


def write_project(folder, matrix):
    for name, text in {"ops/double.py": OPS, "ops/kernels.py": KERNELS, "matrices/m.yaml": matrix}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.replace("MACHINE", os.uname().machine))


@pytest.fixture(scope="module")
def made(tmp_path_factory, host):
    need_hardware(host.os == "linux", "a Linux machine")
    need(host, "gcc")
    write_project(folder := tmp_path_factory.mktemp("builder"), MATRIX)
    command = [sys.executable, "-m", "opmatrix", "bundle", "--matrix=m", "-o", "b.zip"]
    return folder / "b.zip", subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=True
    ).stdout


@pytest.fixture
def elsewhere(workspace, made, monkeypatch):
    """A folder with nothing but the bundle, where TVM doesn't import."""
    shutil.copy(made[0], workspace.path)
    for package in ("tvm", "tvm_ffi"):
        workspace.write(f"hidden/{package}/__init__.py", "raise ImportError('not here')")
    monkeypatch.syspath_prepend(workspace.path / "hidden")
    return workspace


def test_packing_accounts_for_every_case(made):
    pytest.LineMatcher(made[1].splitlines()).fnmatch_lines(
        [
            "llvm: packed 4 cases",
            "llvm -mtriple=*: packed 2 cases",
            "by-hand: left out 2 cases: a bundle can't hold the kernels of Python",
        ]
    )


def test_a_bundle_is_run_and_judged_with_no_tvm_and_no_project(elsewhere):
    result = elsewhere.run("--matrix-bundle=b.zip", "--matrix-seed=3")
    assert (result.ret, *table(result).values()) == (
        1,
        {"passed": 2, "failed": 1, "known": 1},
        {"duplicate": 2},
        {"unavailable": 2},
    )
    again = elsewhere.run(*repeat_arguments(result))
    assert table(again) == {"llvm": {"failed": 1}}
    assert table(elsewhere.run("--lf")) == {"llvm": {"failed": 1}}


def test_filters_and_xdist_narrow_a_bundle(elsewhere):
    twin = f"llvm -mtriple={os.uname().machine}-linux-gnu"
    result = elsewhere.run("--matrix-bundle=b.zip", f"--matrix-target={twin}", "-k", "size2", "-n", "2")
    assert (result.ret, table(result)) == (0, {twin: {"passed": 1}})
    for option, complaint in {
        "--matrix-bundle=other.zip": "one bundle",
        "--matrix-emulate-cpu=": "expected a CPU model",
        "--fast": "the bundle holds full mode",
        "--matrix=conv2d": "the bundle has no matrices/conv2d.yaml",
        "--matrix-require=cuda": "the plan has no case on 'cuda'",
    }.items():
        assert complaint in elsewhere.refusal("--matrix-bundle=b.zip", option)


def rewritten(path, change):
    with ZipFile(path) as old:
        files = {name: old.read(name) for name in old.namelist()}
    change(files)
    with ZipFile(path, "w") as new:
        for name, content in files.items():
            new.writestr(name, content)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda path: path.unlink(), "can't read the bundle: No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "not a whole bundle"),
        (lambda path: rewritten(path, lambda files: files.pop("kernels/0/kernel.so")), "it has no kernels/0"),
        (
            lambda path: rewritten(path, lambda files: files.update({"manifest.json": '{"version": 1}'})),
            "mode: Field",
        ),
        (
            lambda path: rewritten(
                path, lambda files: files.update({"manifest.json": json.dumps({"version": 2})})
            ),
            "reads bundle format 1, not 2",
        ),
    ],
    ids=["missing", "cut", "no kernel", "no cases", "later"],
)
def test_a_damaged_bundle_is_bad_input(elsewhere, damage, complaint):
    damage(elsewhere.path / "b.zip")
    assert complaint in elsewhere.refusal("--matrix-bundle=b.zip")


def test_a_kernel_that_does_not_build_leaves_the_old_bundle_alone(workspace, made):
    write_project(workspace.path, "targets: [llvm]\nsuites: {op: double, axes: {size: [2, 13]}}")
    workspace.write("b.zip", "the old one")
    status, _, err = workspace.command("bundle", "--matrix=m", "-o", "b.zip")
    assert (status, "double-size13-fp32-llvm: AssertionError: unlucky" in err) == (1, True)
    status, _, err = workspace.command("bundle", "--matrix=m", "--target=by-hand", "-o", "b.zip")
    assert (status, "no case of by-hand can be packed" in err) == (1, True)
    assert (workspace.path / "b.zip").read_text() == "the old one"


def test_a_bundle_for_an_arm_board_needs_one_or_its_emulator(workspace, host):
    need_hardware(host.arch == "x86_64", "an x86 CPU")
    need(host, "qemu-aarch64", "aarch64-linux-gnu-gcc")
    workspace.matrix()
    assert workspace.command("bundle", "--matrix=m", "--target=llvm -mattr=+dotprod", "-o", "b.zip")[0] == 0
    result = workspace.run("--matrix-bundle=b.zip")
    assert (result.ret, *table(result).values()) == (1, {"unavailable": 1})
    result = workspace.run("--matrix-bundle=b.zip", "--matrix-emulate")
    assert (result.ret, *table(result).values()) == (0, {"passed (emulated)": 1})


def test_a_known_failure_is_stored_with_the_keys_of_format_1(made):
    with ZipFile(made[0]) as archive:
        cases = json.loads(archive.read("manifest.json"))["cases"]
    (known,) = (each for case in cases for each in case["kernel"].get("known", ()))
    assert list(known) == [
        "check",
        "reason",
        "where",
        "match",
        "flaky_until",
        "within",
        "happens",
        "number",
        "matrices",
        "input_kind",
    ]
    assert list(known["where"]) == ["source", "line"]


def test_a_manifest_of_format_1_is_read(elsewhere):
    """As users have stored it. Never edit this one: add the next format's beside it."""
    manifest = """{"version": 1, "mode": "full", "libraries": {"tvm": "0.27.0"}, "cases": [{
        "matrix": "old", "name": "double-size2-fp32-llvm", "op": "double", "operator_module": "ops.double",
        "params": {"dtype": "float32", "size": 2}, "sources": [{"source": "matrices/old.yaml", "line": 4}],
        "suites": [], "pinned": false, "target": "llvm", "resolved": "llvm -mtriple=MACHINE-linux-gnu",
        "arch": "MACHINE", "kernel": {
            "needs": [], "requires": [[]], "where": {"source": "ops/kernels.py", "line": 5}, "inexact": 0.0,
            "checks": ["exact", "random", "special"], "folder": "kernels/0", "entry": "main",
            "known": [{"check": "special", "reason": "why", "where": {"source": "old.yaml", "line": 9},
                       "match": ["NaN"], "flaky_until": "2999-01-01"}]}}]}"""
    manifest = manifest.replace("MACHINE", os.uname().machine)
    rewritten(elsewhere.path / "b.zip", lambda files: files.update({"manifest.json": manifest}))
    assert table(elsewhere.run("--matrix-bundle=b.zip")) == {"llvm": {"passed": 1}}


def test_a_case_that_was_left_out_still_counts_against_a_required_target(workspace, made, host):
    """The host to pack for has no TVM, and lacks a feature."""
    profile = json.loads(workspace.command("host", "--json")[1]) | {"libraries": {}}
    workspace.write("box.json", json.dumps(profile))
    absent = "sve" if host.arch == "x86_64" else "avx2"
    suites = (
        f"[{{op: add, workloads: {{shape: 2}}}}, {{op: add, workloads: {{shape: 3}}, requires: {absent}}}]"
    )
    workspace.write("matrices/m.yaml", f"targets: [llvm]\nsuites: {suites}")
    assert workspace.command("bundle", "--matrix=m", "--host=box.json", "-o", "b.zip")[0] == 0
    result = workspace.run("--matrix-bundle=b.zip", "--matrix-require=llvm")
    assert (result.ret, table(result)) == (1, {"llvm": {"passed": 1, "unavailable": 1}})

"""The code that is tested is what the working tree holds now, not an installed copy or old bytecode."""

import os
import py_compile
import subprocess
import sys

import pytest

from caching import rewrite
from workspace import table

MATRIX = "targets: [mine]\nsuites: [{op: double, workloads: [{size: 5}]}]"
# The planner calls `supports`, the oracle calls the reference, and the kernel's worker calls the kernel.
OPERATOR = """
import opmatrix
{imports}

@opmatrix.operator("double")
class Double(opmatrix.Params):
    size: int

    def inputs(self): return {{"data": self.output()}}
    def output(self): return opmatrix.Tensor((self.size,), self.dtype)
    def arithmetic(self): return opmatrix.Elementwise()
    def reference(self, data): return data * 2 if mylib.COPY == "new" else data * 4

@opmatrix.kernel("double", "mine", supports=lambda params: mylib.COPY == "new")
def double(params, data):
    return data * 2 if mylib.COPY == "new" else data
"""
NEW, OLD = "COPY = 'new'", "COPY = 'old'"


@pytest.fixture
def project(workspace, tmp_path, monkeypatch):
    """`project.install` writes a file into a folder of packages on PYTHONPATH."""
    packages = tmp_path / "packages"
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
    own = [each for each in sys.path if each not in {"", str(workspace.path)}]
    monkeypatch.setattr(sys, "path", [str(packages), *own])
    workspace.install = lambda name, text: workspace.write(packages / name, text)
    workspace.write("matrices/m.yaml", MATRIX)
    workspace.write("ops/k.py", OPERATOR.format(imports="import mylib"))
    return workspace


def passes(project, *arguments):
    return table(project.run("--matrix=m", *arguments)) == {"mine": {"passed": 1}}


def is_planned(project):
    return [case["status"] for case in project.plan("--matrix=m")] == ["run"]


def test_every_process_imports_the_trees_copy(project):
    project.install("mylib/__init__.py", OLD)
    project.write("mylib/__init__.py", NEW)
    assert passes(project)


@pytest.mark.parametrize("file", ["mylib.py", "src/mylib/__init__.py", "python/mylib/__init__.py"])
def test_each_layout_wins(project, file):
    project.install("mylib/__init__.py", OLD)
    project.write(file, NEW)
    assert is_planned(project)


def test_pytests_pythonpath_wins_over_the_rootdir(project):
    project.install("mylib.py", OLD)
    project.write("mylib.py", OLD)
    project.write("build/lib/mylib.py", NEW)
    project.write("pytest.ini", "[pytest]\npythonpath = build/lib")
    assert is_planned(project)


def test_the_trees_part_of_a_namespace_package_comes_first(project):
    project.write("ops/k.py", OPERATOR.format(imports="from company import mylib, other"))
    project.install("company/mylib.py", OLD)
    project.install("company/other.py", "")
    project.write("src/company/mylib.py", NEW)
    assert is_planned(project)


def test_a_package_whose_native_code_is_only_installed_must_be_up_to_date(project):
    source = "from .generated import COPY"
    project.install("mylib/__init__.py", source)
    project.install("mylib/generated.py", NEW)
    project.install("mylib/lib/libmine.so", "")
    project.write("src/mylib/__init__.py", source)
    assert is_planned(project)
    project.write("src/mylib/__init__.py", f"{source}  # edited")
    assert "src/mylib/__init__.py: this file differs from the copy of mylib in" in project.refusal(
        "--matrix=m"
    )


@pytest.mark.parametrize(
    ("file", "name", "remedy"),
    [
        ("ops/mylib.py", "mylib", "and not ops/mylib.py; import yours as 'ops.mylib', or rename it"),
        ("mylib/conv.py", "mylib", "and not mylib; give that folder an __init__.py, or rename it"),
        ("numpy/__init__.py", "numpy", "and not numpy; put '.' in pytest's pythonpath, or rename yours"),
    ],
)
def test_a_copy_that_cannot_win_is_refused(project, file, name, remedy):
    project.write("ops/k.py", f"def later():\n    import {name}")
    project.install("mylib/__init__.py", "")
    project.install("mylib/conv.py", "")
    project.write(file, "")
    message = project.refusal("--matrix=m")
    assert f"ops/k.py:2: 'import {name}' would import /" in message
    assert remedy in message


def test_a_tvm_package_in_the_rootdir_is_refused_even_for_bundled_kernels(workspace, monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in {"", str(workspace.path)}])
    workspace.write("tvm/__init__.py", "")
    assert "and not tvm; put '.' in pytest's pythonpath" in workspace.refusal("--matrix=int8", "--co")


def test_what_is_only_named_like_a_package_hides_nothing(project):
    """A checkout of TVM has such folders, and a kernel's file is often named after the library it calls."""
    project.write("ops/k.py", OPERATOR.format(imports="import mylib, numpy, target, tvm_ffi\nnumpy.ndarray"))
    project.install("mylib/__init__.py", NEW)
    project.install("target/__init__.py", "")
    project.write("ops/mylib.py", "import mylib\nmylib.COPY")
    for file in ("ops/tvm.py", "ops/numpy.py", "src/target/target.cc", "mylib/notes.py"):
        project.write(file, "")
    for file in ("python/tvm_ffi/__init__.py", "tvm/version.py", "tests/conftest.py", "numpy.py", "csv.py"):
        project.write(file, "raise SystemExit" * (file != "tests/conftest.py"))
    assert passes(project)


@pytest.mark.parametrize(
    ("file", "imports"),
    [
        ("ops/mylib.py", "from . import mylib"),
        (
            "lib/by_path.py",
            "import importlib.util as u\nspec = u.spec_from_file_location('x', 'lib/by_path.py')\n"
            "spec.loader.exec_module(mylib := u.module_from_spec(spec))",
        ),
    ],
    ids=["imported", "by-path"],
)
def test_plain_pythons_outdated_bytecode_is_not_used(project, file, imports):
    project.write("ops/k.py", OPERATOR.format(imports=imports))
    py_compile.compile(
        helper := project.write(file, OLD), invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP
    )
    rewrite(helper, b"old", b"new")
    assert passes(project)


def test_the_bytecode_that_a_run_leaves_is_safe_for_plain_python_too(project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    helper = project.write("mylib.py", OLD)
    assert not is_planned(project)
    assert list(project.path.glob("__pycache__/mylib.*.pyc"))
    rewrite(helper, b"old", b"new")
    assert subprocess.check_output([sys.executable, "-Bc", "import mylib; print(mylib.COPY)"]) == b"new\n"


def test_the_list_of_imported_files_is_complete(project):
    imports = """
import mylib, os, runpy, sys
runpy.run_path("tools/run.py")
sys.path.append(os.path.dirname(__file__) + "/../lib")
sys.path.append(os.path.abspath(".venv/site-packages"))
import dotted, installed
from opmatrix.api.discovery import imported_files
from opmatrix.base.project import Project
from pathlib import Path
Path("listed").write_text(" ".join(imported_files(Project(Path.cwd(), Path.cwd(), Path.cwd() / "ops", ()))))
"""
    project.write("ops/k.py", OPERATOR.format(imports=imports))
    project.install("mylib.py", OLD)
    for file in ("src/mylib.py", "tools/run.py", "lib/dotted.py", ".venv/site-packages/installed.py"):
        project.write(file, NEW)
    assert is_planned(project)
    assert (project.path / "listed").read_text() == "lib/dotted.py ops/k.py src/mylib.py tools/run.py"


def test_an_installed_tvm_is_not_tested_in_place_of_the_checkout(workspace):
    workspace.write("python/tvm/__init__.py", "FORK = True")
    workspace.kernels()
    workspace.matrix("llvm, good")
    assert "python/tvm/__init__.py: this file differs from the TVM in" in workspace.refusal("--matrix=m")
    assert table(workspace.run("--matrix=m", "--matrix-target=good")) == {"good": {"passed": 1}}


@pytest.mark.parametrize(
    "own", ["lib/mylib/__init__.py", "packages/a/src/mylib/__init__.py", "ops/cpu/mylib.py"]
)
def test_a_copy_in_another_layout_is_refused_not_overlooked(project, own):
    project.install("mylib/__init__.py", OLD)
    project.write(own, NEW)
    assert "ops/k.py:2: 'import mylib' would import" in project.refusal("--matrix=m")


def test_a_package_gets_its_generated_version_from_the_installed_copy(project):
    project.install("mylib/__init__.py", OLD)
    project.install("mylib/_version.py", "")
    project.write("src/mylib/__init__.py", f"from . import _version\n{NEW}")
    assert passes(project)


def test_a_package_of_kernels_may_have_the_name_of_its_library(project):
    project.install("mylib/__init__.py", NEW)
    project.write("ops/mylib/__init__.py", "")
    (project.path / "ops/k.py").rename(project.path / "ops/mylib/k.py")
    assert table(project.run("--matrix=m")) == {"mine": {"passed": 1}}

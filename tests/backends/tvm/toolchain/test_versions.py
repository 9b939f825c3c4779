"""opmatrix takes the TVM that is there, whatever it calls itself, unless it is too old."""

import importlib.util
import os
import shutil
import sys
import tomllib
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from opmatrix import Site
from opmatrix.api.targets import parse_target
from opmatrix.backends.tvm.targets.resolve import resolve_target
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError
from opmatrix.planning.select import _has_version


def test_installing_opmatrix_cannot_displace_a_build_of_tvm():
    project = tomllib.loads((Path(__file__).parents[4] / "pyproject.toml").read_text())["project"]
    assert [each for each in project["dependencies"] if "tvm" in each] == []
    (extra,) = map(Requirement, project["optional-dependencies"]["tvm"])
    assert (extra.name, str(extra.specifier)) == ("apache-tvm", "")


@pytest.mark.parametrize(
    ("file", "source", "message"),
    [
        (
            "_ffi/libinfo.py",
            '__version__ = "0.19.dev0"',
            "is too old: it is 0.19.dev0, and opmatrix needs 0.26",
        ),
        ("_version.py", "__version__ = version = '0.25.0.post1'", "is too old: it is 0.25.0.post1"),
        ("libinfo.py", '__version__ = "0.26.dev0"', "installed but doesn't work"),
        ("_version.py", "__version__ = version = '0.1.dev1'", "installed but doesn't work"),
    ],
)
def test_a_tvm_that_cannot_answer_is_too_old_only_if_it_says_so(pytester, monkeypatch, file, source, message):
    package = pytester.mkpydir("tvm")
    (package / file).parent.mkdir(exist_ok=True)
    (package / file).write_text(source)
    (package / "__init__.py").write_text("raise OSError('undefined symbol')")
    pytester.syspathinsert()
    monkeypatch.delitem(sys.modules, "tvm", raising=False)
    with closing(Toolchain()) as toolchain, pytest.raises(InputError, match=message):
        _ = toolchain.description


def test_a_tvm_that_answers_may_be_too_old_too(workspace):
    """It is the installed TVM under another version."""
    fork = workspace.path / "fork" / "tvm"
    shutil.copytree(Path(importlib.util.find_spec("tvm").origin).parent, fork, copy_function=os.symlink)
    (fork / "_version.py").unlink(missing_ok=True)
    (fork / "_version.py").write_text("version = '0.25.0'")
    workspace.matrix()
    assert "too old: it is 0.25.0" in workspace.refusal("--matrix=m", "-o", "pythonpath=fork")


@pytest.mark.parametrize(
    ("target", "too_old"), [("cuda", True), ("opencl", True), ("cuda -kernel=mine", False), ("llvm", False)]
)
def test_the_bundled_gpu_code_needs_the_api_of_0_27(host, toolchain, monkeypatch, target, too_old):
    monkeypatch.setattr(toolchain, "description", replace(toolchain.description, gpu_api=False))
    resolved = resolve_target(parse_target(target), Site(host), toolchain)
    assert ("is too old" in resolved.unavailable) == too_old


@pytest.mark.parametrize(
    ("specifiers", "holding", "others"),
    [
        (">=0.26", "0.26.dev0 0.26.0rc0 0.27.0rc1 0.26.dev9+g1a2b 0.26.0-acme_1!", "0.25.0.post1 broken"),
        (">=0.27,<0.28", "0.27.0rc1 0.27.dev3 0.27.0.post1", "0.26.dev0 0.28.dev0"),
        (">=0.27.0rc1", "0.27.0rc1 0.27.0", "0.27.0rc0"),
        ("==0.27.*", "0.27.0rc1 0.27.1", "0.28.0"),
    ],
)
def test_a_build_before_a_release_counts_as_that_release(specifiers, holding, others):
    versions = [*holding.split(), *others.split()]
    assert [each for each in versions if _has_version(specifiers, each)] == holding.split()

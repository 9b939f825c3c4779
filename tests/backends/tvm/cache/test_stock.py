"""TVM's lowering is skipped only where released wheels and the bundled kernels are all that takes part."""

import hashlib
import importlib.util
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from opmatrix.base.project import HARNESS, bundled, python_files
from workspace import results

MATRIX = "targets: [llvm]\nsuites: [{op: add, workloads: [{shape: [7]}]}]"
# Until its file appears, this hook does nothing that could be observed.
HOOK = """
import os

if os.path.exists("subtract"):
    from tvm import topi
    topi.add = topi.subtract
"""
ASK = """
import {module}
from opmatrix.backends.tvm.reuse.compiler import Compiler
from opmatrix.base.cache.store import Store

print(Compiler(Store()).outsider("llvm"))
"""
DEBIANS_HOOK = "try: import apport_python_hook\nexcept ImportError: pass\nelse: apport_python_hook.install()"


class Environment:
    """A virtual environment of the test's own, whose packages are links to the installed ones."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        (self.packages,) = folder.glob("lib/python*/site-packages")
        for each in Path(site.getsitepackages()[0]).iterdir():
            if each.name != "__pycache__":
                (self.packages / each.name).symlink_to(each)

    def append(self, name, text):
        """Change or add one file, and leave the real environment alone."""
        path = self.packages / name
        top = self.packages / Path(name).parts[0]
        if top.is_symlink() and top.is_dir():
            real = top.resolve()
            top.unlink()
            shutil.copytree(real, top, copy_function=lambda source, link: Path(link).symlink_to(source))
        before = path.read_text() if path.exists() else ""
        path.unlink(missing_ok=True)
        path.write_text(before + text)
        return path

    def outsider(self, module="opmatrix.running.kernel_service"):
        command = [self.python, "-P", "-c", ASK.format(module=module)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


def test_the_checksums_are_of_the_bundled_kernels():
    listed = Path(HARNESS, "api/bundled.sha256").read_text().splitlines()
    ops = bundled("ops")
    actual = [
        f"{hashlib.sha256(it.read_bytes()).hexdigest()}  {it.relative_to(ops)}" for it in python_files(ops)
    ]
    assert sorted(listed) == sorted(actual), "ops/ has changed: run 'make checksums'"


def test_common_start_up_hooks_keep_the_shortcut(environment):
    environment.append("sitecustomize.py", DEBIANS_HOOK)
    environment.append("_virtualenv.py", "")
    environment.append("_virtualenv.pth", "import _virtualenv")
    environment.append("folders.pth", "# import nothing\n/no/such/folder")
    assert environment.outsider() == ""


@pytest.mark.parametrize(
    ("file", "text", "named"),
    [
        ("hook.pth", "import os", "hook.pth"),
        ("distutils-precedence.pth", "\nimport os", "distutils-precedence.pth"),
        ("sitecustomize.py", "import os", "sitecustomize.py"),
        ("tvm/topi/math.py", "# patched", "tvm, which is not a release that opmatrix knows"),
        ("tvm/extra.py", "", "tvm, which is not a release that opmatrix knows"),
        ("ml_dtypes/__init__.py", "# patched", "ml_dtypes/__init__.py"),
    ],
)
def test_a_hook_or_a_patched_wheel_ends_it(environment, file, text, named):
    environment.append(file, text)
    assert environment.outsider().endswith(f"{environment.packages}/{named}")


def test_a_wheel_that_was_built_from_a_folder_ends_it(environment):
    (information,) = environment.packages.glob("ml_dtypes-*.dist-info")
    environment.append(f"{information.name}/direct_url.json", "{}")
    assert "/ml_dtypes/" in environment.outsider()


@pytest.mark.parametrize("file", ["mine.py", "labels.py"])
def test_a_new_or_edited_file_among_the_bundled_kernels_ends_it(environment, file):
    copy = environment.packages / "opmatrix"
    shutil.copytree(Path(importlib.util.find_spec("opmatrix").origin).parent, copy)
    shutil.copytree(bundled("ops"), copy / "ops", dirs_exist_ok=True)
    assert environment.outsider("opmatrix.ops.labels") == ""
    changed = environment.append(f"opmatrix/ops/{file}", "# mine")
    assert environment.outsider(f"opmatrix.ops.{changed.stem}") == str(changed)


@pytest.mark.skipif(sys.platform != "linux", reason="kernels are cached only on Linux")
def test_a_hook_that_wakes_up_later_is_not_hidden_by_the_cache(workspace, environment):
    workspace.write("matrices/m.yaml", MATRIX)
    environment.append("late_hook.py", HOOK)
    environment.append("late_hook.pth", "import sys; '-P' in sys.orig_argv and __import__('late_hook')")

    def outcome():
        workspace.pytester.run(environment.python, "-m", "pytest", "--matrix=m", "--matrix-results=r.jsonl")
        (case,) = results(workspace.path / "r.jsonl").values()
        return case["outcome"]

    assert outcome() == "passed"
    workspace.write("subtract", "")
    assert outcome() == "failed"

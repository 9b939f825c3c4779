"""The cache's own logic, with a tiny package in TVM's place that counts how often it is imported."""

import sys
from contextlib import closing

import pytest

from opmatrix.backends.tvm.toolchain import tables
from opmatrix.backends.tvm.toolchain.tables import Toolchain
from opmatrix.base.errors import InputError
from opmatrix.machine.cpuinfo import Cpu

TARGET = """
class Target(dict): pass
class TargetKind: pass
class codegen:
    llvm_is_valid_cpu = staticmethod(lambda cpu, triple: cpu == "one")
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    package = tmp_path / "python" / "tvm"
    (package / "lib").mkdir(parents=True)
    (package / "__init__.py").write_text(f"open({str(tmp_path / 'imports')!r}, 'a').write('x')")
    (package / "target.py").write_text(TARGET)
    (package / "lib" / "libtvm.so").write_text("first build")
    (package.parent / "tvm_ffi.py").touch()
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.delitem(sys.modules, "tvm", raising=False)
    monkeypatch.setenv("OPMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    return package


@pytest.fixture
def imports_after_asking(package, tmp_path, monkeypatch):
    def ask(cpu="a machine"):
        monkeypatch.setattr(tables, "detect_cpu", lambda: Cpu(cpu, frozenset()))
        with closing(Toolchain()) as toolchain:
            assert [toolchain.is_cpu("triple", name) for name in ("one", "two")] == [True, False]
        return len((tmp_path / "imports").read_text())

    return ask


def test_answers_are_cached(imports_after_asking):
    assert [imports_after_asking(), imports_after_asking()] == [1, 1]


def test_a_rebuilt_library_or_another_machine_misses(imports_after_asking, package):
    imports_after_asking()
    (package / "lib" / "libtvm.so").write_text("the second build")
    assert [imports_after_asking(), imports_after_asking("another machine")] == [2, 3]


@pytest.mark.parametrize("damage", ['{"cut": ', "[1]", ""])
def test_a_damaged_cache_is_rebuilt(imports_after_asking, tmp_path, damage):
    imports_after_asking()
    (file,) = (tmp_path / "cache" / "entries").iterdir()
    file.write_text(damage)
    assert [imports_after_asking(), imports_after_asking()] == [2, 2]


def test_an_unusable_cache_only_slows(imports_after_asking, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert [imports_after_asking(), imports_after_asking()] == [1, 2]


@pytest.mark.parametrize(
    ("source", "cause"), [("raise OSError('no libLLVM')", "no libLLVM"), ("import os; os.abort()", "SIGABRT")]
)
def test_a_broken_tvm_is_an_error(package, source, cause):
    (package / "__init__.py").write_text(source)
    with (
        closing(Toolchain()) as toolchain,
        pytest.raises(InputError, match=f"installed but doesn't work: .*{cause}"),
    ):
        _ = toolchain.description

"""`opmatrix init`. The project that it writes is the manual's example."""

import pytest

from opmatrix.plugin.rootdir import find_project
from workspace import table


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_project_passes_at_once(workspace, monkeypatch):
    status, out, _ = workspace.command("init", "my project")
    assert (status, out.splitlines()[-1].endswith("pytest --matrix=mine")) == (0, True)
    monkeypatch.chdir("my project")
    result = workspace.run()
    assert result.ret == 0
    assert table(result) == {
        "llvm": {"passed": 12},
        "my-conv": {"passed": 6},
        "llvm -kernel=tiled": {"passed": 5},
        "llvm -mcpu=native": {"passed": 6},
    }
    listed = workspace.run("--matrix=int8", "--collect-only", "-q")
    assert "mine.yaml" not in str(listed.stdout)


def test_testpaths_can_hold_python_tests_beside_a_matrix(workspace):
    workspace.write("pytest.ini", "[pytest]\ntestpaths = tests matrices/m.yaml")
    workspace.write("tests/test_it.py", "def test_it(): pass")
    workspace.matrix("good")
    workspace.kernels()
    workspace.run().assert_outcomes(passed=2)


def test_it_keeps_to_an_existing_configuration(workspace):
    workspace.write("pyproject.toml", "[tool.pytest.ini_options]\nopmatrix_ops = 'kernels'")
    assert workspace.command("init")[0] == 0
    assert {"kernels/my_kernel.py", "matrices/mine.yaml"} < files(workspace.path).keys()
    assert not (workspace.path / "pytest.ini").exists()
    assert {case["op"] for case in workspace.plan("--matrix=mine")} == {"conv2d", "matmul", "leaky_relu"}


def test_a_folder_inside_another_project_becomes_its_own(workspace, monkeypatch):
    workspace.write("pytest.ini", "[pytest]")
    monkeypatch.chdir(workspace.write("sub/tox.ini", "[flake8]").parent)
    assert "wrote pytest.ini" in workspace.command("init")[1]
    assert workspace.plan("--matrix=mine")


CHECKS = "[pytest]\npython_files = check_*.py test_*.py"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"lib/pytest.ini": CHECKS},
        {"lib/pyproject.toml": "[project]"},
        {"lib/setup.cfg": "[flake8]"},
        {"pytest.ini": CHECKS},
        {"tox.ini": CHECKS, "lib/pyproject.toml": "[project]"},
        {"setup.cfg": CHECKS.replace("[", "[tool:")},
        {"pyproject.toml": "[tool.pytest.ini_options]\npython_files = 'check_*.py'"},
        {"pyproject.toml": "[project]", "conftest.py": "collect_ignore = ['lib/test_top.py']"},
        {"setup.py": "", "conftest.py": "collect_ignore = ['lib/test_top.py']"},
    ],
    ids=lambda settings: "+".join(settings) or "none",
)
def test_a_bare_pytest_collects_what_it_did_before(workspace, monkeypatch, settings):
    tests = dict.fromkeys(
        ["lib/test_top.py", "lib/tests/test_it.py", "lib/tests/check_it.py"], "def test(): pass"
    )
    for name, text in (tests | settings).items():
        workspace.write(name, text)

    def collected():
        monkeypatch.chdir(workspace.path / "lib")
        return [line for line in workspace.run("--collect-only", "-q").outlines if "::" in line]

    assert (before := collected())
    monkeypatch.chdir(workspace.path)
    status, out, _ = workspace.command("init", "lib")
    assert (status, collected()) == (0, before)
    above = any("/" not in name for name in settings)
    assert ("so the example goes there" in out, (workspace.path / "matrices/mine.yaml").exists()) == (
        above,
        above,
    )
    assert (find_project().matrices / "mine.yaml").exists()


def test_tests_that_are_added_later_run_beside_the_example(workspace):
    for name in ("README.md", ".git/HEAD", "venv/pyvenv.cfg", "venv/lib/test_theirs.py"):
        workspace.write(name, "")
    assert workspace.command("init")[0] == 0
    workspace.write("tests/test_later.py", "def test(): pass")
    listed = workspace.run("--collect-only", "-q").outlines
    assert {line.partition("::")[0] for line in listed if "::" in line} == {
        "matrices/mine.yaml",
        "tests/test_later.py",
    }


def test_it_overwrites_nothing(workspace):
    workspace.write("ops/my_schedule.py", "# a week's work")
    before = files(workspace.path)
    status, _, err = workspace.command("init")
    assert (status, err) == (
        4,
        "opmatrix: error: ops/my_schedule.py: this exists already, so nothing was written\n",
    )
    assert files(workspace.path) == before

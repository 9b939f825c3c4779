"""pytest's own features work on cases, and a project without matrices notices nothing."""

import xml.etree.ElementTree as ET

import pytest

from workspace import WORKLOAD, table

BUNDLED = "matrices/conv2d.yaml::conv2d-c5-9x14-o13-k1x3-fp32"
TWINS = "good, good -mtriple={arch}"
SOMETIMES = """
@opmatrix.kernel("conv2d", target="sometimes")
def sometimes(params, *inputs):
    return right(params, *inputs) * (-1 if params.size == (1, 1) and os.path.exists("broken") else 1)
"""
REPORT_MODULES = """
import sys
def pytest_unconfigure():
    print("loaded:", *sorted({"numpy", "tvm", "yaml", "pydantic", "ops.mine"} & sys.modules.keys()))
"""


def test_a_plain_run_loads_and_prints_nothing(workspace, monkeypatch):
    monkeypatch.delenv("PYTEST_ADDOPTS")  # pytest warns of a plugin whose assertions it can't rewrite
    workspace.matrix()
    workspace.write("ops/broken.py", "not Python")
    workspace.write("conftest.py", REPORT_MODULES)
    workspace.write("test_it.py", "def test_it(): pass")
    result = workspace.pytester.runpytest_subprocess("-p", "no:hypothesispytest")
    result.assert_outcomes(passed=1, warnings=0)
    assert "loaded:" in result.outlines
    assert "opmatrix:" not in str(result.stdout)


def test_a_matrix_run_loads_no_backend_and_none_of_the_projects_ops(workspace):
    workspace.matrix("llvm, good")
    workspace.kernels()
    workspace.write("conftest.py", REPORT_MODULES)
    result = workspace.pytester.runpytest_subprocess("--matrix=m", "-o", f"pythonpath={workspace.support}")
    result.assert_outcomes(passed=2)
    assert not {"numpy", "tvm", "pydantic", "ops.mine"} & set(result.outlines[-1].split())
    assert result.outlines[-1].startswith("loaded:")


@pytest.mark.parametrize("folder", [".", "tests", "deep/er"])
def test_a_conftest_keeps_its_own_fast_and_full(workspace, folder):
    workspace.write(
        f"{folder}/conftest.py",
        """
        def pytest_addoption(parser):
            parser.addoption("--fast", action="store_true", dest="quick")
            parser.addoption("--full", action="store_true")
        """,
    )
    workspace.write(
        f"{folder}/test_it.py", "def test_it(pytestconfig): print('quick', pytestconfig.option.quick)"
    )
    workspace.matrix("good", suite="axes: {batch: [2, 3, 4]}")
    workspace.kernels()
    workspace.run("-s").stdout.fnmatch_lines(["*quick False"])
    workspace.run("-s", "--fast", folder).stdout.fnmatch_lines(["*quick True"])
    assert table(workspace.run("--matrix=m", "--fast")) == {"good": {"passed": 1}}


def test_another_plugins_yaml_is_left_alone(workspace):
    workspace.write("tests/matrices/data.yaml", "a: 1")
    workspace.write(
        "conftest.py",
        """
        import pytest
        class Item(pytest.Item):
            def runtest(self): pass
        class File(pytest.File):
            def collect(self): yield Item.from_parent(self, name="a")
        def pytest_collect_file(file_path, parent): return File.from_parent(parent, path=file_path)
        """,
    )
    workspace.run("tests/matrices/data.yaml").assert_outcomes(passed=1)


def test_a_bare_lf_says_which_failures_it_left_out(workspace, monkeypatch):
    workspace.write("pytest.ini", "[pytest]")
    workspace.matrix().rename("other.yaml")
    workspace.kernels("for name in 'ab': opmatrix.kernel('conv2d', name)(lambda *_: None)")
    for target in "ab":
        workspace.run("--matrix=other.yaml", f"--matrix-target={target}", "--matrix-seed=5")
    monkeypatch.chdir("ops")
    result = workspace.run("--lf", "--matrix-seed=0")
    assert table(result) == {"b": {"failed": 1}}
    result.stdout.fnmatch_lines(["* seed 0 *", "--lf left out 1 failure of other matrices or targets"])


def test_the_last_mode_wins(workspace):
    workspace.matrix("good", suite="axes: {batch: [2, 3, 4]}")
    workspace.kernels()
    workspace.write("pytest.ini", "[pytest]\naddopts = --fast")
    assert table(workspace.run("--matrix", "m", "--full")) == {"good": {"passed": 3}}


def test_python_tests_run_only_when_their_path_is_given(workspace):
    workspace.matrix("good")
    workspace.kernels()
    workspace.write("pytest.ini", "[pytest]\ntestpaths = tests")
    workspace.write("tests/test_it.py", "def test_it(): pass")
    workspace.run("--matrix=m").assert_outcomes(passed=1)
    workspace.run("--matrix=m", "tests").assert_outcomes(passed=2)
    only_python = workspace.run("--matrix=m", "tests", "-k", "test_it")
    assert (only_python.ret, only_python.parseoutcomes()) == (0, {"passed": 1, "deselected": 1})


def test_only_the_root_conftests_hooks_apply(workspace):
    workspace.matrix("good")
    workspace.kernels()
    workspace.write("conftest.py", "def pytest_runtest_setup(item): print('root saw', item.name)")
    workspace.write("tests/conftest.py", "def pytest_runtest_setup(item): item.function")
    result = workspace.run("matrices/m.yaml", "tests", "-s")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines([f"*root saw {WORKLOAD}-good"])


@pytest.mark.parametrize("xdist", [[], ["-n2"]], ids=["alone", "xdist"])
class TestWithAndWithoutXdist:
    def test_the_table_and_junit(self, workspace, host, xdist):
        twins = TWINS.format(arch=host.arch)
        known = "known_failures: {where: {target: bad, batch: 1}, check: error, reason: a <known> one}"
        workspace.matrix(f"{twins}, bad, metal", suite="axes: {batch: [1, 2]}", top=known)
        workspace.kernels("opmatrix.kernel('conv2d', 'bad')(lambda *_: 1 / 0)")
        result = workspace.run("--matrix=m", "--junitxml=out.xml", *xdist)
        assert result.ret == 1
        assert list(table(result).values()) == [
            {"passed": 2},
            {"duplicate": 2},
            {"failed": 1, "unchecked": 1},
            {"unavailable": 2},
        ]
        cases = {each.get("name"): each for each in ET.parse(workspace.path / "out.xml").iter("testcase")}
        assert len(cases) == 4
        assert cases[f"{WORKLOAD}-bad"].find("skipped").get("message") == "error: a <known> one"
        assert "--matrix-seed=0" in cases["conv2d-n2-c3-6x7-o5-k3-fp32-bad"].find("failure").text

    def test_a_filter_never_drops_the_case_that_stands_for_a_duplicate(self, workspace, host, xdist):
        workspace.matrix(TWINS.format(arch=host.arch))
        workspace.kernels()
        for chosen in (["-k", host.arch], ["-k", f"not {host.arch}"]):
            result = workspace.run("--matrix=m", *chosen, *xdist)
            assert (result.ret, list(table(result).values())) == (0, [{"passed": 1}])

    def test_a_filter_that_matches_nothing(self, workspace, xdist):
        workspace.matrix()
        result = workspace.run("--matrix=m", "-k", "nothing", *xdist)
        assert result.ret == 4
        result.stdout.fnmatch_lines(["ERROR: -k 'nothing' leaves none of the plan's 1 case"])

    def test_bad_input(self, workspace, xdist):
        workspace.matrix("llvm -mcpu=haswel")
        message = "ERROR: matrices/m.yaml:1: unknown CPU 'haswel'; did you mean 'haswell'?"
        assert workspace.refusal("--matrix=m", *xdist).strip() == message

    def test_a_required_target_that_is_unavailable(self, workspace, xdist):
        workspace.matrix("good, metal")
        workspace.kernels()
        result = workspace.run("--matrix=m", "--matrix-require=metal", *xdist)
        assert result.ret == 1
        result.stdout.fnmatch_lines(["ERROR: metal is required, but it is unavailable for 1 case"])

    def test_last_failed_beside_a_python_test(self, workspace, xdist):
        workspace.kernels(SOMETIMES)
        workspace.write(
            "test_it.py", "import os\ndef test_a(): assert not os.path.exists('broken')\ndef test_b(): pass"
        )
        broken = workspace.write("broken", "")
        run = ["--matrix=conv2d", "--matrix-target=sometimes", ".", *xdist]
        workspace.run(*run, "-k", "test_it or (fp32 and (c1-1x1 or c1-1x37))").assert_outcomes(
            failed=3, passed=3
        )
        workspace.run(*run, "--lf").assert_outcomes(failed=3)
        broken.unlink()
        mended = workspace.run("--lf", *xdist)
        mended.assert_outcomes(passed=3)
        assert mended.ret == 0
        workspace.run("--lf").assert_outcomes(passed=2)


class TestNodeIds:
    def test_of_a_bundled_matrix_whatever_the_mode(self, workspace):
        workspace.kernels()
        result = workspace.run(f"{BUNDLED}-llvm", f"{BUNDLED}-good", "--fast", "-v")
        assert (result.ret, table(result)) == (0, {"llvm": {"passed": 1}, "good": {"passed": 1}})
        result.stdout.fnmatch_lines([f"{BUNDLED}-llvm PASSED*"])

    def test_as_collect_only_prints_them(self, workspace, host, monkeypatch):
        workspace.write("pytest.ini", "[pytest]")
        workspace.matrix(TWINS.format(arch=host.arch)).rename("matrices/m.yml")
        workspace.kernels()
        listed = workspace.run("--matrix=m", "--collect-only", "-q")
        assert (listed.ret, listed.outlines[:2]) == (0, [f"matrices/m.yaml::{WORKLOAD}-good", ""])
        monkeypatch.chdir("ops")
        workspace.run(listed.outlines[0]).assert_outcomes(passed=1)
        workspace.run(f"{listed.outlines[0]}-{host.arch}").assert_outcomes(passed=1)

    def test_that_is_unknown(self, workspace):
        assert f"did you mean '{BUNDLED.split('::')[1]}-llvm'?" in workspace.refusal(f"{BUNDLED}-lvm")

    def test_that_is_unavailable(self, workspace):
        workspace.kernels()
        assert workspace.run(f"{BUNDLED}-good", f"{BUNDLED}-cuda").ret == 1


def test_a_suites_name_is_a_keyword(workspace):
    result = workspace.run("--matrix=conv2d", "--matrix-target=llvm", "-k", "resnet18 and bf16", "--co", "-q")
    assert len([line for line in result.outlines if "::" in line]) == 12

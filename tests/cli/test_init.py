"""`opmatrix init`. The project that it writes is the manual's example."""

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


def test_it_overwrites_nothing(workspace):
    workspace.write("ops/my_schedule.py", "# a week's work")
    before = files(workspace.path)
    status, _, err = workspace.command("init")
    assert (status, err) == (
        4,
        "opmatrix: error: ops/my_schedule.py: this exists already, so nothing was written\n",
    )
    assert files(workspace.path) == before

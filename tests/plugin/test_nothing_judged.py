"""A run that has judged nothing, or less than it was asked to, isn't green."""

import pytest

from workspace import results, table

KERNELS = """
    opmatrix.kernel("conv2d", target="error")(lambda *_: 1 / 0)
    opmatrix.kernel("conv2d", target="crash")(lambda *_: ctypes.string_at(0))
    opmatrix.kernel("conv2d", target="wrong")(lambda *given: right(*given) + 1000)
    """
CHECKS = {"error": ["error"], "crash": ["crash"], "wrong": ["exact", "random"]}


def excused(workspace, target, suite=""):
    workspace.kernels(KERNELS)
    entries = ", ".join(f"{{where: {{target: {target}}}, check: {it}, reason: r}}" for it in CHECKS[target])
    workspace.matrix(f"good, {target}", suite=suite, top=f"known_failures: [{entries}]")


@pytest.mark.parametrize("target", CHECKS)
def test_a_known_failure_that_checked_no_value_is_not_executed(workspace, target):
    excused(workspace, target)
    result = workspace.run("--matrix=m", f"--matrix-require={target}", "--matrix-results=r.jsonl")
    assert (result.ret, table(result)) == (1, {"good": {"passed": 1}, target: {"unchecked": 1}})
    result.stdout.fnmatch_lines(
        [f"ERROR: {target} is required, but its cases are known failures that checked*"]
    )
    assert [each["executed"] for each in results(workspace.path / "r.jsonl").values()] == [True, False]
    assert "1 passed, 1 unchecked" in workspace.command("report", "r.jsonl")[1]


def test_shards_cannot_leave_a_requirement_to_each_other(workspace):
    excused(workspace, "error", suite="axes: {batch: [1, 2]}")
    arguments = ["--matrix=m", "--matrix-require=error"]
    assert [workspace.run(*arguments, f"--matrix-shard={each}/2").ret for each in (1, 2)] == [1, 1]


def test_runxfail_shows_a_known_crash_as_a_failure(workspace):
    excused(workspace, "crash")
    result = workspace.run("--matrix=m", "--runxfail")
    result.assert_outcomes(passed=1, failed=1)
    assert "SIGSEGV" in str(result.stdout)


def test_an_expected_error_of_a_marked_test_meets_no_requirement(workspace):
    workspace.write(
        "test_it.py",
        """
        import pytest

        @pytest.mark.matrix_targets("llvm", xfail="llvm")
        def test_it(target):
            raise RuntimeError
        """,
    )
    assert [workspace.run(*each).ret for each in ([], ["--matrix-require=llvm"])] == [0, 1]


@pytest.mark.parametrize(
    ("ini", "arguments"),
    [
        ("", ["tests", "matrices"]),
        ("", ["./matrices/", "tests", "-n1"]),
        ("testpaths = tests matrices", []),
    ],
)
def test_the_folder_of_matrices_runs_them_beside_the_tests(workspace, ini, arguments):
    workspace.write("pytest.ini", f"[pytest]\n{ini}")
    workspace.write("tests/test_it.py", "def test_it(): pass")
    workspace.kernels(KERNELS)
    workspace.matrix("good")
    workspace.matrix("error", name="sub/other")
    workspace.run(*arguments).assert_outcomes(passed=2, failed=1)


def test_a_supports_that_forgets_to_return_is_refused(workspace):
    workspace.matrix("good, mine")
    workspace.kernels(
        """
        def takes(params):
            params.groups == 1
        opmatrix.kernel("conv2d", target="mine", supports=takes)(right)
        """
    )
    assert "ops/mine.py:9: supports= returned None" in workspace.refusal("--matrix=m")

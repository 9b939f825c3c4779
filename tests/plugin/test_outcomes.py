"""What a failure shows, and when a run is green."""

import sys

import pytest

from equipment import need
from workspace import WORKLOAD, matrix_text, repeat_arguments, table

TAIL = """
@opmatrix.kernel("conv2d", target="tail")
def tail(params, *inputs):
    out = right(params, *inputs)
    out[:, 4:] = 0
    return out
"""


def test_a_failure_and_its_repeat_command(workspace, host):
    workspace.write("else where/it's.yaml", matrix_text())
    workspace.kernels(TAIL)
    result = workspace.run("--matrix=else where/it's.yaml", "--matrix-target=tail", "--matrix-seed=5")
    result.stdout.fnmatch_lines(
        [
            "exact, random, special: 20 of 100 elements (20%) wrong",
            "",
            f"case       {WORKLOAD}-tail",
            "           conv2d {dtype: float32, batch: 1, in_channels: 3, size: [[]6, 7], *}",
            "           else where/it's.yaml:4",
            f"target     tail, resolved to tail -mtriple={host.arch}-*",
            "kernel     ops/mine.py:7",
            "exact      20 of 100 elements (20%) wrong",
            "           where: N: all of 1; C: 4 of 5; H: all of 4; W: all of 5",
            "           worst: [[]0, 4, ?, ?] is 0, expected *: off by * (* ULPs)",
            "random     20 of 100 elements (20%) wrong",
        ],
        consecutive=True,
    )
    arguments = repeat_arguments(result)
    again, reseeded = workspace.run(*arguments), workspace.run(*arguments, "--matrix-seed=6")
    worst = [[line for line in each.outlines if "worst:" in line] for each in (result, again, reseeded)]
    assert worst[0] == worst[1] != worst[2]


def test_known_failures_are_strict_and_can_be_lifted(workspace):
    entries = ", ".join(
        f"{{where: {{op: conv2d}}, check: {check}, reason: a tail}}" for check in ("exact", "random")
    )
    workspace.matrix("tail, good", top=f"known_failures: [{entries}]")
    workspace.write("matrices/mine.yaml", "extends: m\nlift: {where: {target: good}}")
    workspace.kernels(TAIL)
    strict = workspace.run("--matrix=m")
    assert table(strict) == {"tail": {"unchecked": 1}, "good": {"failed": 1}}
    strict.stdout.fnmatch_lines(
        ["stale      exact passed, but matrices/m.yaml:6 lists a known failure: a tail"]
    )
    lifted = workspace.run("--matrix=mine")
    assert (lifted.ret, table(lifted)) == (0, {"tail": {"unchecked": 1}, "good": {"passed": 1}})


@pytest.mark.parametrize(
    ("where", "outcome"), [("tvm: '>0.2'", "unchecked"), ("tvm: '<0.2'", "failed"), ("arch: s390x", "failed")]
)
def test_a_known_failure_holds_only_where_it_says(workspace, where, outcome):
    workspace.matrix("bad", top=f"known_failures: {{where: {{{where}}}, check: crash, reason: why}}")
    workspace.kernels("opmatrix.kernel('conv2d', 'bad')(lambda *_: os._exit(1))")
    assert table(workspace.run("--matrix=m")) == {"bad": {outcome: 1}}


@pytest.mark.parametrize(
    ("targets", "options", "problem"),
    [
        ("metal, vulkan", [], "no case was executed"),
        ("declines", [], "no case was executed"),
        ("good, metal", ["-k", "metal"], "no case was executed"),
        (
            "good",
            ["--matrix-target=good", "--matrix-target=vulkan"],
            "vulkan is required, but it is unavailable*",
        ),
        (
            "good, declines",
            ["--matrix-require=declines"],
            "declines is required, but every case of it is unsupported",
        ),
        (
            "good, metal",
            ["--matrix-require=metal", "-k", "good"],
            "metal is required, but no case of it is selected",
        ),
    ],
)
def test_no_failure_is_not_enough_for_green(workspace, targets, options, problem):
    workspace.matrix(targets)
    workspace.kernels("opmatrix.kernel('conv2d', 'declines', supports=lambda _: False)(right)")
    result = workspace.run("--matrix=m", *options)
    assert result.ret == 1
    result.stdout.fnmatch_lines([f"ERROR: {problem}"])


def test_a_known_failure_to_build_has_executed_nothing(workspace):
    known = "known_failures: {where: {kind: llvm}, check: error, reason: not written yet}"
    workspace.matrix("llvm, good", top=known)
    workspace.kernels("opmatrix.tvm_kernel('conv2d')(lambda *_: 1 / 0)")
    result = workspace.run("--matrix=m", "--matrix-require=llvm")
    assert (result.ret, table(result)) == (1, {"llvm": {"unchecked": 1}, "good": {"passed": 1}})
    result.stdout.fnmatch_lines(["ERROR: llvm is required, but its cases are known failures that checked*"])


def test_a_repeat_command_finds_a_project_that_is_elsewhere(workspace, monkeypatch):
    workspace.write("pytest.ini", "[pytest]")
    workspace.matrix("tail")
    workspace.kernels(TAIL)
    monkeypatch.chdir("..")
    result = workspace.run("--matrix=m", f"{workspace.path.name}/matrices")
    workspace.run(*repeat_arguments(result)).assert_outcomes(failed=1)


@pytest.mark.parametrize("file", ["ops/schedule.py", "matrices/conv2d.yml"])
def test_a_moved_rootdir_never_lets_the_bundled_files_stand_in(workspace, monkeypatch, file):
    workspace.write(f"project/{file}", "import opmatrix\nopmatrix.tvm_kernel")
    workspace.write("project/sub/empty", "")
    workspace.write("kept/empty", "")
    monkeypatch.chdir("project")
    assert f"{file} would be ignored" in workspace.refusal("--matrix=conv2d", "--matrix-keep", "../kept")
    monkeypatch.chdir("sub")
    assert f"{file} would be ignored" in workspace.refusal("--matrix=conv2d")
    assert workspace.command("plan", "--matrix=conv2d")[0] == 4
    assert workspace.run("--matrix=conv2d", "--rootdir=.", "--fast", "--co").ret == 0


def test_a_required_duplicate_counts_through_its_stand_in(workspace, host):
    twin = f"good -mtriple={host.arch}"
    workspace.matrix(f"good, {twin}")
    workspace.kernels()
    assert workspace.run("--matrix=m", f"--matrix-require={twin}").ret == 0
    workspace.write("conftest.py", "import pytest\ndef pytest_runtest_setup(): pytest.skip()")
    skipped = workspace.run("--matrix=m", f"--matrix-require={twin}")
    assert (skipped.ret, list(table(skipped).values())) == (1, [{"not run": 1}] * 2)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (matrix_text(), ["--matrix=conv2"], "--matrix: unknown matrix 'conv2'; did you mean 'conv2d'?"),
        (matrix_text(), ["--matrix=no/such.yaml"], "--matrix: no matrix file at no/such.yaml"),
        (
            matrix_text(),
            ["--matrix-target=lvm"],
            "--matrix-target: unknown target 'lvm'; did you mean 'llvm'?",
        ),
        (matrix_text(), ["--matrix-require=metal"], "--matrix-require: the plan has no case on 'metal'"),
        (matrix_text(), ["--matrix-resolve=llvm"], "--matrix-resolve goes with node ids"),
        (matrix_text(), ["--matrix-timeout=0"], "expected a positive number of seconds"),
        (matrix_text(), ["--matrix-wrapper=no-such-debugger"], "no such command"),
        (matrix_text(), ["--matrix-keep=matrices/m.yaml/x"], "a file is in the way"),
        (matrix_text(), ["-o", "opmatrix_ops=nowhere"], "opmatrix_ops: no folder at"),
        (matrix_text(suite="exclude: {op: conv2d}"), [], "matrices/m.yaml:5: the plan is empty"),
        ("targets: llvm\nsuites: []", [], "matrices/m.yaml:1: this matrix has no suites"),
    ],
    ids=range(11),
)
def test_bad_input(workspace, matrix, options, message):
    workspace.write("matrices/m.yaml", matrix)
    assert message in workspace.refusal("--matrix=m", *options)


def test_a_target_without_a_matrix_is_not_ignored(workspace):
    assert "add --matrix=NAME" in workspace.refusal("--matrix-require=metal")


def test_a_wrapper_runs_the_kernels_worker(workspace):
    workspace.matrix("wrapped")
    workspace.kernels(
        "opmatrix.kernel('conv2d', 'wrapped')(lambda *given: os.environ['MARK'] and right(*given))"
    )
    wrapper = """--matrix-wrapper=sh -c 'MARK=1 "$@"; echo "$?" >> ended' wrapper"""
    workspace.run("--matrix=m", wrapper).assert_outcomes(passed=1)
    assert (workspace.path / "ended").read_text() == "0\n"


def test_gdb_reads_the_terminal_and_shows_the_crash(workspace, host):
    need(host, "gdb")
    workspace.matrix("bad")
    workspace.kernels("opmatrix.kernel('conv2d', 'bad')(lambda *_: ctypes.string_at(0))")
    options = ["--matrix=m", "--matrix-wrapper=gdb -q -nx --args", "-o", f"pythonpath={workspace.support}"]
    result = workspace.pytester.run(sys.executable, "-m", "pytest", *options, stdin=b"run\nbt\nquit\n")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*received signal SIGSEGV*", "*#0 *", "crash: the worker ended under gdb*"])

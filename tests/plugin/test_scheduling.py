"""Which of xdist's workers gets which case."""

import itertools

import pytest

from workspace import Workspace, table

TARGETS = "abd"
SHORT, LONG = "conv2d-c1-3x3-o1-k2-fp32-a", "conv2d-c3000-3x3-o1-k2-fp32-a"


@pytest.fixture
def run(workspace, monkeypatch):
    """Runs workloads that differ in their channels. Returns the result, and each worker's tests in order."""
    monkeypatch.setenv("PYTHONPATH", str(Workspace.support))
    workspace.kernels(f"for name in {TARGETS!r}: opmatrix.kernel('conv2d', target=name)(right)")
    workspace.write(
        "conftest.py",
        """
        import os

        def pytest_runtest_call(item):
            with open(f"{os.environ['PYTEST_XDIST_WORKER']}.log", "a") as log:
                print(item.name, file=log)
            if item.name == os.environ.get("FATAL"):
                os._exit(1)
        """,
    )

    def run(*arguments, channels=(1, 2, 3, 4, 5), targets=TARGETS):
        row = "{size: 3, out_channels: 1, kernel: 2}"
        workspace.matrix(", ".join(targets), row, suite=f"axes: {{in_channels: {list(channels)}}}")
        result = workspace.run("--matrix=m", "-v", *arguments)
        # By content, since which worker is ready first is chance.
        return result, sorted(path.read_text().split() for path in workspace.path.glob("gw*.log"))

    return run


def stretches(log):
    """The targets of each unbroken run of one workload's cases."""
    cases = (name.rpartition("-") for name in log if name.startswith("conv2d"))
    return ["".join(each[2] for each in group) for _, group in itertools.groupby(cases, lambda each: each[0])]


def test_a_workloads_targets_run_in_a_row_and_other_tests_are_spread(workspace, run):
    workspace.write("test_it.py", "import pytest\n@pytest.mark.parametrize('n', range(9))\ndef test(n): pass")
    result, logs = run("-n2", "test_it.py")
    result.assert_outcomes(passed=24)
    assert [each for log in logs for each in stretches(log)] == [TARGETS] * 5
    assert [log[:2] for log in logs] == [["test[0]", "test[1]"], ["test[2]", "test[3]"]]


@pytest.mark.parametrize(("workers", "expected"), [("-n1", [[LONG, SHORT]]), ("-n2", [[SHORT], [LONG]])])
def test_a_long_workload_starts_first_and_every_worker_gets_one(run, workers, expected):
    result, logs = run(workers, channels=(1, 3000), targets="a")
    result.assert_outcomes(passed=2)
    assert logs == expected


@pytest.mark.parametrize("workers", ["-n1", "-n2"])
def test_the_rest_of_a_crashed_workers_workload_stays_together(run, monkeypatch, workers):
    monkeypatch.setenv("FATAL", "conv2d-c2-3x3-o1-k2-fp32-a")
    result, logs = run(workers, channels=(1, 2, 3))
    result.assert_outcomes(passed=8, failed=1)
    assert sorted(each for log in logs for each in stretches(log)) == ["a", "abd", "abd", "bd"]
    assert table(result)["d"] == {"passed": 3}


@pytest.mark.parametrize(
    ("option", "scheduler"),
    [
        ("--dist=load", "LoadScheduling"),
        ("-d", "LoadScheduling"),
        ("--dist=worksteal", "WorkStealingScheduling"),
    ],
)
def test_the_users_distribution_is_honoured(run, option, scheduler):
    result, _ = run("-n1", option, channels=[1], targets="a")
    result.assert_outcomes(passed=1)
    assert f"scheduling tests via {scheduler}" in result.outlines


def test_a_failed_case_comes_first_under_ff(workspace, run):
    failed = "conv2d-c1-3x3-o1-k2-fp32-b"
    workspace.write(".pytest_cache/v/cache/lastfailed", f'{{"matrices/m.yaml::{failed}": true}}')
    result, [log] = run("-n1", "--ff", channels=(1, 3000), targets="ab")
    result.assert_outcomes(passed=4)
    assert log[0] == failed


def test_workers_that_collect_different_tests_run_nothing(workspace, run):
    workspace.write("test_it.py", "import os\nglobals()[f'test_{os.getpid()}'] = lambda: None")
    result, logs = run("-n2", "test_it.py", channels=[1], targets="a")
    result.stdout.fnmatch_lines(["Different tests were collected between *"])
    assert (result.ret != 0, logs) == (True, [])

"""Counts and messages that must say what really happened."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from workspace import results

AS_ON_WINDOWS = """
    import ctypes, os, platform, select, signal, sys

    class CDLL(ctypes.CDLL):
        def __init__(self, name, *arguments, **options):
            "/" in name  # ctypes does this on Windows, and None can't take it
            super().__init__(name, *arguments, **options)

    ctypes.CDLL, platform.system = CDLL, lambda: "Windows"
    sys.modules["fcntl"] = sys.modules["resource"] = None
    del select.poll, os.setpgid, os.getpgrp
    """


def test_a_shard_counts_what_it_deselects_as_collected(workspace):
    workspace.kernels()
    workspace.matrix("good", suite="axes: {batch: [1, 2, 3, 4]}")
    result = workspace.run("--matrix=m", "--matrix-shard=1/4", "--collect-only")
    result.stdout.fnmatch_lines(["collected 4 items / 3 deselected / 1 selected"])


def test_a_rerun_case_has_one_record(workspace):
    workspace.kernels("opmatrix.kernel('conv2d', target='bad')(lambda *given: -right(*given))")
    workspace.matrix("bad")
    workspace.run("--matrix=m", "--reruns=1", "--matrix-results=r.jsonl")
    status, out, problems = workspace.command("report", "r.jsonl")
    assert (status, out.splitlines()[-1], "more than once" in problems) == (1, "FAILED: 1 failed", False)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("options", [[], ["--matrix-shard=1/1"]])
def test_a_full_disk_is_refused(workspace, options):
    workspace.kernels()
    workspace.matrix("good")
    refusal = workspace.refusal("--matrix=m", "--matrix-results=/dev/full", *options)
    assert "/dev/full: can't be written: No space left on device" in refusal


def test_a_disk_that_fills_during_the_run_loses_no_verdict(workspace):
    workspace.kernels()
    workspace.matrix("good")
    workspace.write(
        "conftest.py",
        """
        import os, resource

        def pytest_runtest_makereport(call):
            if call.when == "call":
                resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("r.jsonl"), -1))
        """,
    )
    arguments = ["--matrix=m", "--matrix-results=r.jsonl", "-o", f"pythonpath={workspace.support}"]
    done = subprocess.run([sys.executable, "-m", "pytest", *arguments], capture_output=True, text=True)
    assert (done.returncode, "1 passed" in done.stdout, "Traceback" in done.stdout + done.stderr) == (
        4,
        True,
        False,
    )
    assert "r.jsonl: can't be written: File too large" in done.stdout


@pytest.mark.parametrize(
    ("conftest", "options"),
    [("raise RuntimeError", []), ("", ["--matrix-shard=3/2"]), ("", ["--no-such-option"])],
)
def test_a_run_that_dies_early_leaves_no_earlier_results(workspace, conftest, options):
    workspace.kernels()
    workspace.matrix("good")
    arguments = ["--matrix=m", "--matrix-results", "r.jsonl"]
    assert workspace.run(*arguments).ret == workspace.run(*arguments, "--co").ret == 0
    assert len(results(workspace.path / "r.jsonl")) == 1
    workspace.write("conftest.py", conftest)
    assert workspace.run(*arguments, *options).ret == 4
    assert workspace.command("report", "r.jsonl")[0] == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize(
    ("conftest", "count"), [("", 1), ("def pytest_xdist_auto_num_workers(): return 2", 2)]
)
def test_n_auto_follows_cpu_affinity_unless_the_project_chooses(workspace, monkeypatch, conftest, count):
    monkeypatch.delenv("PYTEST_XDIST_AUTO_NUM_WORKERS", raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical=True: 3)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0})
    workspace.matrix()
    workspace.write("conftest.py", conftest)
    config = workspace.pytester.parseconfig("--matrix=m")
    assert config.hook.pytest_xdist_auto_num_workers(config=config) == count


@pytest.mark.parametrize(
    ("command", "status"),
    [("opmatrix --help", 0), ("opmatrix host", 4), ("pytest", 4), ("pytest --matrix=conv2d", 4)],
)
def test_on_a_mock_of_windows_there_is_a_message_and_no_traceback(workspace, command, status):
    workspace.write("mock/sitecustomize.py", AS_ON_WINDOWS)
    workspace.write(
        "test_it.py", "import pytest\n@pytest.mark.matrix_targets('llvm')\ndef test_it(target): pass"
    )
    environment = os.environ | {"PYTHONPATH": str(Path("mock").resolve())}
    done = subprocess.run(
        [sys.executable, "-m", *command.split()], capture_output=True, text=True, env=environment
    )
    said = done.stdout + done.stderr
    assert (done.returncode, "Traceback" in said) == (status, False), said
    assert ("Linux and macOS only" in said) == bool(status)

"""A kernel can do anything to its process, and only its own case fails."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from opmatrix.running.threads import thread_count
from workspace import table

THREE = "axes: {batch: [1, 2, 3]}"
SPIN = "ctypes.PyDLL(None).pause()"  # in native code, holding the GIL
DEAF = "signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"
TIMED_OUT = "timeout: timed out on the inputs of the exact check: the limit is 1.5 s"
FATES = {
    "ctypes.string_at(0)": "crash: the worker was killed by SIGSEGV",
    "os.kill(os.getpid(), signal.SIGILL)": "crash: the worker was killed by SIGILL",
    "os.kill(os.getpid(), signal.SIGKILL)": "crash: the worker was killed by SIGKILL",
    "os._exit(0)": "crash: the worker exited with status 0",
    "os._exit(3) if os.fork() else time.sleep(600)": "crash: the worker exited with status 3",
    "sys.exit(0)": "error: SystemExit: 0",
    "1 / 0": "error: ZeroDivisionError: division by zero (on the inputs of the exact check)",
    "ctypes.string_at(data.ctypes.data + data.nbytes + 64, 1)": "crash: the worker was killed by SIGSEGV",
    "ctypes.memset(data.ctypes.data + data.nbytes, 0, 4)": "wrote 4 bytes past the end of data",
    "ctypes.memset(weight.ctypes.data - 8, 0, 8)": "wrote 8 bytes before the start of weight",
    DEAF: TIMED_OUT,
    SPIN: TIMED_OUT,
}


def misbehaving(workspace, statement):
    workspace.matrix("bad", suite=THREE)
    workspace.kernels(
        f"""
        @opmatrix.kernel("conv2d", target="bad")
        def bad(params, data, weight):
            if params.batch == 2:
                {statement}
            return right(params, data, weight)
        """
    )


@pytest.mark.parametrize("statement", FATES)
def test_one_case_fails_and_the_run_goes_on(workspace, statement):
    misbehaving(workspace, statement)
    result = workspace.run("--matrix=m", *(["--matrix-timeout=1.5"] if FATES[statement] == TIMED_OUT else []))
    result.assert_outcomes(passed=2, failed=1)
    assert (result.ret, table(result)) == (1, {"bad": {"passed": 2, "failed": 1}})
    assert FATES[statement] in str(result.stdout)
    if statement in {SPIN, "1 / 0", "ctypes.string_at(0)"}:
        result.stdout.fnmatch_lines(['*mine.py", line 10* in bad'])


def test_workers_are_long_lived_and_each_python_target_has_its_own(workspace):
    workspace.matrix("one, two", suite=THREE)
    for name in ("one", "two"):
        workspace.kernels(
            f"""
            sys.modules["loaded_{name}"] = sys
            @opmatrix.kernel("conv2d", target="{name}")
            def kernel(*arguments):
                loaded = [name for name in sys.modules if name.startswith("loaded_") or name == "tvm"]
                print("worker", os.getpid(), *loaded, os.environ["OMP_NUM_THREADS"])
                return right(*arguments)
            """,
            name=name,
        )
    result = workspace.run("--matrix=m", "-n2", "-rP", "--matrix-conditions=none")
    result.assert_outcomes(passed=6)
    seen = {tuple(line.split()[1:]) for line in result.outlines if line.startswith("worker ")}
    assert len(seen) <= 4
    assert {(len(each), each[1]) for each in seen} == {(3, "loaded_one"), (3, "loaded_two")}
    assert all(int(each[2]) <= max(1, os.cpu_count() // 2) for each in seen)


@pytest.mark.parametrize(("asked", "given"), [("", "4"), ("2", "2"), ("64", "4"), ("0", "4"), ("8,2", "4")])
def test_threads_stay_within_the_share(monkeypatch, asked, given):
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert str(thread_count(4, ["OMP_NUM_THREADS"])) == given


def living(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


def wait_until(condition):
    deadline = time.monotonic() + 120  # only so that a broken build ends
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("signal_number", "options"),
    [
        (signal.SIGINT, []),
        (signal.SIGTERM, []),
        (signal.SIGKILL, []),
        (signal.SIGKILL, ["--matrix-wrapper=sh -c '\"$@\"; true' wrapper"]),
        (signal.SIGINT, ["-n2"]),
        (signal.SIGKILL, ["-n2"]),
    ],
    ids=["ctrl-c", "term", "kill", "kill-wrapped", "ctrl-c-xdist", "kill-xdist"],
)
def test_no_worker_outlives_pytest(workspace, signal_number, options):
    misbehaving(workspace, f"subprocess.Popen(['sleep', '600']); open('hung', 'w').close(); {SPIN}")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--matrix=m",
        "-o",
        f"pythonpath={workspace.support}",
        *options,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # a shell's & ignores it
    ) as run:
        wait_until((workspace.path / "hung").exists)
        family = psutil.Process(run.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in living(family)]
        (os.killpg if signal_number == signal.SIGINT else os.kill)(run.pid, signal_number)
    assert run.returncode != 0
    wait_until(lambda: not living(family))
    assert not living(family)


def test_a_finished_run_leaves_no_worker(workspace):
    workspace.matrix("good")
    workspace.kernels()
    before = psutil.Process().children(recursive=True)
    workspace.run("--matrix=m").assert_outcomes(passed=1)
    assert set(psutil.Process().children(recursive=True)) <= set(before)

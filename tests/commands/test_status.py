import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from workspace import WORKLOAD

ERASE = "\x1b[2K"
SHRINK = "shrink", f"matrices/m.yaml::{WORKLOAD}-wrong"
KERNELS = """
opmatrix.kernel("conv2d", target="wrong")(lambda *arguments: right(*arguments) + 1)
opmatrix.kernel("conv2d", target="stuck")(lambda *arguments: time.sleep(600))
"""


@pytest.fixture
def terminal(workspace):
    """Runs a command with its stderr on a pty, and gives its status and all that the terminal got."""
    workspace.kernels(KERNELS)
    workspace.matrix("wrong, stuck")
    workspace.write(
        "matrices/t.yaml", "targets: [llvm, llvm -num-cores=2]\nsuites: {op: relu, workloads: {shape: 3}}"
    )

    def run(*arguments, term="xterm", interrupt_at=None):
        ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": term, "COLUMNS": "80", "PYTHONPATH": str(workspace.support)}
        command, shown = [sys.executable, "-m", "opmatrix", *arguments], ""
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment) as process:
            os.close(theirs)
            with suppress(OSError):  # Linux's way to end a pty's output
                while chunk := os.read(ours, 4096):
                    shown += chunk.decode()
                    if interrupt_at and shown.count(interrupt_at) > 1:
                        interrupt_at = process.send_signal(signal.SIGINT)
        os.close(ours)
        return process.returncode, shown

    return run


@pytest.mark.parametrize(
    ("arguments", "phases"),
    [
        (("audit", "--prove", "--matrix=t"), ["compiling 0 of at most 2", "comparing"]),
        (("bundle", "--matrix=t", "-o", "b.zip"), ["packing 0 of 2 cases", "writing the bundle"]),
        (SHRINK, ["running the case", f"shrinking (run 2) {WORKLOAD}", "finding what matters"]),
    ],
    ids=["audit", "bundle", "shrink"],
)
def test_each_phase_is_shown_on_one_line_that_is_erased(terminal, arguments, phases):
    status, shown = terminal(*arguments)
    assert re.search(".*".join(map(re.escape, ["planning", *phases])), shown)
    assert (status, shown.endswith(ERASE)) == (0, True)


def test_the_line_is_redrawn_during_a_hang_and_erased_on_ctrl_c(terminal):
    status, shown = terminal("shrink", f"matrices/m.yaml::{WORKLOAD}-stuck", interrupt_at="running")
    assert (status, shown.endswith(ERASE)) == (130, True)


def test_an_error_starts_on_a_clean_line(terminal):
    status, shown = terminal("bundle", "--matrix=absent", "-o", "b.zip")
    assert (status, f"{ERASE}opmatrix: error: " in re.sub(r"\x1b\[[\d;]*m", "", shown)) == (4, True)


def test_a_dumb_terminal_gets_no_control_codes(terminal):
    status, shown = terminal("bundle", "--matrix=absent", "-o", "b.zip", term="dumb")
    assert (status, shown.lstrip().startswith("opmatrix: error: "), "\x1b" in shown) == (4, True, False)


def test_a_pipe_gets_nothing(terminal, workspace):
    assert workspace.command(*SHRINK)[::2] == (0, "")


def test_ctrl_c_while_a_plan_is_printed_gives_no_traceback(workspace):
    channels = list(range(1, 600))  # more JSON than a pipe holds
    workspace.matrix(
        "llvm", "{size: 3, out_channels: 1, kernel: 2}", suite=f"axes: {{in_channels: {channels}}}"
    )
    command = [sys.executable, "-m", "opmatrix", "plan", "--matrix=m", "--json"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # a shell's & ignores it
    ) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert (process.returncode, errors) == (130, b"")

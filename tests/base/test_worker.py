import subprocess
import sys

import psutil
import pytest

from opmatrix.base.process.worker import Crashed, Worker


@pytest.mark.parametrize("reaped", [False, True])
def test_a_worker_that_died_before_its_first_call(workspace, reaped):
    assert workspace.command("host")[0] == 0  # the command must leave SIGPIPE ignored in its caller
    workspace.write("doomed.py", "import os; os.abort()")
    before = set(psutil.Process().children())
    with Worker("doomed", python_path=[str(workspace.path), *sys.path]) as worker:
        (child,) = set(psutil.Process().children()) - before
        while worker.alive if reaped else child.status() != psutil.STATUS_ZOMBIE:
            pass
        with pytest.raises(Crashed, match="SIGABRT"):
            worker.call("anything", timeout=None)


def test_a_reader_that_leaves_early_is_no_error(workspace):
    command = [sys.executable, "-m", "opmatrix", "plan", "--matrix=conv2d", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)

import json
import os
import sys

import pytest

from bench import peers
from bench.meter import BenchError, meter
from bench.rows import read_rows, sample
from bench.runs import Bench

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")

# The grandchild writes down its own CPU time, so nothing here depends on the machine's speed.
FAMILY = """
import os, signal, sys, time
fate, (done, tell) = sys.argv[1], os.pipe()
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1])
if grandchild := os.fork():
    if fate == "killed":
        os.read(done, 1)
        os.kill(grandchild, signal.SIGKILL)
    if fate != "orphaned":
        os.waitpid(grandchild, 0)
    os._exit(0)
held = b"x" * 100_000_000
while time.process_time() < 0.2:
    pass
print(time.process_time(), flush=True)
os.write(tell, b".")
if fate == "killed":
    signal.pause()
"""


def test_the_rows_are_those_of_tvms_former_test():
    assert len(read_rows()) == 116


def test_a_sample_is_distinct_rows_from_small_to_large():
    rows = read_rows()
    assert sample(rows, 1000) == rows
    assert len({str(each) for each in sample(rows, 115)}) == 115
    first, *_, last = sample(rows, 10)
    assert first["in_channels"] * first["size"] < last["in_channels"] * last["size"]


@linux
@pytest.mark.parametrize("fate", ["awaited", "killed", "orphaned"])
def test_a_grandchild_is_counted(tmp_path, fate):
    usage, output = meter([sys.executable, "-S", "-c", FAMILY, fate], tmp_path, os.environ)
    assert usage.cpu >= float(output)
    assert usage.peak > 100


@linux
def test_a_command_that_fails_is_refused_with_its_output(tmp_path):
    with pytest.raises(BenchError, match=r"exited with 1, not 0:\nbroken"):
        meter([sys.executable, "-c", "raise SystemExit('broken')"], tmp_path, os.environ)


def outcomes(**executed):
    return "\n".join(json.dumps({"type": "case", "outcome": it, "executed": executed[it]}) for it in executed)


@linux
@pytest.mark.parametrize(
    ("method", "passing", "results", "message"),
    [
        ("matrix", 2, outcomes(passed=True, unsupported=False), "passed"),
        ("matrix", 0, outcomes(passed=True, not_run=False), "run"),
        ("matrix", 0, outcomes(unavailable=False), "run"),
        ("matrix", 0, outcomes(compiled=False, failed=False), "failed"),
        (
            "plain",
            2,
            "<a><testcase/><testcase><skipped type='pytest.skip'/></testcase></a>",
            "run, and 1 did",
        ),
    ],
    ids=["unsupported", "stopped", "idle", "failed", "plain"],
)
def test_a_green_run_that_skipped_a_case_is_refused(tmp_path, method, passing, results, message):
    class Skipping(Bench):
        def command(self, project, *words, **settings):
            (tmp_path / words[-1].partition("=")[2]).write_text(results)
            return None, ""

    with pytest.raises(BenchError, match=f"should have {message}"):
        getattr(Skipping(tmp_path), method)("run", tmp_path, passing=passing)


def test_a_clone_that_lacks_the_release_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(tmp_path))
    with pytest.raises(BenchError, match="can't export the commit 80496c1; a shallow clone needs"):
        next(peers.release(Bench(tmp_path)))

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from opmatrix import commands
from workspace import Workspace, repeat_arguments

KERNELS = """
    def mine(params, *inputs):
        if params.size[0] == int(os.getenv("HANGS_AT", 0)):
            open("hanging", "w").close()
            time.sleep(600)
        return right(params, *inputs) * (-1 if params.size[0] == int(os.getenv("WRONG_AT", 0)) else 1)
    opmatrix.kernel("conv2d", target="mine")(mine)
    """


def project(workspace, sizes="[3, 4, 5, 6]"):
    workspace.kernels(KERNELS)
    workspace.matrix(
        "mine, metal", "{in_channels: 2, out_channels: 2, kernel: 1}", f"axes: {{size: {sizes}}}"
    )


def report(workspace, *arguments):
    status, out, err = workspace.command("report", *arguments)
    assert "Traceback" not in err
    return status, out, [line.removeprefix("opmatrix: ") for line in err.splitlines()]


def test_shards_retries_and_a_base_run(workspace, monkeypatch):
    project(workspace)
    monkeypatch.delenv("GITHUB_RUN_ATTEMPT", raising=False)

    def shard(number, file, *options):
        return workspace.run("--matrix=m", f"--matrix-shard={number}/2", f"--matrix-results={file}", *options)

    assert shard(1, "r/1.jsonl").ret == shard(2, "r/2.jsonl", "-n", "2").ret == 0
    status, out, problems = report(workspace, "r", "--durations=times.json")
    assert (status, problems) == (0, [])
    assert out.endswith("planned is accounted for exactly once: 4 passed, 4 unavailable\n")
    times = json.loads((workspace.path / "times.json").read_text())["milliseconds"][""]
    assert (
        sorted((name.rpartition("-")[2], each > 0) for name, each in times.items())
        == [("metal", False)] * 4 + [("mine", True)] * 4
    )

    assert re.fullmatch(r"\w+ \w+ is missing shard 2/2", *report(workspace, "r/1.jsonl")[2])
    assert "shard 1/2 is repeated, in r/1.jsonl and r/1.jsonl" in report(workspace, "r", "r/1.jsonl")[2][0]

    monkeypatch.setenv("WRONG_AT", "3")
    failed = shard(1, "bad.jsonl")
    status, out, problems = report(workspace, "bad.jsonl", "r/2.jsonl", "--base=r", "--markdown=s.md")
    assert (failed.ret, status, problems[0].endswith("shard 1/2): 1 case failed")) == (1, 1, True)
    assert f"    pytest {repeat_arguments(failed)[0]} --matrix-resolve=" in out
    assert "newly failing: 1 case\n    matrices/m.yaml::conv2d-c2-3x3-o2-k1-fp32-mine" in out
    assert re.search(r"what else changed:\n    \w+ \w+: nothing else", out), out
    assert "### Newly failing (1)" in (workspace.path / "s.md").read_text()

    monkeypatch.delenv("WRONG_AT")
    monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "2")
    shard(1, "again.jsonl")
    status, out, _ = report(
        workspace, "again.jsonl", "bad.jsonl", "r/2.jsonl", "--base", "bad.jsonl", "r/2.jsonl"
    )
    assert status == 0
    assert "retry (attempt 2, replaces bad.jsonl)" in out
    assert "newly fixed: 1 case\n    matrices/m.yaml::conv2d-c2-3x3-o2-k1-fp32-mine" in out

    project(workspace, "[3, 4, 5, 7]")
    shard(2, "changed.jsonl", "-k", "mine", "--matrix-attempt=1")
    status, out, problems = report(workspace, "r/1.jsonl", "changed.jsonl", "--base=r")
    assert problems[0] == "r/1.jsonl and changed.jsonl are from different plans: the matrix m differs"
    assert "2 planned cases didn't run: matrices/m.yaml::conv2d-c2-" in problems[1]
    assert "no longer run: 1 case\n    matrices/m.yaml::conv2d-c2-6x6-o2-k1-fp32-mine" in out


def test_the_file_of_a_killed_run_names_what_it_lacks(workspace):
    project(workspace)
    process = subprocess.Popen(
        [sys.executable, "-m", "pytest", "--matrix=m", "--matrix-results=r.jsonl", "-k", "mine or metal"],
        env=os.environ | {"HANGS_AT": "5", "PYTHONPATH": str(Workspace.support)},
        stdout=subprocess.DEVNULL,
    )
    while not (workspace.path / "hanging").exists() and process.poll() is None:
        time.sleep(0.05)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    status, out, problems = report(workspace, "r.jsonl")
    assert (status, out.splitlines()[-1]) == (1, "FAILED: 2 passed, 6 missing")
    assert "is cut off" in problems[0]
    report(workspace, "r.jsonl", "--support=s.md")
    assert "| conv2d | **?** | **? 2/4** |" in (workspace.path / "s.md").read_text()


@pytest.fixture
def merged(tmp_path, capsys, monkeypatch):
    """Reports on made-up files. Each is a header's own keys, with `cases` and `end` beside them."""
    monkeypatch.chdir(tmp_path)

    def run(*files, options=()):
        for number, keys in enumerate(files):
            (tmp_path / f"{number}.jsonl").write_text(keys if isinstance(keys, str) else text(number, **keys))
        status = commands.main(["report", ".", *options])
        out, err = capsys.readouterr()
        return status, out, err

    def text(number, cases=({},), end=(), **keys):
        host = {"os": "linux", "arch": keys.pop("arch", "x86_64")}
        header = {"type": "run", "version": 1, "mode": "full", "seed": 0, "host": host, "fingerprint": "f"}
        usual = {
            "type": "case",
            "id": f"c{number}",
            "op": "relu",
            "params": {},
            "target": "llvm",
            "resolved": "llvm",
        }
        usual |= {"outcome": "passed", "reason": "", "executed": True, "emulated": False}
        lines = [
            header | keys,
            *(usual | each for each in cases),
            {"type": "end", "exit_status": 0, **dict(end)},
        ]
        return "".join(f"{json.dumps(each)}\n" for each in lines)

    return run


START = '{"type": "start", "version": 1, "mode": "full", "seed": 0, "attempt": %d,'
START += ' "host": {"os": "linux", "arch": "x86_64"}}'


def job(name, matrix="a", division="a", **keys):
    origin = {"jobs": ["x86", "arm"], "matrices": {"m": matrix}, "divisions": {"m": division}}
    origin["line_ups"] = [{"x86": "full", "arm": "fast"}]
    return {"job": name, "fingerprint": name, "origin": origin | keys.pop("origin", {})} | keys


@pytest.mark.parametrize(
    ("files", "options", "problem"),
    [
        ([job("x86"), job("arm", mode="fast", division="b", shard="1/1")], ["--job=arm"], ""),
        ([job("x86")], [], ""),
        ([job("x86")], ["--job=x86", "--job=arm"], "the job arm has no results"),
        ([job("x86", origin={"narrowed": True})], ["--job=x86"], "only a part of the job x86"),
        ([job("x86"), job("arm", matrix="b")], [], "different plans: the matrix m differs"),
        (
            [job("x86"), job("arm", division="b")],
            [],
            "different plans: they divide m among the jobs differently",
        ),
        ([job("x86"), {}], [], "different plans: their jobs files differ, or only one is a job's"),
        ([{"shard": "1/2"}, {"shard": "2/2", "mode": "fast"}], [], "their modes differ"),
        ([{"shard": "1/2"}, {"shard": "2/2", "fingerprint": "g"}], [], "their durations files differ"),
        ([{"shard": "1/2"}, {"shard": "2/3"}], [], "different numbers of shards"),
        ([{}, {"arch": "aarch64"}], [], ""),
        ([{"shard": "1/2"}, {"shard": "2/2", "arch": "aarch64"}], [], "linux aarch64 is missing shard 1/2"),
        ([{"shard": "7/999999999"}], [], "and 999,999,978 more"),
        ([{"shard": "1/2"}, {"shard": "2/2", "cases": ()}], [], ""),
        (
            [{"shard": "1/2"}, {"shard": "2/2", "cases": [{"id": "c0"}]}],
            [],
            "1 case ran more than once, in 0.jsonl and 1.jsonl: c0",
        ),
        ([{"cases": [{}, {}]}], [], "1 case ran more than once, in 0.jsonl"),
        ([{"cases": [{"outcome": "not_run", "executed": False}]}], [], "1 planned case didn't run: c0"),
        ([{"cases": [{"outcome": "compiled", "executed": False}]}], [], "no case was executed"),
        (
            [{"end": {"exit_status": 1, "problems": ["cuda is required"]}}],
            [],
            "pytest exited 1: cuda is required",
        ),
        ([{}, ""], [], "1.jsonl is empty, or cut off"),
        ([{}, '{"type": "run", "vers'], [], "1.jsonl is empty, or cut off"),
        ([{"attempt": 2}, START % 1], [], ""),
        ([{}, START % 2], [], "1.jsonl (linux x86_64) is cut off: its run ended before it had a plan"),
        ([{"attempt": 2}, {"mode": "fast", "fingerprint": "g"}], [], "0.jsonl (attempt 2) is no retry"),
        (
            [
                {"cases": [{"outcome": "failed"}]},
                {"attempt": 2, "cases": [{"id": "c0", "outcome": "unavailable"}]},
            ],
            [],
            "it didn't try again what had failed: c0",
        ),
        (
            [job("x86", mode="fast"), job("arm", division="b")],
            [],
            "never gives them together (arm full, x86 fast)",
        ),
        ([{"attempt": 2, "cases": [{"outcome": "failed"}]}, {}], [], "1 case failed"),
        ([], [], "there is no results file"),
        # The first release of the format wrote no fingerprint.
        ([{"fingerprint": None}, {"fingerprint": None}], [], ""),
        ([{"fingerprint": None}, {"fingerprint": None, "cases": [{"id": "c0"}]}], [], "ran more than once"),
    ],
)
def test_what_makes_a_report_red(merged, files, options, problem):
    status, _, err = merged(*files, options=options)
    assert (status, problem in err, bool(err)) == (int(bool(problem)), True, bool(problem)), err


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"cases": [{"outcome": "emulated"}]}, "0.jsonl:2: outcome: expected one of passed, failed,"),
        ({"cases": [{"seconds": -1}]}, "0.jsonl:2: seconds: "),
        ({"cases": [{"threads": 0}]}, "0.jsonl:2: threads: "),
        ({"end": {"seconds": float("inf")}}, "0.jsonl:3: seconds: "),
        ({"shard": "0/2"}, "0.jsonl:1: shard: "),
        ({"host": {"os": "linux", "libraries": 3}}, "0.jsonl:1: host.arch: "),
        ({"tested": {"date": "2030-01-01T00:00:00"}}, "its date has no time zone"),
    ],
)
def test_a_bad_value_is_refused_by_its_line_and_key(merged, keys, error):
    status, _, err = merged(keys)
    assert (status, error in err) == (4, True), err


def test_users_text_stays_text_in_markdown(merged, tmp_path):
    hostile = "a|b <img src=x> [c](d) `e`\n# f"
    case = {"outcome": "failed", "target": hostile, "reason": hostile, "repeat": "pytest '```' x"}
    merged({"cases": [case]}, options=["--markdown=s.md"])
    page = (tmp_path / "s.md").read_text()
    assert page.count(r"a\|b &lt;img src=x&gt; \[c\](d) \`e\` \# f") == 3
    assert "````sh\npytest '```' x\n````" in page


def test_an_output_never_replaces_results_or_a_strangers_file(merged, tmp_path):
    (tmp_path / "notes.json").write_text("[1]")
    assert (
        merged({}, options=["--markdown=0.jsonl"])[0]
        == merged({}, options=["--durations=notes.json"])[0]
        == 4
    )
    assert ((tmp_path / "0.jsonl").read_text()[0], (tmp_path / "notes.json").read_text()) == ("{", "[1]")


def test_durations_keep_what_a_later_report_did_not_measure(merged, tmp_path):
    merged(
        job("x86", cases=[{"seconds": 1.5}, {"id": "other", "seconds": 2}]), options=["--durations=d.json"]
    )
    merged(
        job("x86", cases=[{"seconds": 0.25}]),
        job("arm", cases=[{"seconds": 3}]),
        options=["--durations=d.json"],
    )
    stored = json.loads((tmp_path / "d.json").read_text())
    assert stored == {"version": 1, "milliseconds": {"arm": {"c1": 3000}, "x86": {"c0": 250, "other": 2000}}}


def test_users_text_does_nothing_in_a_terminal_or_a_log(merged):
    _, out, err = merged(job("::a\n::error::b\x1b[31m", cases=[{"outcome": "failed"}]))
    assert not re.search(r"(?m)^\s*::|\x1b", out + err)


def test_a_case_that_did_not_run_keeps_its_duration(merged, tmp_path):
    merged({"cases": [{"seconds": 0.2}]}, options=["--durations=d.json"])
    merged({"cases": [{"seconds": 0, "outcome": "unavailable"}]}, options=["--durations=d.json"])
    assert json.loads((tmp_path / "d.json").read_text())["milliseconds"] == {"": {"c0": 200}}

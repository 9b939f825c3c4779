"""Results files that earlier writers of format 1 left behind.

`stored/0.1.0` holds the two shards of a job as that release wrote them, with a kernel that was wrong for one
shape. `stored/first.jsonl` comes from the format's first writer, which recorded no plan and no times.
"""

import json
import shutil
from pathlib import Path

import pytest

from opmatrix.results.results_reader import read_results

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def stored(workspace):
    shutil.copytree(STORED, workspace.path, dirs_exist_ok=True)
    return workspace


def test_the_shards_of_a_released_job_merge_and_serve_as_a_base(stored):
    status, out, problems = stored.command("report", "0.1.0", "--job=cpu", "--html=r.html")
    assert (status, problems) == (1, "opmatrix: 0.1.0/2.jsonl (cpu, shard 2/2): 1 case failed\n")
    assert out.endswith("FAILED: 1 passed, 1 failed, 2 duplicate\n")
    assert "no job can run 1 hand-written test: tests/test_m.py::test_a[metal]" in out
    assert "nothing says which code was tested in 0.1.0/1.jsonl, 0.1.0/2.jsonl" in out
    assert "<b>exact, random</b>: output" in (stored.path / "r.html").read_text()

    stored.kernels('opmatrix.kernel("relu", target="mine")(lambda params, x: np.maximum(x, 0))')
    stored.write("matrices/j.yaml", "targets: mine\nsuites: {op: relu, workloads: {shape: 4}}")
    assert stored.run("--matrix=j", "--matrix-results=new.jsonl").ret == 0
    status, out, _ = stored.command("report", "new.jsonl", "--base=0.1.0")
    if read_results(stored.path / "new.jsonl", "new").group == "linux x86_64":  # where the base ran
        assert "newly fixed: 1 case\n    matrices/j.yaml::relu-4-fp32-mine" in out
    assert (status, "    matrices/j.yaml::relu-3-fp32-mine (cpu): absent" in out) == (0, True)


@pytest.mark.parametrize(("library", "refused"), [("tvm", True), ("opencl", False), ("numpy", True)])
def test_released_shards_must_share_their_compilers_and_libraries_but_not_drivers(stored, library, refused):
    for number in (1, 2):
        path = stored.path / f"0.1.0/{number}.jsonl"
        header, case, *rest = map(json.loads, path.read_text().splitlines())
        (header["host"] if library == "tvm" else case)["libraries"][library] = f"{number}.0"
        path.write_text("\n".join(map(json.dumps, [header, case, *rest])))
    problems = stored.command("report", "0.1.0")[2]
    assert (f"tested different code: {library} is 1.0 and 2.0" in problems) == refused


def test_the_first_writers_file_has_its_stand_ins_and_invents_no_times(stored):
    passed, duplicate, _ = read_results(stored.path / "first.jsonl", "first").records
    assert (duplicate.duplicate_of, passed.threads) == (passed.id, None)
    status, out, _ = stored.command("report", "first.jsonl", "--durations=d.json")
    assert (status, "nothing lists the plan of first.jsonl" in out) == (0, True)
    assert passed.id not in json.loads((stored.path / "d.json").read_text())["milliseconds"][""]


def test_an_absent_jobs_targets_are_read_from_the_counts_that_format_1_once_held(stored):
    path = stored.path / "0.1.0/1.jsonl"
    header, *rest = map(json.loads, path.read_text().splitlines())
    header["origin"]["shares"] = {"j": {"cpu": {"mine": 2}, "arm": {"llvm": 3}}, "k": {"arm": {"mkl": 1}}}
    path.write_text("\n".join(map(json.dumps, [header, *rest])))
    assert "the job arm (its cases on llvm, mkl): it has no results" in stored.command("report", "0.1.0")[1]

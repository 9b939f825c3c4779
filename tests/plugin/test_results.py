import json

import pytest

from opmatrix.results.records import CaseResult, to_json
from opmatrix.results.results_reader import read_results
from workspace import WORKLOAD, results


@pytest.mark.parametrize("processes", ["0", "2"])
def test_each_selected_case_has_one_record(workspace, host, processes):
    workspace.matrix("good, bad, picky, metal, llvm, llvm -device=cpu")
    workspace.kernels(
        """
        opmatrix.kernel("conv2d", target="bad")(lambda params, *inputs: -right(params, *inputs))
        opmatrix.kernel("conv2d", target="picky", supports=lambda params: False)(right)
        """
    )
    workspace.run("--matrix=m", "--matrix-results=out/r.jsonl", "--matrix-seed=4", "-n", processes)
    path = workspace.path / "out/r.jsonl"
    first, *cases, last = map(json.loads, path.read_text().splitlines())
    assert (first["type"], first["version"], first["seed"], first["host"]["libraries"]) == (
        "run",
        1,
        4,
        host.libraries,
    )
    assert sorted((each["target"], each["outcome"], each["executed"]) for each in cases) == [
        ("bad", "failed", True),
        ("good", "passed", True),
        ("llvm", "passed", True),
        ("llvm -device=cpu", "duplicate", False),
        ("metal", "unavailable", False),
        ("picky", "unsupported", False),
    ]
    assert results(path)[f"{WORKLOAD}-llvm"]["libraries"] == {
        each: host.libraries[each] for each in ("tvm", "llvm")
    }
    assert (last["type"], last["exit_status"], last["counts"]["passed"]) == ("end", 1, 2)
    assert last["libraries"].keys() == {"tvm", "llvm", "numpy"}
    assert [each["threads"] for each in cases if not each["executed"]] == [None] * 3

    run, lines = read_results(path, "r"), path.read_text().splitlines()
    assert ([*map(to_json, [run.header, *run.records, run.end])], run.caveats) == (lines, [])
    assert [CaseResult.from_json(each) for each in lines[1:-1]] == run.records


def test_listing_keeps_the_old_results_and_a_bad_path_is_refused(workspace):
    workspace.matrix()
    old = workspace.write("r.jsonl", text := '{"type": "run"}')
    for option in ("--collect-only", "--markers"):
        assert workspace.run("--matrix=m", "--matrix-results=r.jsonl", option).ret == 0
        assert old.read_text() == text
    assert "can't be written" in workspace.refusal("--matrix=m", "--matrix-results=r.jsonl/inside")


def test_a_run_that_cannot_be_planned_leaves_no_earlier_results(workspace):
    old = workspace.write("r.jsonl", "old")
    workspace.refusal("--matrix=nope", "--matrix-results=r.jsonl")
    assert old.read_text() == ""

import json

import pytest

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


def test_listing_keeps_the_old_results_and_a_bad_path_is_refused(workspace):
    workspace.matrix()
    old = workspace.write("r.jsonl", "old")
    assert workspace.run("--matrix=m", "--matrix-results=r.jsonl", "--collect-only").ret == 0
    assert old.read_text() == "old"
    assert "can't be written" in workspace.refusal("--matrix=m", "--matrix-results=r.jsonl/inside")


def test_a_run_that_cannot_be_planned_leaves_no_earlier_results(workspace):
    old = workspace.write("r.jsonl", "old")
    workspace.refusal("--matrix=nope", "--matrix-results=r.jsonl")
    assert old.read_text() == ""

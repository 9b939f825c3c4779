import json

import pytest

from audits import brief, by_line
from opmatrix.base.errors import InputError
from opmatrix.commands.audit.history import find_losses
from opmatrix.results.results_reader import read_results
from workspace import results

MATRIX = """
    targets:
      - good
      - good -mtriple={arch}
      - other
    suites:
      - op: conv2d
        axes: {{size: {sizes}}}
        workloads: {{in_channels: 2, out_channels: 2, kernel: 1}}
    known_failures: {known}
    """


def test_results_give_times_stale_failures_and_what_no_longer_runs(workspace, host):
    workspace.kernels("opmatrix.kernel('conv2d', target='other')(right)")
    known = "{where: {target: other, size: 3}, check: exact, reason: mended since}"
    workspace.write("matrices/m.yaml", MATRIX.format(arch=host.arch, sizes=[3, 4], known=known))
    assert workspace.run("--matrix=m", "--matrix-results=old.jsonl").ret == 1
    records = results(workspace.path / "old.jsonl")
    found = by_line(workspace.audit("--results", "old.jsonl"))
    assert {line: (each["kind"], each["cases"]) for line, each in found.items()} == {
        3: ("duplicate-target", 2),
        9: ("stale", 1),
    }
    measured = sum(each["seconds"] for each in records.values() if each["target"] == "good")
    assert (found[3]["seconds"], found[3]["estimated"]) == (pytest.approx(measured, abs=0.001), False)
    assert measured > 0

    workspace.kernels("opmatrix.kernel('conv2d', target='other', supports=lambda params: False)(right)")
    workspace.write("matrices/m.yaml", MATRIX.format(arch=host.arch, sizes=[3, 5, 6], known=[]))
    assert workspace.run("--matrix=m", "--matrix-results=new.jsonl", "-k", "not 6x6").ret == 0
    audit = workspace.audit("--results=new.jsonl", "--base=old.jsonl")
    lost = [each for each in audit["findings"] if each["kind"] == "no-longer-run"]
    assert {
        each["ids"][0].partition("::conv2d-c2-")[2]: each["message"].partition("now ")[2] for each in lost
    } == {
        "3x3-o2-k1-fp32-other": "they are unsupported: the kernel's supports= declines the workload",
        "4x4-o2-k1-fp32-good": "they are absent from the results",
        "4x4-o2-k1-fp32-other": "they are absent from the results",
    }
    assert ("matrices/m.yaml", 4, "no-longer-run", 1) in brief(audit)
    _, out, _ = workspace.command("audit", "--results", "old.jsonl", "new.jsonl")
    assert "estimated (2 measured)" in out
    assert (
        "note: old.jsonl and new.jsonl hold the same cases; to compare them, give the earlier as --base"
        in out
    )


def first_release(path, *cases, arch="x86_64", ending="\n"):
    """A file with no key that came after format 1's first release."""
    header = {"type": "run", "version": 1, "mode": "full", "seed": 0, "host": {"os": "linux", "arch": arch}}
    usual = {
        "type": "case",
        "id": "matrices/m.yaml::relu-7-fp32-llvm",
        "op": "relu",
        "params": {"dtype": "float32", "shape": [7]},
        "target": "llvm",
        "resolved": f"llvm -mtriple={arch}-linux-gnu",
        "outcome": "passed",
        "reason": "",
        "executed": True,
        "emulated": False,
    }
    lines = [header, *(usual | each for each in cases), {"type": "end", "exit_status": 0}]
    path.write_bytes("".join(json.dumps(each) + ending for each in lines).encode())
    return read_results(path, path.name)


@pytest.mark.parametrize(
    ("later", "fate"),
    [
        ({}, None),
        ({"outcome": "failed"}, None),
        ({"id": "matrices/renamed.yaml::relu-7-fp32-llvm"}, None),
        ({"resolved": "llvm -mcpu=znver3"}, None),
        ({"emulated": True}, "they are only emulated"),
        ({"outcome": "compiled", "executed": False}, "they are compiled"),
        (
            {"outcome": "known_failure", "executed": False, "reason": "error: x"},
            "they are known failure: error: x",
        ),
        (
            {"outcome": "unavailable", "executed": False, "reason": "no TVM; get it"},
            "they are unavailable: no TVM",
        ),
    ],
)
def test_a_case_still_runs_only_if_its_code_is_executed(tmp_path, later, fate):
    base, run = first_release(tmp_path / "a", {}), first_release(tmp_path / "b", later, ending="\r\n")
    assert [each.message.partition("now ")[2] for each in find_losses([base], [run], {})] == [fate] * bool(
        fate
    )


def test_an_explored_case_is_lost_only_if_it_was_drawn_again(tmp_path):
    base = first_release(tmp_path / "a", {"explored": True})
    other = first_release(tmp_path / "b", {"id": "other", "op": "exp"})
    again = first_release(tmp_path / "c", {"explored": True, "outcome": "compiled", "executed": False})
    assert [len(list(find_losses([base], [each], {}))) for each in (other, again)] == [0, 1]


def test_a_duplicate_still_runs_through_the_case_that_its_reason_names(tmp_path):
    twin = {"id": "twin", "target": "llvm -device=cpu", "resolved": "another spelling"}
    reason = "the same code as llvm -device=cpu in the matrix n, which runs in its place"
    later = first_release(tmp_path / "b", twin, {"outcome": "duplicate", "executed": False, "reason": reason})
    assert not list(find_losses([first_release(tmp_path / "a", {})], [later], {}))


def test_the_same_id_on_another_architecture_does_not_stand_in(tmp_path):
    x86, arm = (first_release(tmp_path / arch, {}, arch=arch) for arch in ("x86_64", "aarch64"))
    (lost,) = find_losses([x86, arm], [x86], {})
    assert (
        "ran on linux aarch64 in aarch64; now they are absent, as are all results of linux aarch64"
        in lost.message
    )


def test_a_killed_run_is_read_up_to_its_last_whole_line(tmp_path):
    first_release(path := tmp_path / "r", {}, {"id": "second"})
    path.write_bytes(path.read_bytes()[:-60])
    run = read_results(path, "r")
    assert (len(run.records), run.end) == (1, None)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda text: "", "r: the file is empty"),
        (lambda text: "targets: [llvm]\n", "r:1: not a line of a results file"),
        (
            lambda text: text.replace('"version": 1', '"version": 2'),
            "r:1: this opmatrix reads results format 1, not 2",
        ),
        (lambda text: text.replace('"passed"', '"fine"'), "r:2: outcome: "),
        (lambda text: text.replace('"passed"', ""), "r:2: not a line of a results file"),
        (lambda text: text + text, "r:4: a second run starts here"),
    ],
)
def test_a_bad_results_file_is_refused_at_its_line(tmp_path, change, error):
    first_release(path := tmp_path / "r", {})
    path.write_text(change(path.read_text()))
    with pytest.raises(InputError, match=error):
        read_results(path, "r")

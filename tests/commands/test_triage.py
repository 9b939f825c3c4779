"""From red to green: failures grouped by cause, recorded, and red again when they change or go."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from opmatrix.commands.triage.editing import _with_entry
from workspace import table

KERNELS = """
STATE = os.environ.get("BUGS", "")

@opmatrix.kernel("matmul", "mine")
def matmul(params, a, b):
    out = (a.astype("f4") @ b.astype("f4")).astype(a.dtype)
    if STATE != "fixed":
        out[:, 0 if STATE == "worse" and params.n % 8 else params.n // 8 * 8 :] = 0
    return out

@opmatrix.kernel("relu", "mine")
def relu(params, x):
    keeps = (x > 0) | (np.isnan(x) & (STATE == "fixed"))
    return np.where(keeps & ~(np.isinf(x) & (STATE == "worse")), x, 0).astype(x.dtype)

@opmatrix.kernel("tanh", "mine")
def tanh(params, x):
    return np.tanh(x) * np.float32(1 + {"": 1e-3, "worse": 1e-2, "fixed": 0}[STATE])

opmatrix.kernel("add", "mine")(lambda p, a, b: os.abort() if p.shape == (7,) else a + b)
"""
MATRIX = """# Ours.
targets: [mine]   # the only one
suites:
  - {op: matmul, axes: {dtype: [fp32, bf16], m: [3, 8], k: 5, n: [4, 8, 17, 20, 24]}}
  - {op: relu, axes: {shape: [7, 33]}}
  - {op: tanh, axes: {shape: [7, 33]}}
# The end.
"""


def test_three_bugs_are_three_problems_and_three_entries(workspace, monkeypatch):
    workspace.kernels(KERNELS)
    path = workspace.write("matrices/m.yaml", MATRIX)
    red = workspace.run("--matrix=m", "--matrix-results=r.jsonl", "--junitxml=r.xml")
    red.assert_outcomes(failed=16, passed=8)
    title = "matmul, where n is not a multiple of 8 (12 cases)"
    red.stdout.fnmatch_lines(["16 failed cases, with 3 likely causes", f"1. {title}", "*matmul-m3-k5-n4-*"])
    starts = [line.partition(" ")[0] for line in red.outlines]
    assert (starts.count("case"), starts.count("FAILED")) == (3, 16)
    assert (workspace.path / "r.xml").read_text().count("repeat     pytest") == 16
    assert "hint" not in starts
    again = workspace.run("--lf", "--matrix-failures=all")
    assert sum(line.startswith("case ") for line in again.outlines) == 16

    workspace.command("report", "r.jsonl", "--html=r.html", "--markdown=r.md")
    assert title in (workspace.path / "r.html").read_text()
    assert (workspace.path / "r.md").read_text().count("\n#### ") == 3
    groups = json.loads(workspace.command("triage", "r.jsonl", "--json")[1])["groups"]
    assert [(each["ops"], each["count"]) for each in groups] == [
        (["matmul"], 12),
        (["relu"], 2),
        (["tanh"], 2),
    ]
    assert path.read_text() == MATRIX

    assert workspace.command("triage", "r.jsonl", "--write")[0] == 0
    written = path.read_text()
    assert written.startswith(MATRIX)
    assert (len(yaml.safe_load(written)["known_failures"]), "numerics" in written) == (3, False)
    assert "group 3 is already in matrices/m.yaml" in workspace.command("triage", "r.jsonl", "--write")[1]
    assert path.read_text() == written
    green = workspace.run("--matrix=m", "--matrix-seed=5")
    assert (green.ret, table(green)) == (0, {"mine": {"passed": 8, "known": 16}})

    monkeypatch.setenv("BUGS", "worse")  # where n is 4, all of the output was wrong already
    assert table(workspace.run("--matrix=m")) == {"mine": {"passed": 8, "failed": 12, "known": 4}}
    monkeypatch.setenv("BUGS", "fixed")
    fixed = workspace.run("--matrix=m")
    assert (fixed.ret, str(fixed.stdout).count("lists a stale known failure")) == (1, 3)


def test_a_bundled_matrix_and_a_crash_are_recorded_in_the_shared_file(workspace):
    workspace.kernels(KERNELS)
    run = "--matrix=float", "--fast", "--matrix-target=mine", "-k", "relu or add-7- or add-1-"
    assert workspace.run(*run, "--matrix-results=r.jsonl").ret == 1
    assert workspace.command("triage", "r.jsonl", "--write")[0] == 0
    assert [each.name for each in (workspace.path / "matrices").iterdir()] == ["all.shared.yaml"]
    entries = yaml.safe_load((workspace.path / "matrices/all.shared.yaml").read_text())["known_failures"]
    assert [each.get("match") for each in entries] == [None, "SIGABRT"]
    assert workspace.run(*run).ret == 0
    assert workspace.plan("--matrix=all", "--fast", "--target=mine")


def test_results_of_the_first_release_are_grouped_but_not_recorded(workspace):
    shutil.copytree(Path(__file__).parents[1] / "results/stored/0.1.0", workspace.path / "old")
    status, out, err = workspace.command("triage", "old", "--write")
    assert (status, "exact, random: wrong on ordinary, small" in out) == (1, True)
    assert "without the sizes of the errors; run the cases again" in err
    assert not (workspace.path / "matrices").exists()


ENTRY = ["- where: {op: relu}", "  check: exact"]
OLD = "{where: {op: exp}, check: random}"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "targets: llvm",
        "\ufefftargets: llvm\r\n# last\r\n",
        "---\ntargets: llvm\n...\n",
        "  targets: llvm\n  suites: []\n",
        "known_failures: []  # none yet\ntargets: llvm\n",
        "known_failures:\ntargets: llvm\n",
        f"known_failures:\n- {OLD}  # why\n\n# Next.\ntargets: llvm\n",
        f"x-a: &a {OLD}\nknown_failures: # ours\n   - *a\n# - gone\n   - <<: *a\n     r: |\n       text\n",
    ],
)
def test_an_entry_is_added_and_every_comment_and_value_stays(text):
    edited, before = _with_entry(text, ENTRY), yaml.safe_load(text) or {}
    entries = [*(before.get("known_failures") or []), {"where": {"op": "relu"}, "check": "exact"}]
    assert yaml.safe_load(edited) == before | {"known_failures": entries}
    assert all(line[line.index("#") :] in edited for line in text.splitlines() if "#" in line)
    assert edited.count("\r\n") in {0, edited.count("\n")}


@pytest.mark.parametrize("text", ["{targets: llvm}", f"known_failures: {OLD}", f"known_failures: [{OLD}]"])
def test_a_file_in_flow_style_is_left_alone(text):
    assert _with_entry(text, ENTRY) is None


SUBTLER = """
WORSE = bool(os.environ.get("BUGS"))

@opmatrix.kernel("sum", "mine")
def total(params, x):
    return x[:, : x.shape[1] // 8 * 8].sum(1) if params.axis == (1,) else x[: len(x) // 8 * 8].sum(0)

@opmatrix.kernel("multiply", "mine")
def multiply(params, a, b):
    return a * b * np.where(WORSE & (abs(a * b) < 1e-6), -100, 1.5).astype("f4")

@opmatrix.kernel("relu", "mine")
def relu(params, x):
    if WORSE or np.isnan(x).any():
        raise RuntimeError("the launch failed")
    return np.maximum(x, 0)
"""


def test_entries_hold_on_other_seeds_and_not_for_a_worse_factor_or_other_inputs(workspace, monkeypatch):
    workspace.kernels(SUBTLER)
    workspace.write(
        "matrices/m.yaml",
        """
        targets: mine
        suites:
          - {op: sum, axes: {shape: [[8, 19], [12, 16], [24, 9]], axis: [0, 1]}}
          - {op: multiply, axes: {shape: 33}}
          - {op: relu, axes: {shape: 33}}
        """,
    )
    red = workspace.run("--matrix=m", "--matrix-results=r.jsonl")
    assert "1. sum, where shape[axis] is not a multiple of 8 (3 cases)" in red.outlines
    assert workspace.command("triage", "r.jsonl", "--write")[0] == 0
    assert workspace.run("--matrix=m", "--matrix-seed=3").ret == 0
    monkeypatch.setenv("BUGS", "worse")
    workspace.run("--matrix=m").assert_outcomes(passed=3, xfailed=3, failed=2)


def test_an_entry_says_when_its_cause_is_one_of_several_guesses(workspace):
    workspace.kernels(KERNELS.replace("params.n // 8 * 8 :]", "params.n * (params.k % 2 == 0) :]"))
    rows = "[{m: 8, k: 8, n: 8}, {m: 5, k: 5, n: 8}, {m: 3, k: 3, n: 8}]"
    path = workspace.write("matrices/m.yaml", f"targets: mine\nsuites: [{{op: matmul, workloads: {rows}}}]\n")
    workspace.run("--matrix=m", "--matrix-results=r.jsonl").assert_outcomes(failed=2, passed=1)
    assert workspace.command("triage", "r.jsonl", "--write")[0] == 0
    [entry] = yaml.safe_load(path.read_text())["known_failures"]
    assert "a guess: the results also fit k is not a multiple of 8" in entry["reason"]

import json

import pytest

from audits import brief
from opmatrix.base.errors import InputError, Location
from opmatrix.base.project import Project
from opmatrix.results.findings.comments import Comments
from opmatrix.results.findings.finding import AuditFinding, Kind

MATRIX = """
targets:
  - llvm -mcpu=haswell
  - llvm -mcpu=core-avx2{comment}
suites:
  - {{op: relu, axes: {{shape: [7, 8], dtype: {dtypes}}}}}
"""


def write(workspace, top="", comment="", dtypes="float32"):
    workspace.write("matrices/m.yaml", top + MATRIX.format(comment=comment, dtypes=dtypes).lstrip())


def test_check_fails_on_a_finding_until_a_comment_accepts_it(workspace):
    write(workspace)
    status, out, err = workspace.command("audit", "--check", "--host=x86-avx2")
    assert (status, err) == (1, "opmatrix: the audit has 1 finding\n")
    assert out.splitlines()[2:7] == [
        "where              finding           cases  time wasted",
        "matrices/m.yaml:3  duplicate-target      2  0.28 s, estimated",
        "    llvm -mcpu=core-avx2 is the same target as llvm -mcpu=haswell (line 2) on every host",
        "    in: relu (float32)",
        "    fix: remove this target",
    ]
    write(workspace, "# opmatrix: accept stale: mended\n", "  # opmatrix: accept duplicate-target: old ids")
    status, out, _ = workspace.command("audit", "--check", "-v")
    assert status == 0
    assert "    accepted at matrices/m.yaml:4: old ids" in out
    assert "note: matrices/m.yaml:1 accepts a stale finding that this audit doesn't have" in out


def test_a_baseline_lets_only_new_findings_fail(workspace):
    write(workspace)
    path = workspace.path / "ci/baseline.json"
    proven = {
        "kind": "same-code",
        "file": "../matrices/m.yaml",
        "subject": "s",
        "operators": [],
        "reason": "r",
    }
    mended = proven | {"kind": "stale"}
    workspace.write("ci/baseline.json", json.dumps({"version": 1, "findings": [proven, mended]}))
    assert workspace.command("audit", "--check", f"--write-baseline={path}", "--reason=for old ids")[0] == 0
    written = json.loads(path.read_text())["findings"]
    # This audit made no proof, so it can't know that the proven one is mended.
    assert [(each["kind"], each["reason"]) for each in written] == [
        ("duplicate-target", "for old ids"),
        ("same-code", "r"),
    ]

    write(workspace, top="# the lines move\n")
    audit = workspace.audit(f"--baseline={path}")
    assert (audit["findings"], [each["accepted"]["reason"] for each in audit["accepted"]]) == (
        [],
        ["for old ids"],
    )
    write(workspace, dtypes="[float32, float16]")
    assert brief(workspace.audit(f"--baseline={path}")) == [("matrices/m.yaml", 3, "duplicate-target", 4)]


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--baseline=none.json"], "none.json: can't be read: No such file"),
        (["--write-baseline=notes.txt"], "notes.txt:1: not valid JSON"),
        (["--baseline=later.json"], "reads baseline format 1, not 2"),
        (["--baseline=bare.json"], "bare.json: findings.0.reason: Field required"),
        (["--base=r.jsonl"], "add --results"),
        (["--reason=why"], "goes with --write-baseline"),
        (["--host=x86-avx"], "did you mean 'x86-avx2'?"),
        ([], "nothing to audit: matrices has no matrix"),
    ],
)
def test_bad_input_exits_4_and_loses_nothing(workspace, arguments, error):
    notes = workspace.write("notes.txt", "mine")
    workspace.write("later.json", '{"version": 2}')
    workspace.write(
        "bare.json", '{"version": 1, "findings": [{"kind": "stale", "file": "f", "subject": "s"}]}'
    )
    status, out, err = workspace.command("audit", *arguments)
    assert (status, out, notes.read_text()) == (4, "", "mine")
    assert error in err


def accepted(folder, text, line, name="m.yaml", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    finding = AuditFinding(
        Kind.SAME_CODE, Location(name, line), "", "", "", topic="{kind: llvm, mattr: [+sve]}"
    )
    acceptance = Comments(Project(folder, folder, folder, ())).accept(finding)
    return acceptance and acceptance.reason


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("a  # opmatrix: accept same-code: why: really\n", 1, "why: really"),
        ("a  # AVX2 #opmatrix:accept SAME_CODE : why\n", 1, "why"),
        ("# opmatrix: accept stale: no\n  # opmatrix: accept same-code: why\n# more\na\n", 4, "why"),
        ("a  # opmatrix: accept stale: no  # opmatrix: accept same-code: why\n", 1, "why"),
        ("a  # opmatrix: accept same-code[{kind: llvm, mattr: [+sve]}]: why [1]: x\n", 1, "why [1]: x"),
        ("# opmatrix: accept same-code: why\n@mark\ndef test():\n", 3, "why"),
        ("a  # opmatrix: accept same-code[llvm]: why\n", 1, None),
        ("a  # opmatrix: accept stale: why\n", 1, None),
        ("a  # opmatrix: accept same-code: why\nb\n", 2, None),
        ("# opmatrix: accept same-code: why\n\nb\n", 3, None),
    ],
)
def test_a_comment_holds_for_its_kind_topic_and_line(tmp_path, text, line, reason):
    assert accepted(tmp_path, text, line) == reason


@pytest.mark.parametrize(
    ("name", "encoding"), [("m.yaml", "utf-16"), ("m.yml", "utf-8-sig"), ("t.py", "utf-8-sig")]
)
def test_comments_are_read_as_their_files_language_is(tmp_path, name, encoding):
    assert accepted(tmp_path, "# opmatrix: accept same-code: né\r\na\r\n", 2, name, encoding) == "né"


@pytest.mark.parametrize(
    ("comment", "error"),
    [
        ("same-code", "takes its kind and a reason"),
        ("same-code:  ", "a reason"),
        ("samecode: x", "did you mean 'same-code'"),
    ],
)
def test_a_comment_needs_a_kind_and_a_reason(tmp_path, comment, error):
    with pytest.raises(InputError, match=f"m.yaml:1: .*{error}"):
        accepted(tmp_path, f"a  # opmatrix: accept {comment}\n", 1)


def test_a_baseline_holds_from_another_folder_and_a_comment_of_the_wrong_kind_is_named(
    workspace, monkeypatch
):
    workspace.write("old/test_a.py", "TARGETS = ['llvm', 'llvm']  # opmatrix: accept duplicate-target: why\n")
    notes = workspace.audit("--tests=old", "--write-baseline=b.json")["notes"]
    assert notes[0] == "old/test_a.py:1 accepts a duplicate-target finding that this audit doesn't have"
    monkeypatch.chdir("old")
    audit = workspace.audit("--tests=.", "--baseline=../b.json")
    assert (audit["findings"], [each["file"] for each in audit["accepted"]]) == ([], ["test_a.py"])
